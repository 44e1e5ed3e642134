"""qmgr's work on hooks, and the passing of them to the MoMs."""

import re

from msgspec.structs import replace

from qyard.model import bounds, errors
from qyard.model.attributes.hooks import HOOK, NEEDS_EVENT, PERIODIC
from qyard.model.effects import ADMIN, HooksChanged, Send
from qyard.model.errors import PbsError
from qyard.model.hook import MOM_EVENTS, Hook, by_event
from qyard.model.messages import HookSet
from qyard.model.request import MANAGER, UNSET, Caller, Request
from qyard.model.resources import BUILT_IN, Resource
from qyard.model.state import State

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,199}")
_CONTENTS = {"application/x-python": "script", "application/x-config": "config"}


def require_root(state: State, caller: Caller) -> None:
    """A hook runs as root, so a manager who could write one would be root."""
    if not caller.root:
        message = f"{caller} is unauthorized to access hooks data from server {state.name}"
        raise PbsError(errors.PERM, "only root on the server's host handles hooks", message=message)


def _refusal(message: str, hint: str = "") -> PbsError:
    return PbsError(errors.HOOKERROR, hint, message=message)


def _need(state: State, name: str) -> Hook:
    if name not in state.hooks:
        raise _refusal("hook not found")
    return state.hooks[name]


def manage(state: State, request: Request, name: str) -> None:
    require_root(state, request.caller)
    match command := request.options.get("command", ""):
        case "create":
            hook = _edited(state, request, _new(state, name))
        case "set" | "unset":
            hook = _edited(state, request, _need(state, name))
        case "import":
            hook = _imported(request, _need(state, name))
        case "delete":
            hook = _need(state, name)
        case _:
            raise PbsError(errors.NOSUP, f"qyard cannot {command} a hook")
    before = for_moms(state)
    enrol(state, name, None if command == "delete" else hook)
    state.save("hook", name, state.hooks.get(name))
    publish(state, to_moms=for_moms(state) != before)
    changes = "".join(f" {' '.join(change)}".rstrip() for change in request.changes)
    state.log(ADMIN, "Hook", name, f"{command}{changes} at request of {request.caller}")


def _new(state: State, name: str) -> Hook:
    if not _NAME.fullmatch(name):
        raise PbsError(errors.IVAL_OBJ_NAME, "a hook's name has up to 200 letters, digits and the marks _ . -")
    if name in state.hooks:
        raise _refusal(f"hook name '{name}' already registered, try another name")
    return Hook(name, {})


def _edited(state: State, request: Request, hook: Hook) -> Hook:
    texts, unset = hook.settings.copy(), request.options["command"] == "unset"
    changes = [(name, UNSET if unset else operation, text) for name, operation, text in request.changes]
    touched = HOOK.apply(texts, changes, MANAGER, state.catalog)
    new = replace(hook, settings=HOOK.defaults | texts)
    if len(actions := new.fail_actions) > 1 and "none" in actions:
        new.settings["fail_action"] = ",".join(action for action in actions if action != "none")
    needs = {word: NEEDS_EVENT[word] for word in (new.settings["user"], *actions) if word in NEEDS_EVENT}
    for word, events in (needs | ({"freq": PERIODIC} if "freq" in touched and not unset else {})).items():
        if set(events).isdisjoint(new.events):
            raise _refusal(f"{word} applies only to a hook with one of the events {', '.join(events)}")
    return new


def _content(request: Request) -> str:
    if (field := _CONTENTS.get(request.options.get("content", ""))) is None:
        raise PbsError(errors.IVALREQ, f"the content is {' or '.join(_CONTENTS)}")
    return field


def _imported(request: Request, hook: Hook) -> Hook:
    if len(request.data) > bounds.HOOK_BYTES:
        raise _refusal(
            "The file is too large", f"it has {len(request.data)} bytes, and the limit is {bounds.HOOK_BYTES}"
        )
    if _content(request) == "config":
        return replace(hook, config=request.data)
    try:
        compile(request.data, hook.name, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise _refusal("Failed to compile script", str(error)) from None
    return replace(hook, script=request.data)


def export(state: State, request: Request) -> bytes:
    require_root(state, request.caller)
    content: bytes = getattr(_need(state, "".join(request.targets[:1])), _content(request))
    return content


def enrol(state: State, name: str, hook: Hook | None) -> None:
    if hook:
        state.hooks[name] = hook
    else:
        del state.hooks[name]
    state.hooked = by_event(state.hooks.values())
    # A job that a runjob hook turned down may now be let through.
    state.policy_changed()


def own_resources(state: State) -> list[Resource]:
    return [resource for name, resource in state.catalog.items() if name not in BUILT_IN]


def for_moms(state: State) -> HookSet:
    hooks = {hook.name: hook for event in MOM_EVENTS for hook in state.hooked.get(event, ())}
    return HookSet([hook for name, hook in state.hooks.items() if name in hooks], own_resources(state) if hooks else [])


def publish(state: State, to_moms: bool) -> None:
    state.effects.append(HooksChanged())
    if to_moms:
        order = for_moms(state)
        state.effects += [Send(mom.name, order) for mom in state.moms.values() if mom.connected]


def resources_changed(state: State) -> None:
    if state.hooks:
        publish(state, to_moms=not state.hooked.keys().isdisjoint(MOM_EVENTS))
