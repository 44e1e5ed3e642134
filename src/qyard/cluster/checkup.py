"""The checks of `qyard doctor` that need the broker and the database."""

import asyncio
import os
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from urllib.parse import urlsplit

import msgspec

from qyard import home as paths
from qyard.cluster import Finding, certificates, files
from qyard.home import HEAD, Home
from qyard.link.broker import Broker, BrokerError
from qyard.link.credential import EVERYONE, Credential, own_credential
from qyard.link.packets import HEADER, Beacon
from qyard.store.database import StoreError
from qyard.store.postgres import Postgres

_MOST_SKEW = 5
_WARNING_DAYS = 30
_BEACON_PATIENCE = 8
_RENEW = "run `qyard cluster renew` on the first head, or renew the site's"


def findings(home: Home) -> Iterator[Finding]:
    try:
        credential = own_credential(home)
    except OSError as error:
        yield Finding(f"This host's credential cannot be read: {error}", "run this as the user who runs qyard")
        return
    if os.stat(home.path(paths.CREDENTIAL)).st_mode & 0o077:
        yield Finding("Other users can read this host's credential", f"chmod 600 {home.path(paths.CREDENTIAL)}")
    yield from asyncio.run(_ask_broker(credential))
    yield from _certificates(home, credential)
    if credential.role == HEAD:
        yield from _database(credential)
        if shared := home.settings.get("QYARD_SHARED"):
            mounted = os.access(home.path(paths.ACCOUNTING), os.W_OK)
            yield Finding(
                f"The shared folder {shared} is {'there' if mounted else 'missing'}", "" if mounted else "mount it"
            )


async def _ask_broker(credential: Credential) -> list[Finding]:
    try:
        broker = await Broker.connect(credential)
    except BrokerError as error:
        return [Finding(f"The broker cannot be used: {error}", _remedy(error))]
    beacons: asyncio.Queue[bytes] = asyncio.Queue()
    try:
        await broker.subscribe(EVERYONE, lambda _, data: beacons.put_nowait(data))
        beacon = msgspec.json.decode(
            (await asyncio.wait_for(beacons.get(), _BEACON_PATIENCE))[HEADER.size :], type=Beacon
        )
        return [Finding("The broker lets this host in"), Finding(f"{beacon.leader} leads"), judge_clock(beacon)]
    except TimeoutError:
        remedy = "run `qyard doctor` on a head. With over 8,000 hosts the leader may only be between two heartbeats"
        return [Finding(f"The broker lets this host in, but no leader spoke in {_BEACON_PATIENCE} seconds", remedy)]
    finally:
        await broker.close()


def _remedy(error: BrokerError) -> str:
    if error.refused:
        return "this credential is revoked or unknown: `qyard cluster add` on the first head, then `qyard join` here"
    if "expired" in str(error) or "not yet valid" in str(error):
        return f"check this host's clock, and if that is right, {_RENEW}"
    if "certificate" in str(error).lower():
        return "that is not this cluster's broker, or its certificate is for another name"
    return (
        "start it with `qyard up` on the first head, and check that its name resolves and that no firewall is between"
    )


def judge_clock(beacon: Beacon) -> Finding:
    if abs(skew := time.time() - beacon.time) <= _MOST_SKEW:
        return Finding(f"The clock agrees with {beacon.leader}'s")
    text = f"The clock is {abs(skew):.0f} seconds {'ahead of' if skew > 0 else 'behind'} {beacon.leader}'s"
    return Finding(text, "run chrony or systemd-timesyncd on both")


def _certificates(home: Home, credential: Credential) -> Iterator[Finding]:
    if credential.authority:
        yield _expiry("The authority's certificate", credential.authority, "every host needs a new authority's")
    for url in credential.brokers:
        if shown := _shown_by(url):
            yield _expiry(f"The certificate of {url}", shown, _RENEW)
    if os.path.exists(path := home.path("database/certificate.pem")):
        yield _expiry("The database's certificate", files.read(path), _RENEW)


def _shown_by(url: str) -> str:
    """It is not verified, since only its date is wanted, and nothing is sent."""
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    try:
        with socket.create_connection((urlsplit(url).hostname, urlsplit(url).port or 4222), timeout=5) as plain:
            with plain.makefile("rb", buffering=0) as greeting:
                greeting.readline(1 << 16)
            with context.wrap_socket(plain) as secure:
                return ssl.DER_cert_to_PEM_cert(secure.getpeercert(binary_form=True) or b"")
    except OSError:
        return ""


def _expiry(name: str, certificate: str, remedy: str) -> Finding:
    days = ((end := certificates.expiry(certificate)) - datetime.now(UTC)).days
    return Finding(f"{name} {'expired' if days < 0 else 'expires'} on {end:%Y-%m-%d}", remedy * (days < _WARNING_DAYS))


def _database(credential: Credential) -> Iterator[Finding]:
    try:
        with closing(Postgres(credential.database)) as database:
            heads = database.heads()
            durable = database.query("SHOW fsync") == [("on",)]
    except StoreError as error:
        yield Finding(
            f"The database cannot be used: {error}", "start it, with `qyard up` on the first head if it is there"
        )
        return
    yield Finding(f"The database answers. Standing by: {', '.join(h for h in heads if not heads[h]) or 'no head'}")
    if not durable:
        yield Finding("The database may lose acknowledged jobs in a power cut", "set fsync = on in postgresql.conf")
