"""Settings that OpenPBS has and qyard lacks. A value that asks for nothing more than qyard does is accepted."""

from collections.abc import Callable
from typing import NamedTuple

from qyard.model import errors, values
from qyard.model.attributes.config import NODE, QUEUE, SCHED, SERVER
from qyard.model.attributes.table import Table
from qyard.model.errors import PbsError
from qyard.model.request import SET, UNSET, Change


class Values(NamedTuple):
    # For docs/compatibility.md.
    described: str
    # It may raise ValueError.
    include: Callable[[str], bool]


class Foreign(NamedTuple):
    accepted: Values
    reason: str


def _one_of(*words: str) -> Values:
    return Values(" or ".join(words), lambda text: text.lower() in words)


def _seconds(count: int) -> Values:
    return Values(str(count), lambda text: values.parse_duration(text) == count)


def _folder(name: str) -> Values:
    return Values(f"a path that ends in /{name}", lambda text: text.rstrip("/").endswith(f"/{name}"))


_ANY = Values("any value", lambda text: True)
_NONE = Values("", lambda text: False)
_TRUE = Values("True", values.parse_boolean)
_FALSE = Values("False", lambda text: not values.parse_boolean(text))


def _each(names: str, accepted: Values, reason: str) -> dict[str, Foreign]:
    return dict.fromkeys(names.split(), Foreign(accepted, reason))


_PARTITION = _each("partition", _one_of("pbs-default"), "one scheduler serves the whole cluster")
_NO_POWER = "the power of nodes is not managed"
_NO_LICENCES = "there are no licences"
_NO_PROVISIONING = "vnodes are not provisioned"
_WORKERS = "hooks run in worker processes, which are not restarted by count"

FOREIGN: dict[str, dict[str, Foreign]] = {
    SERVER.owner: {
        **_each("pbs_license_min pbs_license_max pbs_license_linger_time", _ANY, _NO_LICENCES),
        **_each("pbs_license_info pbs_license_file_location", _ANY, _NO_LICENCES),
        **_each("rpp_retry rpp_highwater rpp_max_pkt_check", _ANY, "there is no TPP to tune"),
        **_each("default_node est_start_time_freq reserve_retry_cutoff", _ANY, "OpenPBS no longer uses it either"),
        **_each("max_concurrent_provision", _ANY, _NO_PROVISIONING),
        **_each("power_provisioning", _FALSE, _NO_POWER),
        **_each("flatuid", _TRUE, "a name means the same user on every host"),
        **_each("acl_host_moms_enable", _FALSE, "list the hosts in acl_hosts"),
        **_each(
            "resend_term_delay", _one_of("5"), "a running job gets TERM once, then KILL after the queue's kill_delay"
        ),
        **_each("max_job_sequence_id", _one_of("9999999"), "job numbers never start again from 0"),
        **_each("clear_topjob_estimates_enable", _ANY, "a job shows an estimate only while it is promised a start"),
        **_each("default_qdel_arguments", _NONE, "give -W suppress_email to qdel itself"),
        **_each("job_requeue_timeout", _seconds(45), "qrerun does not wait for the job to be requeued"),
        **_each("reserve_retry_time", _seconds(600), "a degraded reservation is retried when vnodes change"),
        **_each("reserve_retry_init", _seconds(7200), "a degraded reservation is retried when vnodes change"),
        **_each("resv_post_processing_time", _seconds(0), "reservations are not extended for cleaning up"),
        **_each("python_restart_max_hooks", _one_of("100"), _WORKERS),
        **_each("python_restart_max_objects", _one_of("1000"), _WORKERS),
        **_each("python_restart_min_interval", _seconds(30), _WORKERS),
        **_each("single_signon_password_enable", _FALSE, "no passwords are kept"),
        **_each("resources_cost system_cost", _NONE, "use job_sort_formula to weigh resources"),
    },
    SCHED.owner: {
        **_PARTITION,
        **_each("sched_host", _ANY, "the scheduler runs inside the server"),
        **_each("sched_port", _one_of("15004"), "the scheduler runs inside the server"),
        **_each("state", _one_of("idle", "scheduling", "down"), "it only reports"),
        **_each("sched_priv", _folder("sched_priv"), "the scheduler's files are in PBS_HOME/sched_priv"),
        **_each("sched_log", _folder("sched_logs"), "the scheduler writes to the server's log"),
        **_each("log_events", _one_of("767"), "the scheduler writes to the server's log"),
        **_each("sched_cycle_length", _seconds(1200), "a pass is not cut short, and the server answers during it"),
        **_each("throughput_mode", _TRUE, "the scheduler never waits for a MoM"),
        **_each("job_run_wait", _one_of("runjob_hook", "none"), "the scheduler never waits for a MoM"),
        **_each("opt_backfill_fuzzy", _ANY, "the calendar is always exact"),
        **_each("attr_update_period", _ANY, "comments and estimates are worked out when they are read"),
        **_each("sched_preempt_enforce_resumption", _FALSE, "a preempted job is not promised its restart"),
        **_each("comment", _NONE, "use the server's comment"),
    },
    QUEUE.owner: {
        **_PARTITION,
        **_each("checkpoint_min", _NONE, "jobs are not checkpointed"),
        **_each("alt_router", _FALSE, "route jobs with a queuejob hook"),
        **_each("require_cred", _NONE, "jobs carry no credentials"),
        **_each("require_cred_enable", _FALSE, "jobs carry no credentials"),
    },
    NODE.owner: {
        **_PARTITION,
        **_each("in_multivnode_host", _ANY, "it follows from resources_available.host"),
        **_each("Port", _one_of("15002"), "a MoM does not listen: it connects to the server"),
        **_each("license license_info lictype", _ANY, _NO_LICENCES),
        **_each("provision_enable", _FALSE, _NO_PROVISIONING),
        **_each("current_aoe", _NONE, _NO_PROVISIONING),
        **_each("power_provisioning poweroff_eligible", _FALSE, _NO_POWER),
        **_each("current_eoe", _NONE, _NO_POWER),
        **_each("pnames", _NONE, "node_group_key names the resources that make placement sets"),
        **_each("vnode_pool", _one_of("0"), "a vnode has one MoM"),
    },
}
_FOLDED = {owner: {name.lower(): one for name, one in table.items()} for owner, table in FOREIGN.items()}


def sift(table: Table, changes: list[Change]) -> list[Change]:
    """The changes to qyard's own attributes. Raises PbsError if one of the others asks for what cannot be had."""
    foreign, own = _FOLDED.get(table.owner, {}), []
    for name, operation, text in changes:
        if (one := foreign.get(name.partition(".")[0].lower())) is None:
            own.append((name, operation, text))
        elif operation != UNSET and not (operation == SET and _is_among(one.accepted, text)):
            allowed = f"can only be {one.accepted.described}" if one.accepted.described else "cannot be set"
            raise PbsError(errors.NOSUP, f"in qyard {name} {allowed}: {one.reason}", attribute=name)
    return own


def _is_among(accepted: Values, text: str) -> bool:
    try:
        return accepted.include(text.strip())
    except ValueError:
        return False
