"""Hooks: a site's Python scripts, and the events that run them."""

from collections.abc import Iterable

from msgspec import Struct

from qyard.model import values

SERVER_EVENTS = (
    "queuejob",
    "modifyjob",
    "movejob",
    "runjob",
    "jobobit",
    "resvsub",
    "modifyresv",
    "resv_end",
    "periodic",
)
JOB_EVENTS = ("execjob_begin", "execjob_prologue", "execjob_launch", "execjob_epilogue", "execjob_end")
MOM_EVENTS = (*JOB_EVENTS, "exechost_startup", "exechost_periodic")

# An object's attributes as canonical text, by names such as `Priority` or `Resource_List.ncpus`.
# Among edits, an empty text unsets.
Texts = dict[str, str]
# What a hook may ask for a running job.
RERUN, DELETE = "rerun", "delete"


class Hook(Struct, frozen=True, omit_defaults=True):
    name: str
    # With the defaults filled in.
    settings: Texts
    script: bytes = b""
    config: bytes = b""

    @property
    def events(self) -> list[str]:
        return values.parse_words(self.settings.get("event", ""))

    @property
    def fail_actions(self) -> list[str]:
        return values.parse_words(self.settings["fail_action"])

    @property
    def alarm(self) -> int:
        return int(self.settings["alarm"])

    @property
    def freq(self) -> int:
        return int(self.settings["freq"])


def by_event(hooks: Iterable[Hook]) -> dict[str, list[Hook]]:
    """The hooks that each event runs, in their order. An event that runs none is left out."""
    lists: dict[str, list[Hook]] = {}
    for hook in sorted(hooks, key=lambda hook: int(hook.settings["order"])):
        if hook.script and hook.settings["enabled"] == "true":
            for event in hook.events:
                lists.setdefault(event, []).append(hook)
    return lists
