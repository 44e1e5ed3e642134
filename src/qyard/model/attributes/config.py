"""The attributes that qmgr shows and sets, in the order in which they are shown."""

from collections.abc import Callable

from qyard.model.attributes import kinds
from qyard.model.attributes.kinds import ACCESS_LIST, BOOLEAN, COUNT, DURATION, LIMITS, LINE, TEXT, WORDS, Kind
from qyard.model.attributes.table import Attribute, Table, numeric_resource, read_only
from qyard.model.request import MANAGER, OPERATOR
from qyard.model.resources import Resource
from qyard.model.vnode import SHARING_MODES

AnyKind = Kind | Callable[[Resource], Kind]


def _operator(name: str, kind: AnyKind, about: str, default: str = "") -> Attribute:
    return Attribute(name, kind, about, default, write=OPERATOR)


def _manager(name: str, kind: AnyKind, about: str, default: str = "") -> Attribute:
    return Attribute(name, kind, about, default, write=MANAGER)


def _resource_limits(resource: Resource) -> Kind:
    return kinds.entity_limits(numeric_resource(resource))


def _chunk_resource(resource: Resource) -> Kind:
    if not resource.in_chunk:
        raise ValueError(f"{resource.name} is not a resource of a chunk")
    return kinds.of_resource(resource)


def _access(prefix: str, what: str, whom: str) -> list[Attribute]:
    return [
        _manager(f"{prefix}{whom}_enable", BOOLEAN, f"Whether {prefix}{whom}s counts."),
        _manager(f"{prefix}{whom}s", ACCESS_LIST, f"The {whom}s that may {what}."),
    ]


def _queue_type(text: str) -> str:
    for name in ("Execution", "Route"):
        if text and name.lower().startswith(text.lower()):
            return name
    raise ValueError(f"{text!r} is not Execution or Route")


def _node_state(text: str) -> str:
    return "" if kinds.choice("free", "offline").canonical(text) == "free" else "offline"


def _edit_node_state(old: str, operation: str, text: str) -> str:
    return _node_state(text) if operation == "+=" else "" if _node_state(text) else old


ENTITY_LIMITS = [
    _operator("max_queued", LIMITS, "Jobs that are queued or running."),
    _operator("max_queued_res", _resource_limits, "The resources of those jobs."),
    _operator("queued_jobs_threshold", LIMITS, "Jobs that are not running."),
    _operator("queued_jobs_threshold_res", _resource_limits, "The resources of those jobs."),
    _operator("max_run", LIMITS, "Running jobs."),
    _operator("max_run_res", _resource_limits, "The resources of running jobs."),
    _operator("max_run_soft", LIMITS, "Running jobs, past which they may be preempted."),
    _operator("max_run_res_soft", _resource_limits, "Resources, past which jobs may be preempted."),
]
OLD_LIMITS = [
    _operator("max_running", COUNT, "The older form of max_run for PBS_ALL."),
    *(
        _operator(f"max_{whom}_{what}{soft}", kind, f"The older form of {new}{soft} for each {whom}.")
        for whom in ("user", "group")
        for what, kind, new in (("run", COUNT, "max_run"), ("res", numeric_resource, "max_run_res"))
        for soft in ("", "_soft")
    ),
]
_COUNTS = [
    read_only("total_jobs", COUNT, "How many live jobs it has, with the subjobs that are on nodes."),
    read_only("state_count", LINE, "How many of them are in each state."),
]
_RESOURCES = [
    _operator("resources_max", kinds.of_resource, "The most that one job may ask for, and the last default."),
    _operator("resources_default", kinds.of_resource, "What a job gets if it does not ask."),
    _operator("default_chunk", _chunk_resource, "What a chunk gets if it does not ask."),
    _operator("resources_available", kinds.of_resource, "What its running jobs may use between them."),
    read_only("resources_assigned", kinds.of_resource, "What they use now."),
]
_SCHEDULING = [
    _operator("scheduling", BOOLEAN, "Whether jobs are started and reservations decided.", "True"),
    _operator("scheduler_iteration", kinds.integer(1), "Seconds between passes when nothing happens.", "600"),
]
_ADMINS = kinds.words("list", kinds.pattern("", r"[^\s@]+@[\w.*-]+", "write USER@HOST, where HOST may start with *"))

