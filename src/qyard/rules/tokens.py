"""The expiring tokens of `qyard web`. None is stored: each is signed, with one key for each user."""

import hmac
import os
import re

from qyard.model import bounds, errors, values
from qyard.model.effects import SECURITY
from qyard.model.errors import PbsError
from qyard.model.records import TokenKey
from qyard.model.request import MANAGER, Request
from qyard.model.state import State
from qyard.rules import access

# Marks the key of a host among those of users.
_HOST = "@"
_TOKEN = re.compile(r"(qyard\.((?:[0-9a-f]{2})+)\.((?:[0-9a-f]{2})+)\.([0-9]{1,12}))\.([0-9a-f]{40})")


def issue(state: State, request: Request, randomness: bytes) -> str:
    caller = request.caller
    try:
        seconds = values.parse_duration(request.options.get("lifetime", ""))
    except ValueError as error:
        raise PbsError(errors.BADATVAL, str(error)) from None
    if not 0 < seconds <= bounds.TOKEN_SECONDS:
        raise PbsError(errors.BADATVAL, f"a token lasts from a second to {bounds.TOKEN_SECONDS // 86400} days")
    if caller.user not in state.token_keys:
        state.token_keys[caller.user] = randomness.hex()
        state.save("token_key", caller.user, TokenKey(randomness.hex()))
    expires = int(state.now) + seconds
    state.log(SECURITY, "Svr", state.name, f"Token issued to {caller}, expires={expires}")
    claim = f"qyard.{os.fsencode(caller.user).hex()}.{os.fsencode(caller.host).hex()}.{expires}"
    return f"{claim}.{_signature(state, caller.user, caller.host, claim)}"


def check(state: State, token: str) -> list[str]:
    """Its user, host and time of expiry."""
    if not (match := _TOKEN.fullmatch(token)):
        raise PbsError(errors.BADCRED, "that is not a token from `qyard token`")
    claim, expires, signature = match[1], match[4], match[5]
    user, host = (os.fsdecode(bytes.fromhex(part)) for part in match.group(2, 3))
    if not (user in state.token_keys and hmac.compare_digest(signature, _signature(state, user, host, claim))):
        raise PbsError(errors.BADCRED, "the token was revoked or is not this cluster's: `qyard token` makes another")
    if int(expires) <= state.now:
        raise PbsError(errors.BADCRED, "the token has expired: `qyard token` makes another")
    return [user, host, expires]


def revoke(state: State, request: Request) -> None:
    """End all of a user's tokens."""
    user = request.options.get("user") or request.caller.user
    access.require_owner(request.caller, user, MANAGER)
    if user in state.token_keys and not user.startswith(_HOST):
        del state.token_keys[user]
        state.save("token_key", user, None)
        state.log(SECURITY, "Svr", state.name, f"Tokens of {user} revoked by {request.caller}")
    elif user != request.caller.user:
        raise PbsError(errors.BADUSER, f"{user[:80]!r} has no tokens")


def revoke_hosts(state: State, request: Request, randomness: bytes) -> None:
    """End all tokens that were made on these hosts, whose root could have made one for any user."""
    access.require_rank(request.caller, MANAGER)
    for host in request.targets:
        state.token_keys[_HOST + host] = randomness.hex()
        state.save("token_key", _HOST + host, TokenKey(randomness.hex()))
        state.log(SECURITY, "Svr", state.name, f"Tokens made on {host} revoked by {request.caller}")


def _signature(state: State, user: str, host: str, claim: str) -> str:
    key = state.token_keys[user] + state.token_keys.get(_HOST + host, "")
    return hmac.digest(key.encode(), claim.encode(), "sha256")[:20].hex()
