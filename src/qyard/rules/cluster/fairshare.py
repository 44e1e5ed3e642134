"""pbsfs: shows fairshare usage, and changes it by hand."""

from collections import Counter

from qyard.model import errors, values
from qyard.model.effects import ADMIN
from qyard.model.errors import PbsError
from qyard.model.request import MANAGER, OPERATOR, Request
from qyard.model.state import State
from qyard.rules import access
from qyard.rules.proposals import charge
from qyard.sched.config import Policy
from qyard.sched.policy.shares import Member, Standing


def perform(state: State, request: Request, policy: Policy) -> list[str]:
    command, names = request.options.get("command", "tree"), request.targets
    standing = Standing(policy.shares, state.fairshare)
    if command in ("set", "decay", "trim"):
        access.require_rank(request.caller, MANAGER)
    elif not access.sees_all_jobs(state, request.caller):
        access.require_rank(request.caller, OPERATOR)
    for name in names:
        if name not in standing:
            raise PbsError(errors.IVALREQ, message=f"Fairshare Entity {name} does not exist.")
    match command, names:
        case "tree", []:
            return [policy.prime.fairshare_usage_res, *_rows(state, standing, list(standing.walk()))]
        case "path", [name]:
            return [policy.prime.fairshare_usage_res, *_rows(state, standing, standing.path(name))]
        case "compare", [first, second]:
            pairs = zip(standing.rank(first), standing.rank(second), strict=False)
            return next(([first if one < other else second] for one, other in pairs if one != other), names)
        case "set", [name]:
            charge(state, {name: _amount(standing, name, request.options.get("usage", ""))}, state.fairshare_decayed)
        case "decay", []:
            factor = policy.prime.fairshare_decay_factor
            charge(state, {name: max(1.0, n * factor) for name, n in state.fairshare.items()}, state.fairshare_decayed)
        case "trim", []:
            for name in state.fairshare.keys() - policy.shares.members.keys():
                del state.fairshare[name]
                state.save("fairshare", name, None)
        case _:
            raise PbsError(errors.IVALREQ, f"{command!r} is not a fairshare command for {len(names)} entities")
    state.news.policy = True
    state.log(ADMIN, "Sched", "fairshare", " ".join(["usage:", command, *names, f"at request of {request.caller}"]))
    return []


def _amount(standing: Standing, name: str, text: str) -> float:
    if standing.is_group(name):
        raise PbsError(errors.IVALREQ, "a group's usage is the sum of its members'", message=f"{name} is a group.")
    try:
        if not 0 <= (amount := values.parse_float(text)) <= 1e30:
            raise ValueError(f"{text} is not between 0 and 1e30")
    except ValueError as error:
        raise PbsError(errors.BADATVAL, str(error), message="Illegal usage value.") from None
    return amount


def _rows(state: State, standing: Standing, members: list[Member]) -> list[str]:
    """As PBS shows it, a group's usage is 1 more than that of the members that have any."""
    leaves = {name: amount for name, amount in state.fairshare.items() if not standing.is_group(name)}
    sums = Counter[str]()
    for name, amount in leaves.items():
        sums.update({group.name: amount for group in standing.path(name)[:-1] if amount > 1})
    fields: list[str] = []
    for member in members:
        name, above = member.name, standing.path(member.name)[:-1]
        usage, parent = leaves.get(name, 1 + sums[name]), above[-1].number if above else -1
        parts = standing.fraction(name), standing.tree_usage(name)
        fields += map(str, (name, member.number, parent, len(above), member.shares, usage, *parts))
    return fields
