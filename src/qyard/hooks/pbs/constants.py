"""The numbers by which hooks know events, states and log levels. They are OpenPBS's, since hooks store and log them."""


def _numbered(names: str, first: int = 0) -> dict[str, int]:
    return {name: number for number, name in enumerate(names.split(), first) if name != "-"}


def _bits(names: str) -> dict[str, int]:
    return {name: 1 << bit for name, bit in _numbered(names).items()}


def _prefixed(prefix: str, numbers: dict[str, int]) -> dict[str, int]:
    return {prefix + name.upper().replace("-", "_"): number for name, number in numbers.items()}


# With those that qyard does not have, for a hook that serves several events and compares its type with each.
EVENTS = _bits(
    "queuejob modifyjob resvsub movejob runjob provision execjob_begin execjob_prologue execjob_epilogue execjob_end "
    "execjob_preterm execjob_launch exechost_periodic exechost_startup execjob_attach periodic resv_end execjob_resize "
    "execjob_abort execjob_postsuspend execjob_preresume management modifyvnode jobobit resv_begin resv_confirm "
    "modifyresv postqueuejob"
)
JOB_STATES = _numbered("T Q H W R E X B M F") | {"S": 400, "U": 410}
SERVER_STATES = {"Idle": 1, "Hot_Start": 2, "Active": 3, "Scheduling": 3, "Terminating": 5}
QUEUE_TYPES = {"Execution": 1, "Route": 2, "E": 1, "R": 2}
SHARINGS = _numbered("default_shared default_excl ignore_excl force_excl default_exclhost force_exclhost", 1)
VNODE_STATES = {"free": 0} | _bits(
    "offline down deleted unresolvable job-busy Stale job-exclusive busy state-unknown - - provisioning "
    "wait-provisioning resv-exclusive - - - maintenance sleep"
)
VNODE_NAMES = {"FREE": 0} | _bits(
    "OFFLINE DOWN DELETED UNRESOLVABLE JOBBUSY STALE JOB_EXCLUSIVE BUSY UNKNOWN NEEDS_HELLOSVR INIT PROV WAIT_PROV "
    "RESV_EXCLUSIVE OFFLINE_BY_MOM MARKEDDOWN NEED_ADDRS MAINTENANCE SLEEP NEED_CREDENTIALS"
)
_SUBSTATES = {
    **_numbered("UNKNOWN TRANSIN TRANSICM TRNOUT TRNOUTCM", -1),
    **_numbered("QUEUED PRESTAGEIN - SYNCRES STAGEIN STAGEGO STAGECMP - - - HELD SYNCHOLD DEPNHOLD", 10),
    **_numbered("WAITING - - - - - - STAGEFAIL - - - PRERUN RUNNING SUSPEND - SCHSUSP", 30),
    **_numbered("EXITING STAGEOUT STAGEDEL EXITED ABORT - KILLSIS RUNEPILOG OBIT TERM RERUN RERUN1 RERUN2 RERUN3", 50),
    **_numbered("EXPIRED BEGUN PROVISION WAITING_JOIN_JOB", 69),
    **_numbered("TERMINATED FINISHED FAILED MOVED", 91),
    "DELJOB": 153,
}
_RESERVATION_STATES = _numbered(
    "NONE UNCONFIRMED CONFIRMED WAIT TIME_TO_RUN RUNNING FINISHED BEING_DELETED DELETED DELETING_JOBS DEGRADED "
    "BEING_ALTERED IN_CONFLICT"
)
_EVENTS = EVENTS | {"mom_events": sum(bit for name, bit in EVENTS.items() if name.startswith("exec"))}
LOG_LEVELS = _numbered("DEBUG WARNING ERROR", 5)
FORCE = 0x8000

ALL = {
    **_prefixed("", _EVENTS),
    **_prefixed("HOOK_EVENT_", _EVENTS),
    **_prefixed("LOG_", LOG_LEVELS),
    **_prefixed("EVENT_", _bits("ERROR SYSTEM ADMIN JOB JOB_USAGE SECURITY SCHED DEBUG DEBUG2 RESV DEBUG3 DEBUG4")),
    "EVENT_FORCE": FORCE,
    **_prefixed("JOB_STATE_", _numbered("TRANSIT QUEUED HELD WAITING RUNNING EXITING EXPIRED BEGUN MOVED FINISHED")),
    **_prefixed("JOB_STATE_", {"SUSPEND": JOB_STATES["S"], "SUSPEND_USERACTIVE": JOB_STATES["U"]}),
    **_prefixed("JOB_SUBSTATE_", _SUBSTATES),
    **_prefixed("RESV_STATE_", _RESERVATION_STATES),
    **_prefixed("SV_STATE_", _numbered("IDLE HOT ACTIVE SHUTDEL SHUTIMM SHUTSIG", 1)),
    **_prefixed("QTYPE_", _numbered("EXECUTION ROUTE", 1)),
    **_prefixed("ND_", VNODE_NAMES | SHARINGS | {"PBS": 0}),
    **_prefixed("ND_STATE_", VNODE_NAMES | {"VNODE_UNAVAILABLE": 409903}),
}
