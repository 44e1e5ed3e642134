"""Makes a home a member of a cluster."""

import os
import shutil

import msgspec
from psycopg.conninfo import make_conninfo

from qyard import home as paths
from qyard.cluster import SetupError, files
from qyard.home import COMPUTE, HEAD, LOGIN, Home
from qyard.link.credential import Credential, read_credential

_DATABASE_AUTHORITY = "server_priv/database-authority.pem"
# What a standby must have exactly as the leader left it.
_SHARED = {paths.ACCOUNTING: "accounting", paths.SCHED_PRIV: "sched_priv"}


def read(path: str) -> Credential:
    try:
        credential = read_credential(path)
    except ValueError as error:
        raise SetupError(f"{path} is not a credential: {error}", "`qyard cluster add` makes one") from None
    if credential.role not in (HEAD, COMPUTE, LOGIN) or not credential.brokers:
        raise SetupError(f"{path} is not a credential: it lacks a role or a broker", "`qyard cluster add` makes one")
    return credential


def check(conf_file: str, credential: Credential) -> None:
    if os.path.exists(conf_file):
        home = Home(conf_file)
        if os.path.exists(home.path(paths.STORE)) or home.is_openpbs:
            raise SetupError(f"{home.root} holds a cluster of its own", "give this one another folder with --home")
        if home.role and (home.server_name, home.host_name) != (credential.cluster, credential.host):
            message = f"{home.root} is {home.host_name} of the cluster {home.server_name}"
            raise SetupError(message, "give this one another folder with --home")
    if credential.role == HEAD and not os.path.isdir(os.path.join(credential.shared, "accounting")):
        raise SetupError(f"this host does not see {credential.shared}", "mount the heads' shared folder there")


def join(conf_file: str, credential: Credential) -> Home:
    settings = {"PBS_SERVER": credential.cluster, "PBS_MOM_NODE_NAME": credential.host}
    settings |= {"QYARD_ROLE": credential.role, "PBS_START_MOM": str(int(credential.role == COMPUTE))}
    home = files.set_in_conf(conf_file, settings)
    install_credential(home, credential)
    if credential.role == HEAD:
        _link(home, credential.shared)
    return home


def install_credential(home: Home, credential: Credential) -> Credential:
    """Returns it as it is kept here."""
    os.makedirs(os.path.dirname(home.path(paths.CREDENTIAL)), 0o751, exist_ok=True)
    if credential.role == HEAD:
        os.makedirs(home.path("server_priv"), 0o750, exist_ok=True)
    if credential.database_authority:
        files.write(authority := home.path(_DATABASE_AUTHORITY), credential.database_authority)
        credential.database = make_conninfo(credential.database, sslrootcert=authority)
    write_credential(home.path(paths.CREDENTIAL), credential)
    return credential


def write_credential(path: str, credential: Credential) -> None:
    files.write(path, msgspec.json.format(msgspec.json.encode(credential)).decode() + "\n")


def check_unused(shared: str) -> None:
    for name in _SHARED.values():
        if os.path.lexists(there := os.path.join(shared, name)):
            raise SetupError(f"{there} exists", "name a folder that no other cluster uses")


def share(home: Home, shared: str) -> Home:
    """Move what the heads share to that folder. The server must be stopped."""
    check_unused(shared)
    for own, name in _SHARED.items():
        os.makedirs(home.path(own), 0o750 if own == paths.SCHED_PRIV else 0o755, exist_ok=True)
        shutil.copytree(home.path(own), os.path.join(shared, name), symlinks=True)
    os.sync()
    return _link(home, shared)


def _link(home: Home, shared: str) -> Home:
    for own, name in _SHARED.items():
        if os.path.islink(path := home.path(own)):
            os.unlink(path)
        elif os.path.exists(path):
            os.rename(path, f"{path}.moved")
        os.symlink(os.path.join(shared, name), path)
    return files.set_in_conf(home.conf_file, {"QYARD_SHARED": shared})
