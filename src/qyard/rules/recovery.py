"""Builds the state of a new cluster, or of one that was stored, through the calls that requests end in."""

from collections.abc import Iterable

from qyard.model.hook import Hook
from qyard.model.job import WAITING, Job
from qyard.model.placement import shares
from qyard.model.records import Dependency, QueueRecord, Receipt, SettingsRecord, TokenKey, VnodeRecord
from qyard.model.reservation import Reservation
from qyard.model.resources import Resource
from qyard.model.state import State
from qyard.rules.cluster import hooks, queues, settings, vnodes
from qyard.rules.jobs import dependencies, ledger, runone, submitting
from qyard.rules.proposals import DECAYED
from qyard.rules.reservations.degrading import GRACE_SECONDS

DEFAULT_QUEUE = "workq"


def found(state: State) -> None:
    """Set up a cluster that has never run."""
    queues.put(state, DEFAULT_QUEUE, {"queue_type": "Execution", "enabled": "True", "started": "True"})
    server = {"default_queue": DEFAULT_QUEUE, "resources_default.ncpus": "1", "default_chunk.ncpus": "1"}
    settings.put(state, "server", server)
    settings.put(state, "sched", {})


def restore(state: State, records: Iterable[tuple[str, object]], jobs: Iterable[Job], recent: Iterable[Job]) -> None:
    """`records` come in the order of records.KINDS. `recent` are finished jobs whose submission may yet be retried."""
    for name, record in records:
        _restore_record(state, name, record)
    if not state.server.all:
        found(state)
    keyed = list(recent)
    for job in jobs:
        ledger.admit(state, job)
        if job.runone is not None:
            runone.enrol(state, job)
        if job.state == WAITING:
            state.wake_at(job.not_before, "job", job.id)
        if job.key:
            keyed.append(job)
    for job in sorted(keyed, key=lambda job: job.ctime):
        submitting.remember_key(state, job)
    state.wake_at(state.now + GRACE_SECONDS, "degraded")


def _restore_record(state: State, name: str, record: object) -> None:
    match record:
        case Resource():
            state.catalog[name] = record
        case SettingsRecord():
            settings.enrol(state, name, record)
        case QueueRecord():
            queues.enrol(state, name, record)
            if record.reservation:
                state.wake_at(state.now, "reservation", record.reservation)
        case VnodeRecord():
            vnodes.enrol(state, name, record)
        case Reservation():
            state.reservations[name] = record
            state.news.reservations.add(name)
            if record.degraded:
                state.shrunk.update(share.vnode for one in record.occurrences for share in shares(one.placement))
            state.wake_at(state.now, "unconfirmed", name)
        case Hook():
            hooks.enrol(state, name, record)
        case Dependency():
            dependencies.enrol(state, record)
        case TokenKey():
            state.token_keys[name] = record.key
        case Receipt():
            state.receipts[name] = record
        case int():
            state.next_number = max(state.next_number, record)
        case float() if name == DECAYED:
            state.fairshare_decayed = record
        case float():
            state.fairshare[name] = record
