"""Adds hosts to a cluster and takes them out."""

import asyncio
import os
import time

from qyard.cluster import SetupError, founding, joining, own_database, roster, services
from qyard.daemon.process import holder
from qyard.home import HEAD, SERVICE_LOCKS, Home
from qyard.link.broker import Broker, BrokerError
from qyard.link.credential import Credential

_RELOAD_PATIENCE = 30


def add(home: Home, names: list[str], role: str, folder: str) -> list[str]:
    """Returns the credential files."""
    if role == HEAD and not home.settings.get("QYARD_SHARED"):
        hint = "first run `qyard cluster share DIR`, with a folder that both heads mount"
        raise SetupError("a standby must write the same accounting log as the leader", hint)
    paths = [os.path.join(folder, f"{name}.qyard") for name in names]
    with roster.opened(home) as hosts:
        hosts.enrol(names, role)
        for name, path in zip(names, paths, strict=True):
            joining.write_credential(path, founding.issue(home, hosts, name))
        hosts.save(home)
        _await_broker(home, hosts.credential(names[-1]), admitted=True)
    return paths


def remove(home: Home, names: list[str]) -> list[str]:
    """Returns the heads among them that still know the password of the site's database."""
    with roster.opened(home) as hosts:
        for name in names:
            if name == home.host_name:
                raise SetupError(f"{name} keeps the list of hosts, so it cannot be removed")
            if name not in hosts.hosts:
                raise SetupError(f"{name} has no credential", "`qyard cluster list` shows those that have")
        last = hosts.credential(names[-1])
        heads = [name for name in dict.fromkeys(names) if hosts.hosts.pop(name).role == HEAD]
        for name in [] if hosts.database else heads:
            own_database.revoke(home, name)
        hosts.save(home)
        _await_broker(home, last, admitted=False)
        return heads if hosts.database else []


def _await_broker(home: Home, credential: Credential, *, admitted: bool) -> None:
    """The broker reads its settings in the background, and says only in its log if it has refused them."""
    if holder(home.path(SERVICE_LOCKS[services.BROKER])) is None:
        return
    deadline = time.monotonic() + _RELOAD_PATIENCE
    while asyncio.run(_admits(credential)) != admitted:
        if time.monotonic() > deadline:
            raise SetupError("the broker has not taken the change", f"see {home.path(services.BROKER, 'log')}")
        time.sleep(0.05)


async def _admits(credential: Credential) -> bool | None:
    try:
        await (await Broker.connect(credential)).close()
    except BrokerError as error:
        return False if error.refused else None
    return True
