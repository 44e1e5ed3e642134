"""Makes a home, new or of a one-machine installation, the first head of a cluster."""

import json
import os
import shutil
import signal
import time
from contextlib import closing

import msgspec
from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict

from qyard import home as paths
from qyard.cluster import SetupError, certificates, files, joining, own_database, roster, services
from qyard.cluster.roster import Roster
from qyard.cluster.services import BROKER, DATABASE
from qyard.daemon import process
from qyard.home import HEAD, Home
from qyard.link.credential import Credential
from qyard.server.accounts import Accounts
from qyard.store.database import Sqlite
from qyard.store.own import OwnStore
from qyard.store.postgres import Postgres
from qyard.store.store import Store

_AUTHORITY = f"{roster.FOLDER}/authority.pem"
_AUTHORITY_KEY = f"{roster.FOLDER}/authority-key.pem"
_MADE = (BROKER, DATABASE, roster.FOLDER)


class Plan(msgspec.Struct):
    address: str
    broker_port: int
    database_port: int
    runs_jobs: bool
    # The site's own servers. Where one is left empty, this host runs it.
    brokers: list[str]
    broker_authority: str
    database: str

    @property
    def services(self) -> list[str]:
        return [name for name, site in ((DATABASE, self.database), (BROKER, self.brokers)) if not site]


def check(home: Home, plan: Plan) -> None:
    """Whatever can be refused before a running installation is stopped."""
    roster.check_name(home.host_name)
    for folder in map(home.path, _MADE):
        if os.path.lexists(folder):
            raise SetupError(
                f"{folder} is left from an earlier cluster", "move it away, once you know that it is unused"
            )
    if plan.brokers:
        if other := next((url for url in plan.brokers if not url.startswith("tls://")), None):
            raise SetupError(f"{other!r} is not a broker's address", "write tls://HOST:PORT")
    else:
        services.program("nats-server")
        services.require_free(plan.address, plan.broker_port, "--broker-port")
    if plan.database:
        _check_site_database(plan.database)
    else:
        services.program("postgres")
        services.require_free(plan.address, plan.database_port, "--database-port")


def _check_site_database(address: str) -> None:
    try:
        parts = conninfo_to_dict(address)
    except ProgrammingError:
        raise SetupError("that is not a database's address", "write postgresql://USER:PASSWORD@HOST/NAME") from None
    # libpq by itself checks no certificate, and goes on in the clear if it is told to.
    if "sslmode" not in parts and ("hostaddr" in parts or not str(parts.get("host", "/")).startswith("/")):
        hint = "add ?sslmode=verify-full to it, or a weaker mode if you trust the network"
        raise SetupError("that address does not say how the database is verified", hint)
    with closing(Postgres(address)) as database:
        if int(database.query("SHOW server_version_num")[0][0]) < 14_00_00:
            raise SetupError("that PostgreSQL is too old to notice a frozen leader", "use version 14 or later")
        if not database.is_empty():
            raise SetupError("that database has tables in it", "give qyard an empty one")


def found(home: Home, plan: Plan) -> Home:
    """The server must be stopped. If this fails, the installation is as it was."""
    try:
        joined = _found(home, plan)
    except BaseException:
        if not Home(home.conf_file).role:
            process.stop(home.path(paths.SERVICE_LOCKS[DATABASE]), first=signal.SIGINT)
            for folder in _MADE:
                shutil.rmtree(home.path(folder), ignore_errors=True)
        raise
    if os.path.exists(store := home.path(paths.STORE)):
        os.rename(store, f"{store}.moved")
    return joined


def _found(home: Home, plan: Plan) -> Home:
    os.makedirs(home.path("server_priv"), 0o750, exist_ok=True)
    os.mkdir(home.path(roster.FOLDER), 0o700)
    authority, key = certificates.new_authority(home.server_name)
    files.write(home.path(_AUTHORITY), authority)
    files.write(home.path(_AUTHORITY_KEY), key)
    for service in {BROKER, *plan.services}:
        services.make_folder(home, service)
    certify(home, plan.services, plan.address)
    url = f"tls://{f'[{plan.address}]' if ':' in plan.address else plan.address}:{plan.broker_port}"
    trusted = plan.broker_authority if plan.brokers else authority
    hosts = Roster(home.server_name, plan.address, plan.brokers or [url], trusted, plan.database)
    hosts.enrol([home.host_name], HEAD)
    hosts.save(home)
    if BROKER in plan.services:
        services.put(home, BROKER, "nats.conf", _broker_settings(home, plan))
    if DATABASE in plan.services:
        own_database.create(home, plan.address, plan.database_port)
        services.start(home, DATABASE)
        own_database.furnish(home)
    credential = joining.install_credential(home, issue(home, hosts, home.host_name))
    _move_store(home, credential.database)
    settings = {
        "QYARD_ROLE": HEAD,
        "QYARD_SERVICES": " ".join(plan.services),
        "PBS_START_MOM": str(int(plan.runs_jobs)),
    }
    return files.set_in_conf(home.conf_file, settings)


def issue(home: Home, hosts: Roster, host: str) -> Credential:
    """The credential of a host that is on the roster."""
    credential = hosts.credential(host)
    if credential.role == HEAD:
        credential.database = hosts.database or own_database.admit(home, host, hosts.address)
        credential.database_authority = "" if hosts.database else files.read(home.path(_AUTHORITY))
        credential.shared = home.settings.get("QYARD_SHARED", "")
    return credential


def certify(home: Home, names: list[str], address: str) -> None:
    """Give each of these services a new certificate."""
    for service in names:
        authority = files.read(home.path(_AUTHORITY)), files.read(home.path(_AUTHORITY_KEY))
        for name, text in zip(("certificate.pem", "key.pem"), certificates.issue(*authority, address), strict=True):
            services.put(home, service, name, text)
        services.reload(home, service)


def _broker_settings(home: Home, plan: Plan) -> str:
    certificate, key = (
        json.dumps(home.path(BROKER, name), ensure_ascii=False) for name in ("certificate.pem", "key.pem")
    )
    return f"""\
host: "{plan.address if services.is_loopback(plan.address) else "0.0.0.0"}"
port: {plan.broker_port}
# The time-outs allow for every host connecting at once, and the buffer for all of them reporting at once.
tls {{ cert_file: {certificate}, key_file: {key}, timeout: 20 }}
authorization {{ timeout: 20 }}
max_pending: 512MB
max_connections: 200000
max_subscriptions: 16
accounts {{ include "account.conf" }}
"""


def _move_store(home: Home, address: str) -> None:
    """Loading the old store checks it, and brings it to the present format."""
    has_run = any(os.path.exists(home.path(name)) for name in (paths.FOUNDED, paths.STORE))
    with closing(OwnStore(home) if has_run else Sqlite(":memory:")) as old, closing(Postgres(address)) as new:
        Store(old, home.server_name, Accounts(), time.time()).commit()
        new.adopt(old)
