"""Expiring tokens for `qyard web`. The server signs them and the gateway checks them, with one key for each user."""

import hashlib
import hmac
import os
import re
from typing import NamedTuple

from qyard.home import Home
from qyard.model import errors
from qyard.model.errors import PbsError

_KEYS = "server_priv/token_keys"
_TOKEN = re.compile(r"(qyard\.((?:[0-9a-f]{2})+)\.((?:[0-9a-f]{2})+)\.([0-9]{1,12}))\.([0-9a-f]{40})")


class Bearer(NamedTuple):
    user: str
    host: str
    expires: int


def issue(home: Home, bearer: Bearer) -> str:
    claim = f"qyard.{os.fsencode(bearer.user).hex()}.{os.fsencode(bearer.host).hex()}.{bearer.expires}"
    return f"{claim}.{_signature(_key(home, bearer.user) or _new_key(home, bearer.user), claim)}"


def check(home: Home, token: str, now: float) -> Bearer:
    """Raises PbsError."""
    if not (match := _TOKEN.fullmatch(token)):
        raise PbsError(errors.BADCRED, "send `Authorization: Bearer TOKEN`, with a token from `qyard token`")
    claim, user, host, expires, signature = match.groups()
    bearer = Bearer(os.fsdecode(bytes.fromhex(user)), os.fsdecode(bytes.fromhex(host)), int(expires))
    key = _key(home, bearer.user)
    if not (key and hmac.compare_digest(signature, _signature(key, claim))):
        raise PbsError(errors.BADCRED, "the token was revoked or is not this cluster's: `qyard token` makes another")
    if bearer.expires <= now:
        raise PbsError(errors.BADCRED, "the token has expired: `qyard token` makes another")
    return bearer


def revoke(home: Home, user: str) -> None:
    """End all of a user's tokens."""
    if _key(home, user):
        os.unlink(_key_file(home, user))
        _sync(home.path(_KEYS))


def _signature(key: bytes, claim: str) -> str:
    return hmac.digest(key, claim.encode(), "sha256")[:20].hex()


def _key_file(home: Home, user: str) -> str:
    return home.path(_KEYS, hashlib.sha256(os.fsencode(user)).hexdigest())


def _key(home: Home, user: str) -> bytes:
    try:
        with open(_key_file(home, user), "rb", buffering=0) as file:
            return file.read()
    except FileNotFoundError:
        return b""


def _new_key(home: Home, user: str) -> bytes:
    key, path = os.urandom(32), _key_file(home, user)
    os.makedirs(folder := home.path(_KEYS), 0o700, exist_ok=True)
    with open(f"{path}.new", "wb") as file:
        file.write(key)
    _sync(file.name)
    os.rename(file.name, path)
    _sync(folder)
    _sync(os.path.dirname(folder))
    return key


def _sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
