"""Changes the server's and the scheduler's attributes, and checks what queues' and vnodes' have in common with them."""

from qyard.model import errors, values
from qyard.model.ask import parse_place, split_select
from qyard.model.attributes import foreign
from qyard.model.attributes.config import ENTITY_LIMITS, OLD_LIMITS, SCHED, SERVER
from qyard.model.attributes.table import Table, bad_value
from qyard.model.effects import Send
from qyard.model.errors import PbsError
from qyard.model.messages import Privacy
from qyard.model.records import SettingsRecord
from qyard.model.request import UNSET, Request
from qyard.model.settings import Settings
from qyard.model.state import State
from qyard.sched.checks import check

# The scheduler runs inside the server, so these two are one setting under both names.
SHARED_WITH_SCHED = ("scheduling", "scheduler_iteration")
_OLD_LIMITS = {attribute.name for attribute in OLD_LIMITS} | {"max_queuable"}
_NEW_LIMITS = {attribute.name for attribute in ENTITY_LIMITS}


def edited(state: State, table: Table, own: dict[str, str], request: Request) -> dict[str, str]:
    """The texts after the request's changes. Raises PbsError if any change is bad."""
    texts = own.copy()
    unset = request.options.get("command") == "unset"
    changes = [(name, UNSET if unset else operation, text) for name, operation, text in request.changes]
    for key in table.apply(texts, foreign.sift(table, changes), request.caller.rank, state.catalog):
        if key in texts:
            try:
                _check(state, key, texts[key])
            except ValueError as error:
                raise bad_value(key, str(error)) from None
            _refuse_mixed_limits(state, key.partition(".")[0], texts)
    return texts


def _check(state: State, key: str, text: str) -> None:
    name, _, resource = key.partition(".")
    if name in ("default_queue", "queue") and (text not in state.queues or state.queues[text].reservation):
        raise PbsError(errors.UNKQUE, f"there is no queue {text!r}")
    if name == "queue" and state.queues[text].routes:
        raise ValueError("a vnode can serve only an execution queue")
    if name in ("job_sort_formula", "preempt_prio", "preempt_order"):
        check(name, text, state.catalog)
    elif name in ("node_group_key", "restrict_res_to_release_on_suspend"):
        for word in values.parse_words(text):
            if word not in state.catalog:
                raise PbsError(errors.UNKRESC, f"no resource is called {word!r}")
            if name == "node_group_key" and not state.catalog[word].type.startswith("string"):
                raise ValueError(f"{word} is not a string or a string_array")
    elif resource in ("select", "place", "nodes") and name != "resources_default":
        raise ValueError(f"{resource} can only have a default")
    elif resource == "select":
        split_select(text)
    elif resource == "place":
        parse_place(text)


def _refuse_mixed_limits(state: State, name: str, texts: dict[str, str]) -> None:
    rivals = _NEW_LIMITS if name in _OLD_LIMITS else _OLD_LIMITS if name in _NEW_LIMITS else None
    if rivals:
        everywhere = [texts, state.server.own, *(queue.settings.own for queue in state.queues.values())]
        if rival := next((key for own in everywhere for key in own if key.partition(".")[0] in rivals), None):
            message = "Cannot mix old and new style queue/run limit enforcement types"
            raise PbsError(errors.MIXENTLIMS, f"{rival} is set: unset it first", message=message)


def change_server(state: State, request: Request, name: str) -> None:
    put_server(state, edited(state, SERVER, state.server.own, request))


def change_sched(state: State, request: Request, name: str) -> None:
    if name not in ("", "default"):
        raise PbsError(errors.UNKSCHED, "qyard has one scheduler, called default")
    server = state.server.own
    shared = {key: server[key] for key in SHARED_WITH_SCHED if key in server}
    texts = edited(state, SCHED, state.sched.own | shared, request)
    new_shared = {key: texts.pop(key) for key in SHARED_WITH_SCHED if key in texts}
    if new_shared != shared:
        put_server(state, {key: text for key, text in server.items() if key not in shared} | new_shared)
    put(state, "sched", texts)


def put_server(state: State, texts: dict[str, str]) -> None:
    before = privacy(state)
    put(state, "server", texts)
    order = privacy(state)
    for mom in state.moms.values():
        if not mom.connected:
            state.wake_at(state.now, "mom", mom.name)
        elif order != before:
            state.effects.append(Send(mom.name, order))


def privacy(state: State) -> Privacy:
    return Privacy(not state.server.flag("query_other_jobs"))


def put(state: State, name: str, texts: dict[str, str]) -> None:
    record = SettingsRecord(texts)
    enrol(state, name, record)
    state.save("settings", name, record)


def enrol(state: State, name: str, record: SettingsRecord) -> None:
    if name == "server":
        state.server = Settings(record.settings, SERVER.defaults)
    else:
        state.sched = Settings(record.settings, SCHED.defaults)
    state.policy_changed()
