"""The attributes of hooks, in the order in which they are shown."""

from qyard.model import values
from qyard.model.attributes import kinds
from qyard.model.attributes.kinds import Kind
from qyard.model.attributes.table import Attribute, Table
from qyard.model.hook import MOM_EVENTS, SERVER_EVENTS

NO_EVENT = '""'
_MOST_SECONDS = 2**31 - 1
_BOOLEAN = Kind("boolean", lambda text: str(values.parse_boolean(text)).lower())
_EVENT_LIST = kinds.words("list", kinds.choice(*SERVER_EVENTS, *MOM_EVENTS))
_EVENTS = Kind(
    "list", lambda text: "" if text in ("", NO_EVENT) else _EVENT_LIST.canonical(text), "l", _EVENT_LIST.edit
)
_ACTIONS = kinds.choice("none", "offline_vnodes", "clear_vnodes_upon_recovery", "scheduler_restart_cycle")

HOOK = Table(
    "a hook",
    [
        Attribute("type", kinds.choice("site"), "qyard has no built-in hooks.", "site"),
        Attribute("enabled", _BOOLEAN, "Whether it runs.", "true"),
        Attribute("event", _EVENTS, "The events that run it."),
        Attribute("user", kinds.choice("pbsadmin", "pbsuser"), "pbsuser runs it as the job's user.", "pbsadmin"),
        Attribute("alarm", kinds.integer(1, _MOST_SECONDS), "The seconds after which it is killed.", "30"),
        Attribute("freq", kinds.integer(1, _MOST_SECONDS), "The seconds between a periodic hook's runs.", "120"),
        Attribute("order", kinds.integer(1, 1000), "The lower runs first.", "1"),
        Attribute("debug", _BOOLEAN, "Logs how each run ended, and what it set.", "false"),
        Attribute("fail_action", kinds.words("list", _ACTIONS), "What a MoM does when it fails.", "none"),
    ],
)

# The values that make sense only with one of these events.
NEEDS_EVENT = {
    "pbsuser": ("execjob_prologue", "execjob_epilogue"),
    "offline_vnodes": ("execjob_begin", "execjob_prologue", "exechost_startup"),
    "clear_vnodes_upon_recovery": ("exechost_startup",),
    "scheduler_restart_cycle": ("execjob_begin", "execjob_prologue"),
}
PERIODIC = ("periodic", "exechost_periodic")
