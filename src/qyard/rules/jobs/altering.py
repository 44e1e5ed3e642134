"""qalter."""

from msgspec.structs import replace

from qyard.model import bounds, errors
from qyard.model.attributes.jobs import JOB
from qyard.model.attributes.table import ALWAYS, AT_SUBMISSION, bad_value
from qyard.model.effects import JOB as JOB_EVENT
from qyard.model.effects import Send
from qyard.model.errors import PbsError
from qyard.model.job import ON_NODES, Job
from qyard.model.messages import Amend
from qyard.model.request import MANAGER, OPERATOR, SET, UNSET, Caller, Request
from qyard.model.state import State
from qyard.model.variables import split_variables
from qyard.rules import access, asking
from qyard.rules.jobs import dependencies, drafting, ending, footprint, gates, holds, ids, ledger, runone
from qyard.rules.jobs.transitions import refresh, set_accruing

_LIMITS_WHILE_RUNNING = ("walltime", "cput", "soft_walltime")
# A hook may set these while the job runs.
_FOR_THE_NEXT_RUN = ("Execution_Time", "Variable_List", "run_count")


def alter(state: State, request: Request, job: Job) -> None:
    access.require_owner(request.caller, job.owner)
    ids.require_whole(job)
    ids.require_live(job)
    change(state, request, job)


def change(state: State, request: Request, job: Job) -> None:
    new, depend = revised(state, request, job)
    wanted = dependencies.read(state, request.caller, job, depend) if depend else None
    if wanted or footprint.of(state, new) > footprint.of(state, job):
        footprint.require_room(state, job.owner)
    _become(state, job, new)
    state.log(JOB_EVENT, "Job", job.id, f"Job Modified at request of {request.caller}")
    if depend == "":
        dependencies.drop(state, job)
    culprit = dependencies.apply(state, job, wanted) if wanted else None
    if job.index is None:
        footprint.remeasure(state, job)
    refresh(state, job)
    if culprit:
        ending.rule_out(state, job, culprit)


def revised(state: State, request: Request, job: Job) -> tuple[Job, str | None]:
    """A copy of the job with the changes, so that a refusal changes nothing, and `depend` if that is one of them."""
    texts = job.attrs | {f"Resource_List.{name}": text for name, text in job.given.items()}
    # In PBS, an empty value takes a resource away.
    changes = [(name, UNSET if (op, text) == (SET, "") else op, text) for name, op, text in request.changes]
    asked = JOB.apply(texts, changes, request.caller.rank, state.catalog)
    _require_rights(state, request.caller, job, {key: texts.get(key, "") for key in asked})
    edited = JOB.apply(texts, request.edits, MANAGER, state.catalog)
    touched = asked + edited
    for key in touched:
        if key not in edited or key not in _FOR_THE_NEXT_RUN:
            _require_changeable(job, key)
    fields, attrs, given = drafting.sort_out(_without_replaced_shape(state, texts, touched))
    fields = dict.fromkeys(set(touched).intersection(drafting.FIELDS), "") | fields
    drafting.check_array_attributes(attrs)
    variables = split_variables(drafting.environment_of(state, job))
    new = replace(job, attrs=attrs, given=given)
    drafting.set_fields(new, fields, variables.get("PBS_O_WORKDIR", ""))
    _check(state, request.caller, job, new, touched, edited)

    if "Variable_List" in fields:
        # A hook gives the whole list, and a user what to add.
        variables = ({} if "Variable_List" in edited else variables) | split_variables(fields["Variable_List"])
        if len(environment := drafting.encode_environment(variables)) > bounds.ENVIRONMENT_BYTES:
            raise bad_value("Variable_List", f"it would pass the limit of {bounds.ENVIRONMENT_BYTES} bytes")
        if "Variable_List" in asked:
            footprint.require_room(state, job.owner)
        new.environment = state.archive.keep(environment)
        footprint.charge_texts(state, job.owner)
    if "eligible_time" in fields:
        new.accruing_since = new.accruing_since and int(state.now)
    return new, fields.get("depend")


def _require_rights(state: State, caller: Caller, job: Job, asked: dict[str, str]) -> None:
    """Those that depend on a value, which the attribute table does not know of."""
    if "Hold_Types" in asked:
        holds.require_may_place(caller, "".join(set(job.holds) ^ set(asked["Hold_Types"])))
    if "run_count" in asked and int(asked["run_count"] or 0) < job.run_count:
        access.require_rank(caller, OPERATOR)
    if asked.get(asking.SELECT):
        asking.check_rights(state, asked[asking.SELECT], caller.rank)


def _require_changeable(job: Job, key: str) -> None:
    name, _, resource = key.partition(".")
    changeable = JOB[name].changeable
    if changeable == AT_SUBMISSION:
        raise PbsError(errors.ATTRRO, f"{name} can be given only at submission", attribute=key)
    if runone.has_begun(job) and (changeable != ALWAYS or (resource and resource not in _LIMITS_WHILE_RUNNING)):
        raise PbsError(errors.MODATRRUN, message=f"{errors.TEXTS[errors.MODATRRUN]} {key}", attribute=key)


def _without_replaced_shape(state: State, texts: dict[str, str], touched: list[str]) -> dict[str, str]:
    """A new select takes the place of an older nodes= or ncpus=, and a new nodes= that of an older select."""
    if asking.SELECT in touched:
        replaced = {"nodes", *(name for name, resource in state.catalog.items() if resource.in_chunk)}
    else:
        replaced = {"select"} if "Resource_List.nodes" in touched else set()
    return {key: text for key, text in texts.items() if key in touched or key.partition(".")[2] not in replaced}


def _check(state: State, caller: Caller, job: Job, new: Job, touched: list[str], edited: list[str]) -> None:
    queue = state.queues[job.queue]
    if "group_list" in touched:
        new.group = drafting.accounts(state, Caller(job.owner, job.host, root=True), new.attrs)[1]
    resources = [key.partition(".")[2] for key in touched if "." in key]
    if resources:
        new.ask = asking.build(state, queue, new.given)
        if runone.has_begun(job):
            # Defaults may have changed since it started, and what it holds must not.
            kept = {name: text for name, text in job.ask.items() if name not in resources}
            new.ask = state.asks.of(kept | {name: new.ask[name] for name in resources if name in new.ask})
            own = [name for name in resources if f"Resource_List.{name}" not in edited]
            if any(new.ask.totals.get(name, 1e30) > job.ask.totals.get(name, 1e30) for name in own):
                access.require_rank(caller, OPERATOR)
        if caller.rank < MANAGER or not runone.has_begun(job):
            gates.check_size(state, queue, new.ask)
    if job.state not in ON_NODES:
        gates.check_backlog(state, queue, new, new.ask)


def _become(state: State, job: Job, new: Job) -> None:
    """Subjobs that are running keep what they started with. One that was requeued catches up when it next starts."""
    asked = job.ask
    ledger.tally(state, job, -1)
    for name in job.__struct_fields__:
        setattr(job, name, getattr(new, name))
    ledger.tally(state, job, 1)
    set_accruing(job, bool(job.accruing_since), int(state.now))
    if job.state in ON_NODES and job.run and job.ask is not asked:
        state.effects.append(Send(job.run.mom, Amend(job.id, job.run_number, job.ask.resource_list)))