SERVER = Table(
    "the server",
    [
        read_only("server_state", LINE, "Active, Scheduling, Idle or Terminating."),
        read_only("server_host", LINE, "The host that it runs on."),
        *_SCHEDULING,
        *_COUNTS,
        *ENTITY_LIMITS,
        *OLD_LIMITS,
        *_access("acl_", "make requests", "host"),
        *_access("acl_", "make requests", "user"),
        *_access("acl_resv_", "make reservations", "host"),
        *_access("acl_resv_", "make reservations", "group"),
        *_access("acl_resv_", "make reservations", "user"),
        _manager("acl_roots", ACCESS_LIST, "Who may run jobs as root. If unset, root on the server's host."),
        _manager("managers", _ADMINS, "Who may do everything but handle hooks."),
        _manager("operators", _ADMINS, "Who may act on any job and change most settings."),
        _operator("default_queue", LINE, "The queue for jobs that name none."),
        _operator("log_events", kinds.integer(0, 4095), "The classes of event that are logged, as bits.", "1023"),
        _manager("mailer", kinds.pattern("path", r"/.+", "give a full path"), "Sends mail.", "/usr/sbin/sendmail"),
        _manager("mail_from", kinds.pattern("address", r"\w[\w.+@-]*", "give an address"), "Mail's sender.", "adm"),
        _manager("query_other_jobs", BOOLEAN, "Whether users see each other's jobs.", "True"),
        *_RESOURCES,
        _operator("comment", TEXT, "Free text."),
        _manager("resv_enable", BOOLEAN, "Whether reservations can be made.", "True"),
        _operator(
            "node_fail_requeue", kinds.integer(), "Seconds until a silent node's jobs are requeued; 0 is never.", "310"
        ),
        _operator("max_array_size", COUNT, "The most subjobs in one array.", "10000"),
        _operator("node_group_enable", BOOLEAN, "Whether node_group_key counts."),
        _operator("node_group_key", WORDS, "The resources whose values make placement sets."),
        _operator("default_qsub_arguments", LINE, "Options that every qsub starts from."),
        read_only("pbs_version", LINE, "qyard's version."),
        _manager("job_sort_formula", LINE, "An expression over a job's resources. The highest value goes first."),
        _manager("eligible_time_enable", BOOLEAN, "Whether jobs show eligible_time.", "False"),
        _manager("job_history_enable", BOOLEAN, "Whether finished jobs are kept.", "True"),
        _manager("job_history_duration", DURATION, "For how long.", "336:00:00"),
        _operator("backfill_depth", COUNT, "How many waiting jobs are promised a start. If unset, 1."),
        _manager("jobscript_max_size", kinds.SIZE, "The largest script, if less than 100mb."),
        _manager("restrict_res_to_release_on_suspend", WORDS, "What a suspended job gives up. If unset, everything."),
    ],
)

SCHED = Table(
    "the scheduler",
    [
        read_only("sched_host", LINE, "The host that it runs on."),
        read_only("pbs_version", LINE, "As the server's."),
        _manager("do_not_span_psets", BOOLEAN, "A job that fits no placement set does not run."),
        _manager("only_explicit_psets", BOOLEAN, "Vnodes without a value form no placement set."),
        _manager("job_sort_formula_threshold", kinds.FLOAT, "A job runs only if its formula gives more than this."),
        *_SCHEDULING,
        read_only("state", LINE, "idle or scheduling."),
        _manager("preempt_queue_prio", kinds.integer(), "The priority from which a queue is an express queue.", "150"),
        _manager("preempt_prio", LINE, "The levels of preemption, highest first.", "express_queue, normal_jobs"),
        _manager("preempt_order", LINE, "The methods tried: Suspend, Requeue, Delete. C is passed over.", "SCR"),
        _manager("preempt_sort", kinds.choice("min_time_since_start"), "Who goes first.", "min_time_since_start"),
        _manager("server_dyn_res_alarm", COUNT, "Seconds that a server_dyn_res program may take; 0 is no limit.", "30"),
    ],
)

