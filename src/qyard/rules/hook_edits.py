"""Takes what hooks have set on objects that exist: it is parsed again, with a manager's rights."""

from msgspec.structs import replace

from qyard.model import errors
from qyard.model.attributes.config import NODE
from qyard.model.effects import ADMIN, ERROR
from qyard.model.errors import PbsError
from qyard.model.hook import DELETE, Texts
from qyard.model.job import RUNNING, SUSPENDED, Job
from qyard.model.messages import HookEdits
from qyard.model.records import VnodeRecord
from qyard.model.request import MANAGER, SET, UNSET, Caller, Change, Request
from qyard.model.resources import RESOURCE_NAME, Resource
from qyard.model.state import State
from qyard.rules.cluster import resources, settings, vnodes
from qyard.rules.jobs import altering, crews, deleting

# These keep a job from starting, and an array has them for all its subjobs.
_DELAYING = ("Hold_Types", "Execution_Time", "depend")
_OFFLINED = "offlined by hook '{}' due to hook error"


def changes_of(edits: Texts) -> list[Change]:
    return [(key, SET if text else UNSET, text) for key, text in edits.items()]


def _request(state: State, edits: Texts) -> Request:
    return Request(Caller("Server", state.name, MANAGER, root=True), "alter", edits=changes_of(edits))


def edit_job(state: State, job: Job, edits: Texts) -> None:
    """Nobody waits for an answer, so what is refused goes to the log."""
    parts = [(job, edits)]
    if job.index is not None:
        whole = {key: text for key, text in edits.items() if key in _DELAYING}
        own = {key: text for key, text in edits.items() if key not in whole and job.run}
        parts = [(state.jobs[job.array_id], whole), (job, own)]
    for one, texts in parts:
        try:
            if texts:
                altering.change(state, _request(state, texts), one)
        except PbsError as error:
            state.log(ERROR, "Job", one.id, f"What a hook set was refused: {error}")


def revised_for_start(state: State, job: Job, edits: Texts) -> Job | None:
    """The job as a runjob hook that accepts it would have it run. Raises PbsError if it cannot run so."""
    if not edits:
        return None
    new, _ = altering.revised(state, _request(state, edits), job)
    if new.holds != job.holds or new.not_before > max(job.not_before, state.now) or "depend" in edits:
        raise PbsError(errors.HOOKERROR, message="a runjob hook that holds or delays a job must also reject it")
    if (new.ask.chunks, new.ask.place) != (job.ask.chunks, job.ask.place):
        raise PbsError(errors.HOOKERROR, message="a runjob hook that changes select or place must also reject the job")
    return new


def edit_vnodes(state: State, edits: dict[str, Texts], mom: str = "") -> None:
    """A MoM's hooks may make vnodes for it, and change no others."""
    for name, texts in edits.items():
        try:
            _edit_vnode(state, name, texts, mom)
        except PbsError as error:
            state.log(ERROR, "Node", name, f"What a hook set was refused: {error}")


def _edit_vnode(state: State, name: str, edits: Texts, mom: str) -> None:
    is_new = bool(mom and name not in state.vnodes and vnodes.NAME.fullmatch(name))
    old = VnodeRecord(mom, {}) if is_new else vnodes.record_of(vnodes.need(state, name))
    if mom and old.mom != mom:
        raise PbsError(errors.PERM, f"the hook ran on {mom}, and this is a vnode of {old.mom}")
    counted = {key: text for key, text in edits.items() if key == "pcpus" and text.isdecimal()}
    request = _request(state, {key: text for key, text in edits.items() if key not in counted})
    texts = settings.edited(state, NODE, old.settings, replace(request, changes=request.edits)) | counted
    if is_new or texts != old.settings:
        moved = is_new or texts.get("state") != old.settings.get("state")
        vnodes.put(state, name, replace(old, settings=texts, changed=int(state.now) if moved else old.changed))
        if moved:
            state.log(ADMIN, "Node", name, f"set {texts.get('state', 'free')} by a hook")


def take_report(state: State, mom: str, report: HookEdits) -> None:
    for name, kind in report.types.items():
        offered = any(f"resources_available.{name}" in texts for texts in report.vnodes.values())
        known = kind in ("long", "float", "size", "boolean", "string") and RESOURCE_NAME.fullmatch(name)
        if offered and known and not state.catalog.find(name):
            resources.put(state, Resource(name, kind, "nh" if Resource(name, kind).numeric else "h", found=True))
    edit_vnodes(state, report.vnodes, mom)
    if report.failed or report.recovered:
        _follow_health(state, mom, report)
    for job_id, number in report.runs.items():
        job = state.jobs.get(job_id)
        if job and job.run_number == number and crews.holds(job, mom):
            edit_job(state, job, report.jobs.get(job_id, {}))
            if (fate := report.fates.get(job_id)) == DELETE:
                deleting.delete_for(state, job, f"pbs_mom@{mom}")
            elif fate and job.rerunnable and job.state in (RUNNING, SUSPENDED):
                deleting.requeue_for(state, job, f"pbs_mom@{mom}")


def _follow_health(state: State, mom: str, report: HookEdits) -> None:
    """A vnode that a person has taken offline keeps its comment, and no recovery brings it back."""
    edits = {}
    for vnode in [state.vnodes[name] for name in state.moms[mom].vnodes]:
        if report.failed and not vnode.offline:
            edits[vnode.name] = {"state": "offline", "comment": _OFFLINED.format(report.failed)}
        elif not report.failed and vnode.settings.text("comment").startswith(_OFFLINED.partition("{")[0]):
            edits[vnode.name] = {"state": "free", "comment": ""}
    edit_vnodes(state, edits, mom)
