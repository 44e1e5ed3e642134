"""`python -m qyard.cluster.services CONF_FILE broker|database`: becomes the cluster's own NATS or PostgreSQL.

Each has a folder in the home, which its account can read and not write, and holds a lock as qyard's own parts do.
"""

import fcntl
import glob
import os
import pwd
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from typing import Any, NoReturn

import psutil

from qyard.cluster import SetupError, files
from qyard.daemon import process
from qyard.home import SERVICE_LOCKS, Home, read_lines

BROKER, DATABASE = "broker", "database"
_ACCOUNTS = {BROKER: "nats", DATABASE: "postgres"}
_PACKAGES = {"nats-server": "nats-server", "postgres": "postgresql", "initdb": "postgresql"}
_PATIENCE = 120


def program(name: str) -> str:
    """Distributions keep PostgreSQL's off the PATH, in a folder for each version."""
    folders = glob.glob("/usr/lib/postgresql/*/bin") + glob.glob("/usr/pgsql-*/bin")
    folders.sort(key=lambda folder: [int(number) for number in re.findall(r"\d+", folder)], reverse=True)
    if found := shutil.which(name, path=os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", *folders])):
        return found
    raise SetupError(
        f"{name} is not installed", f"install the package {_PACKAGES[name]}, or name the site's own server"
    )


def account(service: str) -> pwd.struct_passwd | None:
    """Whom root runs it as."""
    if os.getuid():
        return None
    try:
        return pwd.getpwnam(_ACCOUNTS[service])
    except KeyError:
        return pwd.getpwnam("nobody")


def as_account(service: str) -> dict[str, Any]:
    """Options for `subprocess`."""
    user = account(service)
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": [], "cwd": "/"} if user else {}


def make_folder(home: Home, service: str) -> None:
    os.mkdir(folder := home.path(service), 0o750)
    if user := account(service):
        os.chown(folder, -1, user.pw_gid)
        if subprocess.run(["test", "-x", folder], **as_account(service)).returncode:
            raise SetupError(
                f"the user {user.pw_name} cannot reach {folder}", "choose a home that every user can reach"
            )


def put(home: Home, service: str, name: str, text: str) -> None:
    user = account(service)
    files.write(home.path(service, name), text, *((0o640, user.pw_gid) if user else (0o600, -1)))


def _command(home: Home, service: str) -> list[str]:
    if service == BROKER:
        return [program("nats-server"), "-c", home.path(BROKER, "nats.conf")]
    # The data belongs to the version that made it, whatever has been installed since.
    return [os.readlink(home.path(DATABASE, "postgres")), "-D", home.path(DATABASE, "data")]


def start(home: Home, service: str) -> subprocess.Popen[bytes]:
    """Return once it answers."""
    part = process.spawn("qyard.cluster.services", home, service)
    process.await_ready(part)
    deadline = time.monotonic() + _PATIENCE
    while part.poll() is None and time.monotonic() < deadline:
        if _is_ready(home, service, part.pid):
            return part
        time.sleep(0.02)
    part.kill()
    part.wait()
    log = home.path(service, "log")
    said = [line for line in read_lines(log) if line][-3:]
    raise process.StartError(f"the {service} did not start. {log} ends: {' | '.join(said)}")


def _is_ready(home: Home, service: str, pid: int) -> bool:
    try:
        if service == DATABASE:
            lines = read_lines(home.path(DATABASE, "data/postmaster.pid"))
            return lines[0] == str(pid) and "ready" in map(str.strip, lines)
        sockets = psutil.Process(pid).net_connections("tcp")
    except (OSError, psutil.Error):
        return False
    return any(one.status == psutil.CONN_LISTEN for one in sockets)


def reload(home: Home, service: str) -> None:
    if (pid := process.holder(home.path(SERVICE_LOCKS[service]))) is not None:
        os.kill(pid, signal.SIGHUP)


def is_loopback(address: str) -> bool:
    return address in ("localhost", "::1") or address.startswith("127.")


def require_free(address: str, port: int, option: str) -> None:
    try:
        socket.create_server((address if is_loopback(address) and ":" not in address else "", port)).close()
    except OSError as error:
        raise SetupError(f"cannot listen on port {port}: {error.strerror}", f"choose another with {option}") from None


def main(conf_file: str, service: str) -> NoReturn:
    home = Home(conf_file)
    try:
        command = _command(home, service)
        # The lock outlasts the exec, provided that its descriptor does.
        fcntl.fcntl(process.hold_lock(home.path(SERVICE_LOCKS[service])), fcntl.F_SETFD, 0)
        log = os.open(home.path(service, "log"), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    except (process.StartError, SetupError, OSError) as error:
        sys.exit(str(error))
    process.allow_many_files()
    process.announce_ready()
    os.dup2(log, 1)
    os.dup2(log, 2)
    if user := account(service):
        os.setgroups([])
        os.setgid(user.pw_gid)
        os.setuid(user.pw_uid)
    os.execv(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
