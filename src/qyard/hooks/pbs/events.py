"""pbs.event(), and the verdict that a hook's work on it comes to."""

from typing import Any, NoReturn

from qyard.hooks.events import Program, Verdict
from qyard.hooks.pbs import constants, context, objects
from qyard.hooks.pbs.attributes import Entity
from qyard.hooks.pbs.exceptions import BadAttributeValueError, EventIncompatibleError
from qyard.hooks.pbs.texts import pbs_env
from qyard.model.attributes.hooks import PERIODIC
from qyard.model.hook import MOM_EVENTS, Texts

_KINDS: dict[str, type[Entity]] = {"job": objects.job, "resv": objects.resv, "vnode": objects.vnode}
_PROGRAM = ("progname", "argv", "env")


class _Event:
    """Its members are made when they are first asked for."""

    def __getattr__(self, name: str) -> Any:
        members = context.run.members
        if name not in members:
            members[name] = _member(context.run, name)
        return members[name]

    def __setattr__(self, name: str, value: object) -> None:
        if not (context.run.event.program and name in _PROGRAM):
            raise BadAttributeValueError(f"pbs.event().{name} cannot be set in a {context.run.event.name} hook")
        context.run.members[name] = value

    def accept(self, code: int = 0) -> NoReturn:
        _decide("")

    def reject(self, message: object = "", code: int = 0) -> NoReturn:
        run = context.run
        _decide(str(message or "").replace("\0", "") or f"{run.event.name} request rejected by '{run.hook.name}'")


def _decide(refusal: str) -> NoReturn:
    """As in PBS, the last word counts if a hook catches the SystemExit."""
    context.run.verdict.refusal, context.run.decided = refusal, True
    raise SystemExit(0)


def _member(run: context.Run, name: str) -> object:
    event, hook = run.event, run.hook
    if name in event.objects:
        found = {key: _entity(run, name, key, texts) for key, texts in event.objects[name].items()}
        return found if name.endswith("_list") else next(iter(found.values()))
    if event.name == "periodic" and name in ("vnode_list", "resv_list"):
        return {str(one): one for one in getattr(objects.server(), name.replace("_list", "s"))()}
    facts: dict[str, object] = {
        "type": constants.EVENTS[event.name],
        "hook_name": hook.name,
        "hook_type": hook.settings["type"],
        "requestor": event.requestor or None,
        "requestor_host": event.host or None,
        "alarm": hook.alarm,
        "freq": hook.freq if event.name in PERIODIC else None,
        "user": hook.settings["user"],
        "fail_action": hook.settings["fail_action"],
        "debug": hook.settings["debug"] == "true",
    }
    if event.source_queue:
        facts["src_queue"] = objects.queue(event.source_queue)
    if program := event.program:
        facts |= {"progname": program.path, "argv": program.arguments.copy(), "env": pbs_env(program.environment)}
    if name not in facts:
        raise EventIncompatibleError(f"a {event.name} event has no {name}")
    return facts[name]


def _entity(run: context.Run, member: str, name: str, texts: Texts) -> Entity:
    settable = () if member.endswith("_o") else objects.SETTABLE.get(run.event.name, ())
    entity = _KINDS[member.partition("_")[0]](name, texts, settable)
    if run.event.name in MOM_EVENTS and member != "vnode_list" and "Job_Name" not in texts:
        # A MoM keeps little of a job that started when there were no hooks.
        vars(entity)["_complete"] = False
    return entity


def verdict_of(run: context.Run) -> Verdict:
    verdict, members = run.verdict, run.members
    entities = [("vnode_list", one) for one in run.known.values() if isinstance(one, objects.vnode)]
    for member, value in members.items():
        entities += [(member, one) for one in (value.values() if member.endswith("_list") else [value])]
    for member, entity in entities:
        if isinstance(entity, Entity):
            given = entity._name in run.event.objects.get(member, ()) or (entity._kind, entity._name) in run.known
            if (edits := entity._all_edits()) or (member == "vnode_list" and not given):
                verdict.edits.setdefault(member, {}).setdefault(entity._name, {}).update(edits)
    if run.event.program and not members.keys().isdisjoint(_PROGRAM):
        words = [str(word) for word in (EVENT.progname, *EVENT.argv)]
        if not words[0] or "\0" in "".join(words):
            raise BadAttributeValueError("progname is empty, or it or argv holds a NUL character")
        verdict.program = Program(words[0], words[1:], pbs_env(EVENT.env).variables)
    return verdict


EVENT = _Event()
