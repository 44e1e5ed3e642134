"""The hosts that hold a credential. The head where the cluster was founded keeps the list, and the broker obeys it."""

import fcntl
import json
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from qyard.cluster import SetupError, files, services
from qyard.cluster.services import BROKER
from qyard.home import Home
from qyard.link.credential import Credential, permissions

FOLDER = "server_priv/cluster"
_FILE = f"{FOLDER}/roster.json"
_HOST = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]*(\.[A-Za-z0-9_-]+)*")
_LONGEST_NAME = 253


class Member(msgspec.Struct):
    role: str
    password: str


class Roster(msgspec.Struct):
    cluster: str
    # Where other hosts reach this one.
    address: str
    brokers: list[str]
    authority: str
    # The site's database, if the cluster does not run its own.
    database: str
    hosts: dict[str, Member] = {}

    def enrol(self, hosts: list[str], role: str) -> None:
        """Access lists ignore case, so two names may not differ only in that."""
        taken = {host.lower() for host in self.hosts}
        for host in hosts:
            check_name(host)
            if host.lower() in taken:
                raise SetupError(f"{host} has a credential already", "for a new one, `qyard cluster remove` it first")
            taken.add(host.lower())
            self.hosts[host] = Member(role, secrets.token_hex(32))

    def credential(self, host: str) -> Credential:
        member = self.hosts[host]
        return Credential(self.cluster, host, member.role, self.brokers, member.password, self.authority)

    def save(self, home: Home) -> None:
        files.write(home.path(_FILE), msgspec.json.encode(self).decode())
        services.put(home, BROKER, "account.conf", self._account())
        services.reload(home, BROKER)

    def _account(self) -> str:
        """An account of its own keeps the cluster's subjects apart from whatever else the broker carries."""
        users = [
            {
                "user": self.credential(host).user,
                "password": member.password,
                "permissions": permissions(host, member.role),
            }
            for host, member in self.hosts.items()
        ]
        lines = ",\n".join(f"  {json.dumps(user)}" for user in users)
        return f'# Written by `qyard cluster`.\n"qyard-{self.cluster}": {{ users: [\n{lines}\n] }}\n'


def check_name(host: str) -> None:
    if not _HOST.fullmatch(host) or len(host) > _LONGEST_NAME:
        raise SetupError(f"{host[:300]!r} is not a host's name", "it has letters, digits and the marks _ . -")


@contextmanager
def opened(home: Home) -> Iterator[Roster]:
    """One command has it at a time."""
    if not os.path.exists(home.path(_FILE)):
        hint = "run this on the head where `qyard cluster init` was run, as the user who ran it"
        raise SetupError(f"{home.root} has no list of hosts that you can read", hint)
    with open(home.path(FOLDER, "lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            roster = msgspec.json.decode(files.read(home.path(_FILE)), type=Roster)
        except ValueError as error:
            raise SetupError(f"{home.path(_FILE)} is damaged: {error}", "restore it from a backup") from None
        yield roster
