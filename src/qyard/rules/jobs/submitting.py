"""Takes a new job."""

from qyard.model import bounds, errors, values
from qyard.model.effects import JOB as JOB_EVENT
from qyard.model.errors import PbsError
from qyard.model.job import QUEUED, Job
from qyard.model.queue import Queue
from qyard.model.request import Request
from qyard.model.state import State
from qyard.rules import accounting, asking
from qyard.rules.jobs import dependencies, drafting, ending, footprint, gates, ledger, routing
from qyard.rules.jobs.transitions import pending_state, refresh

# How long a client may take to retry a submission.
KEY_SECONDS = 900
_PROMISE_BLOCK = 100
# A larger submission is parsed afresh, since the memo would hold it long after its job.
_MEMO_BYTES = 16_384


def key_of(request: Request) -> str:
    return request.options.get("key", "")[:64]


def screen(state: State, request: Request) -> str | None:
    """What is settled before any hook runs: gives the id that a retry had before, or raises PbsError."""
    options = request.options
    if earlier := state.keys.get((request.caller.user, key_of(request))):
        return earlier[0]
    defaults = state.server.text("default_qsub_arguments")
    if options.get("defaults", defaults) != defaults:
        raise PbsError(errors.FORCE_QSUB_UPDATE, defaults)
    _check_script(state, request.data)
    return None


def submit(state: State, request: Request, promised: int | None = None) -> str:
    caller, key = request.caller, key_of(request)
    if earlier := screen(state, request):
        return earlier
    job, queue, parsed, wanted = _check(state, request, state.next_number if promised is None else promised)

    state.next_number = max(state.next_number, job.number + 1)
    job.script = request.stored or (state.archive.keep(request.data) if request.data else "")
    job.environment = state.archive.keep(parsed.environment)
    footprint.charge_texts(state, job.owner)
    job.key = key
    job.state = pending_state(state, job)
    if job.state == QUEUED:
        job.etime = job.accruing_since = job.ctime
    ledger.admit(state, job)
    state.touch(job)
    remember_key(state, job)
    culprit = None
    if wanted:
        culprit = dependencies.apply(state, job, wanted)
        footprint.remeasure(state, job)
        refresh(state, job)
    accounting.queued(state, job)
    text = f"Job Queued at request of {caller}, owner = {caller}, job name = {job.name}, queue = {job.queue}"
    state.log(JOB_EVENT, "Job", job.id, text)
    if culprit:
        ending.rule_out(state, job, culprit)
    elif queue.routes:
        routing.route(state, job)
    return job.id


def _check(
    state: State, request: Request, number: int
) -> tuple[Job, Queue, drafting.Parsed, dependencies.Wanted | None]:
    caller, options = request.caller, request.options
    footprint.require_room(state, caller.user)
    queue = gates.find_queue(state, options.get("queue", ""))
    memo_key = (caller, queue, tuple(request.changes), tuple(request.edits))
    parsed: drafting.Parsed | None = state.memo.get(memo_key)
    if parsed is None:
        parsed = drafting.parse(state, request, queue.name)
        if sum([len(text) for _, _, text in (*request.changes, *request.edits)]) < _MEMO_BYTES:
            state.remember(memo_key, parsed)
    job = drafting.draft(state, caller, parsed, queue.name, asking.build(state, queue, parsed.given), number)
    gates.check_entry(state, queue, job)
    routing.check_routable(state, queue, job)
    depend = parsed.fields.get("depend")
    return job, queue, parsed, dependencies.read(state, caller, job, depend) if depend else None


def check(state: State, request: Request) -> Job:
    """Raises what `submit` would, and changes nothing. The job is only a draft."""
    screen(state, request)
    return _check(state, request, state.next_number)[0]


def promise(state: State, request: Request) -> Job:
    """Check a submission whose script is yet to come, and set its number aside.

    Numbers are put out of reach of a restart a block at a time, so that most promises cost no commit.
    """
    job = check(state, request)
    state.next_number += 1
    if state.next_number > state.set_aside:
        state.set_aside = state.next_number + _PROMISE_BLOCK
        state.save("numbers", "set aside", state.set_aside)
    return job


def renew_promise(state: State, request: Request) -> None:
    """A gateway says which number was promised before a restart. The submission with that key gets it."""
    if not request.caller.root:
        raise PbsError(errors.PERM, "only a gateway may renew a promise")
    text = request.options.get("number", "")
    number = int(text) if text.isdecimal() and len(text) < 19 else state.next_number
    owner_and_key = request.options.get("user", ""), key_of(request)
    if owner_and_key not in state.keys:
        live = any(f"{number}{marks}.{state.name}" in state.jobs for marks in ("", "[]"))
        if number >= state.next_number or live or state.archive.job(number):
            raise PbsError(errors.IVALREQ, f"the number {text[:80]} was not set aside")
        state.promised[owner_and_key] = number


def take_promise(state: State, request: Request) -> int | None:
    """The number that was renewed for this submission. One that expects it must not be given another."""
    owner_and_key = request.caller.user, key_of(request)
    number = state.promised.pop(owner_and_key, None)
    if number is None and "promised" in request.options and owner_and_key not in state.keys:
        raise PbsError(errors.UNKREQ, "this server has not been told of the promise")
    return number


def remember_key(state: State, job: Job) -> None:
    keys = state.keys
    if job.key:
        keys[job.owner, job.key] = job.id, job.ctime
    while keys and next(iter(keys.values()))[1] < state.now - KEY_SECONDS:
        keys.popitem(last=False)


def _check_script(state: State, script: bytes) -> None:
    most = bounds.SCRIPT_BYTES
    if site_limit := state.server.text("jobscript_max_size"):
        most = min(most, values.parse_size(site_limit))
    if len(script) > most:
        size = len(script) if len(script) <= bounds.SCRIPT_BYTES else f"over {bounds.SCRIPT_BYTES}"
        raise PbsError(errors.JOBSCRIPTMAXSIZE, f"the script has {size} bytes, and the limit is {most}")
