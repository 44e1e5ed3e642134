"""Creates, changes and deletes queues."""

import re

from qyard.model import bounds, errors
from qyard.model.attributes.config import QUEUE
from qyard.model.errors import PbsError
from qyard.model.queue import Queue
from qyard.model.records import QueueRecord
from qyard.model.request import Request
from qyard.model.settings import Settings
from qyard.model.state import State
from qyard.rules.cluster import settings

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_.-]*")
# The attributes that would do nothing in a queue of each type.
_IDLE_IN = {
    "Execution": re.compile(r"route_.*"),
    "Route": re.compile(
        r"max_(run|run_.*|user_.*|group_.*)|resources_available|default_chunk|kill_delay|node_group_key|backfill_depth"
    ),
}


def create(state: State, request: Request, name: str) -> None:
    if not _NAME.fullmatch(name):
        raise PbsError(errors.IVAL_OBJ_NAME, "a queue's name is a letter, then letters, digits and the marks _ . -")
    if len(name) > bounds.QUEUE_NAME_LENGTH:
        raise PbsError(errors.QUENBIG, f"the limit is {bounds.QUEUE_NAME_LENGTH} characters")
    if name in state.queues:
        raise PbsError(errors.QUEEXIST)
    put(state, name, _edited(state, request, name, {}))


def change(state: State, request: Request, name: str) -> None:
    queue = need(state, name)
    texts = _edited(state, request, name, queue.settings.own)
    if queue.jobs and texts.get("queue_type") != queue.settings.own.get("queue_type"):
        raise PbsError(errors.OBJBUSY, "a queue's type cannot change while it holds jobs")
    put(state, name, texts, queue.reservation)


def _edited(state: State, request: Request, name: str, own: dict[str, str]) -> dict[str, str]:
    texts = settings.edited(state, QUEUE, own, request)
    if idle := _IDLE_IN.get(texts.get("queue_type", "")):
        for attribute in (key.partition(".")[0] for key in texts):
            if idle.fullmatch(attribute):
                message = f"Warning: type of queue {name} incompatible with attribute {attribute}"
                raise PbsError(
                    errors.ATTRTYPE, f"it does nothing if queue_type is {texts['queue_type']}", message=message
                )
    if texts.get("enabled") == "True":
        if "queue_type" not in texts:
            raise PbsError(errors.QUENOEN, "set queue_type first")
        if texts["queue_type"] == "Route" and "route_destinations" not in texts:
            raise PbsError(errors.QUENOEN, "a routing queue needs route_destinations")
    return texts


def delete(state: State, request: Request, name: str) -> None:
    queue = need(state, name)
    tied = next((vnode.name for vnode in state.vnodes.values() if vnode.queue == name), None)
    if queue.jobs or queue.reservation or tied:
        cause = "it holds jobs" if queue.jobs else f"{queue.reservation or tied} is tied to it"
        raise PbsError(errors.OBJBUSY, cause)
    remove(state, name)
    if state.server.text("default_queue") == name:
        settings.put_server(state, {key: text for key, text in state.server.own.items() if key != "default_queue"})


def need(state: State, name: str) -> Queue:
    if name not in state.queues:
        raise PbsError(errors.UNKQUE)
    return state.queues[name]


def put(state: State, name: str, texts: dict[str, str], reservation: str = "") -> None:
    record = QueueRecord(texts, reservation)
    enrol(state, name, record)
    state.save("queue", name, record)


def enrol(state: State, name: str, record: QueueRecord) -> None:
    new = Settings(record.settings, QUEUE.defaults)
    state.queues.setdefault(name, Queue(name, new, record.reservation)).settings = new
    state.policy_changed()
    for queue in state.queues.values():
        if queue.routes:
            state.wake_at(state.now, "route queue", queue.name)


def remove(state: State, name: str) -> None:
    del state.queues[name]
    state.save("queue", name, None)
    state.policy_changed()
