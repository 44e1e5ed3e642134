"""Who may do what: ranks and access lists."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from qyard.model import errors
from qyard.model.attributes.table import RANK_NAMES
from qyard.model.errors import PbsError
from qyard.model.request import MANAGER, OPERATOR, USER, Caller
from qyard.model.settings import Settings
from qyard.model.state import State


def identify(state: State, user: str, host: str, root: bool) -> Caller:
    """Rank a caller whose name and host are already proven. Raises PbsError if the server shuts them out."""
    caller: Caller | None = state.memo.get(("caller", user, host, root))
    return caller or state.remember(("caller", user, host, root), _rank(state, user, host, root))


def _rank(state: State, user: str, host: str, root: bool) -> Caller:
    server = state.server
    if root:
        return Caller(user, host, MANAGER, root=True)
    if server.flag("acl_host_enable") and host != state.name and not _host_listed(server.words("acl_hosts"), host):
        raise PbsError(errors.BADHOST, f"{host} is not in the server's acl_hosts")
    for rank, name in ((MANAGER, "managers"), (OPERATOR, "operators")):
        if listed(server.words(name), [user], host):
            return Caller(user, host, rank)
    if server.flag("acl_user_enable") and not listed(server.words("acl_users"), [user], host):
        raise PbsError(errors.PERM, f"{user} is not in the server's acl_users")
    return Caller(user, host, USER, stranger=user == "root" and not listed(server.words("acl_roots"), [user], host))


def listed(entries: list[str], names: Iterable[str], host: str = "") -> bool:
    """Whether an access list lets one of the names in. The most exact entry that matches decides, else the first."""
    matches = []
    for entry in entries:
        name, _, place = entry.lstrip("+-").partition("@")
        if any(fnmatchcase(one, name or "*") for one in names) and fnmatchcase(host.lower(), place.lower() or "*"):
            vagueness = (not name or "*" in name, not place or "*" in place)
            matches.append((vagueness, not entry.startswith("-")))
    return bool(matches) and min(matches, key=lambda match: match[0])[1]


def _host_listed(entries: list[str], host: str) -> bool:
    return listed([entry.lower() for entry in entries], [host.lower()])


def barred_by(state: State, settings: Settings, prefix: str, user: str, host: str) -> str:
    """The name of an enabled access list that shuts the user out, or ""."""
    if settings.flag(f"{prefix}host_enable") and not _host_listed(settings.words(f"{prefix}hosts"), host):
        return f"{prefix}hosts"
    if settings.flag(f"{prefix}user_enable") and not listed(settings.words(f"{prefix}users"), [user], host):
        return f"{prefix}users"
    if settings.flag(f"{prefix}group_enable"):
        groups = state.directory.groups_of(user)
        if not listed(settings.words(f"{prefix}groups"), groups):
            return f"{prefix}groups"
    return ""


def require_rank(caller: Caller, rank: int) -> None:
    if caller.rank < rank:
        raise PbsError(errors.PERM, f"this takes {RANK_NAMES[rank]}; the server's operators and managers list them")


def require_owner(caller: Caller, owner: str, rank: int = OPERATOR) -> None:
    if caller.as_owner != owner and caller.rank < rank:
        raise PbsError(errors.PERM, f"only the owner or {RANK_NAMES[rank]} may do this")


def sees_all_jobs(state: State, caller: Caller) -> bool:
    return caller.rank >= OPERATOR or state.server.flag("query_other_jobs")


def require_sight(state: State, caller: Caller, owner: str) -> None:
    if not sees_all_jobs(state, caller):
        require_owner(caller, owner)
