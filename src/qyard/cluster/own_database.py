"""The PostgreSQL that a head runs when the site has none. Each head has its own role there, to be revoked alone."""

import hashlib
import os
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.sql import SQL, Identifier

from qyard.cluster import SetupError, files, services
from qyard.cluster.services import DATABASE
from qyard.home import Home

_ADMIN = "server_priv/cluster/database-admin"
_OWNER = "qyard"


def create(home: Home, address: str, port: int) -> None:
    """Its folder is there already, with its certificate."""
    data, password = home.path(DATABASE, "data"), secrets.token_hex(32)
    os.symlink(program := os.path.realpath(services.program("postgres")), home.path(DATABASE, "postgres"))
    os.mkdir(data, 0o700)
    if user := services.account(DATABASE):
        os.chown(data, user.pw_uid, user.pw_gid)
    services.put(home, DATABASE, "password", password)
    options = [f"--pgdata={data}", "--username=postgres", "--encoding=UTF8", "--locale=C", "--auth=scram-sha-256"]
    done = subprocess.run(
        [os.path.join(os.path.dirname(program), "initdb"), *options, f"--pwfile={home.path(DATABASE, 'password')}"],
        capture_output=True,
        text=True,
        errors="replace",
        **services.as_account(DATABASE),
    )
    os.unlink(home.path(DATABASE, "password"))
    if done.returncode:
        raise SetupError(f"initdb failed: {' '.join(done.stderr.split())}")
    _configure(home, address if services.is_loopback(address) else "*", port)
    local = address if services.is_loopback(address) else "127.0.0.1"
    admin = make_conninfo(host=local, port=port, user="postgres", password=password, sslmode="require")
    files.write(home.path(_ADMIN), admin)


def _configure(home: Home, listen: str, port: int) -> None:
    services.put(home, DATABASE, "pg_hba.conf", "hostssl all all all scram-sha-256\n")
    settings = {
        "listen_addresses": listen,
        "port": str(port),
        "unix_socket_directories": "",
        "hba_file": home.path(DATABASE, "pg_hba.conf"),
        "ssl": "on",
        "ssl_cert_file": home.path(DATABASE, "certificate.pem"),
        "ssl_key_file": home.path(DATABASE, "key.pem"),
    }
    with open(home.path(DATABASE, "data/postgresql.conf"), "a", errors="surrogateescape") as file:
        for name, value in settings.items():
            quoted = value.replace("\\", "\\\\").replace("'", "''")
            file.write(f"{name} = '{quoted}'\n")


@contextmanager
def _admin(home: Home) -> Iterator[psycopg.Connection]:
    try:
        with psycopg.connect(files.read(home.path(_ADMIN)), autocommit=True, connect_timeout=30) as connection:
            yield connection
    except psycopg.Error as error:
        raise SetupError(f"PostgreSQL: {' '.join(str(error).split())}", "`qyard up` starts the database") from None


def furnish(home: Home) -> None:
    with _admin(home) as admin:
        # A standby must see the leader's connection, and end it if it has stalled.
        admin.execute(f"CREATE ROLE {_OWNER} IN ROLE pg_read_all_stats, pg_signal_backend")
        admin.execute(f"CREATE DATABASE {_OWNER} OWNER {_OWNER}")


def admit(home: Home, host: str, address: str) -> str:
    """The connection string for a head, which reaches the database at that address."""
    role, password = Identifier(name := _role(host)), secrets.token_hex(32)
    with _admin(home) as admin:
        admin.execute(SQL("DROP ROLE IF EXISTS {}").format(role))
        admin.execute(SQL("CREATE ROLE {} LOGIN PASSWORD {} IN ROLE {}").format(role, password, Identifier(_OWNER)))
        admin.execute(SQL("ALTER ROLE {} SET role = {}").format(role, _OWNER))
        port = admin.info.port
    return make_conninfo(host=address, port=port, dbname=_OWNER, user=name, password=password, sslmode="verify-full")


def revoke(home: Home, host: str) -> None:
    with _admin(home) as admin:
        if admin.execute("SELECT 1 FROM pg_roles WHERE rolname = %s", [name := _role(host)]).fetchone():
            admin.execute(SQL("ALTER ROLE {} NOLOGIN").format(Identifier(name)))
            admin.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = %s", [name])


def _role(host: str) -> str:
    """A role's name holds 63 bytes."""
    return f"{_OWNER}_{host[:40]}_{hashlib.sha256(host.encode()).hexdigest()[:8]}"