QUEUE = Table(
    "a queue",
    [
        _manager("queue_type", Kind("Execution, Route", _queue_type), "Whether its jobs run here or are passed on."),
        _operator("Priority", kinds.PRIORITY, "The higher goes first."),
        *_COUNTS,
        _operator("max_queuable", COUNT, "The older form of max_queued for PBS_ALL."),
        *ENTITY_LIMITS,
        *OLD_LIMITS,
        *_access("acl_", "submit to it", "host"),
        *_access("acl_", "submit to it", "user"),
        *_access("acl_", "submit to it", "group"),
        _manager("from_route_only", BOOLEAN, "It takes jobs only from routing queues."),
        _operator("resources_min", kinds.of_resource, "The least that one job may ask for."),
        *_RESOURCES,
        _operator("kill_delay", COUNT, "Seconds from TERM to KILL. If unset, 10."),
        _operator("max_array_size", COUNT, "The most subjobs in one array."),
        _operator("node_group_key", WORDS, "Overrules the server's."),
        _operator("backfill_depth", COUNT, "How many of its jobs are promised a start, beside the server's number."),
        read_only("hasnodes", BOOLEAN, "Whether vnodes are tied to it."),
        _manager("route_destinations", WORDS, "The queues that a routing queue tries, in order."),
        _operator("route_held_jobs", BOOLEAN, "Whether held jobs are routed."),
        _operator("route_waiting_jobs", BOOLEAN, "Whether jobs that wait for their Execution_Time are routed."),
        _operator("route_retry_time", kinds.integer(1), "Seconds between tries. If unset, 30."),
        _operator("route_lifetime", COUNT, "Seconds after which a job that was not routed is deleted; 0 is never."),
        _operator("comment", TEXT, "Free text."),
        _operator("enabled", BOOLEAN, "Whether it takes jobs.", "False"),
        _operator("started", BOOLEAN, "Whether its jobs are run or routed.", "False"),
    ],
)

NODE = Table(
    "a vnode",
    [
        _manager("Mom", LINE, "The MoM that serves it. Given only at creation."),
        read_only("pbs_version", LINE, "As the server's."),
        read_only("ntype", LINE, "Always PBS."),
        _operator("state", Kind("free, offline", _node_state, edit=_edit_node_state), "Only offline is set by hand."),
        read_only("pcpus", COUNT, "The host's real CPUs."),
        _operator("Priority", kinds.PRIORITY, "Counts where vnodes are sorted by sort_priority."),
        read_only("jobs", WORDS, "JOB/N for each CPU in use."),
        read_only("resv", WORDS, "The reservations whose current occurrence is on it."),
        _operator("resources_available", kinds.of_resource, "What it offers."),
        read_only("resources_assigned", kinds.of_resource, "What jobs and running reservations hold."),
        _manager("queue", LINE, "The one queue that it serves."),
        _operator("comment", TEXT, "Free text."),
        _manager("resv_enable", BOOLEAN, "Whether it can be reserved.", "True"),
        _manager("no_multinode_jobs", BOOLEAN, "Keeps off jobs that span vnodes."),
        _manager("sharing", kinds.choice(*SHARING_MODES), "Whether jobs share it.", "default_shared"),
        read_only("last_state_change_time", kinds.TIME, "When it last went in or out of service."),
        read_only("last_used_time", kinds.TIME, "When a job last left it."),
    ],
)

RESOURCE = Table(
    "a resource",
    [
        _manager(
            "type", kinds.choice("long", "float", "size", "string", "string_array", "boolean"), "Its type.", "string"
        ),
        _manager("flag", kinds.pattern("letters", "[hnfqmir]+", "give any of h, n, f, q, m, i and r"), "Its flags."),
    ],
)
