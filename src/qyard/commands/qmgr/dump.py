"""What it takes to load the output of OpenPBS's `print`."""

from qyard.commands.qmgr.language import Directive
from qyard.model import errors

HEADINGS = ("# Create and define ", "# Set server attributes.")
CGROUPS_ARE_BUILT_IN = "the hook pbs_cgroups is left out, with its settings: qyard has cgroups built in"
_EXISTS = {"queue": errors.QUEEXIST, "node": errors.NODEEXIST, "resource": errors.DUPLIST, "hook": errors.HOOKERROR}
_LIMITS = ("max_run", "max_queued", "queued_jobs_threshold")


def exists_already(directive: Directive, code: int) -> bool:
    """Whether a refusal only says that the object need not be created."""
    return directive.command == "create" and _EXISTS.get(directive.kind) == code


def is_cgroups_hook(directive: Directive) -> bool:
    """Every OpenPBS has it."""
    return directive.kind == "hook" and directive.names == ["pbs_cgroups"]


def enables(directive: Directive) -> bool:
    return any(name == "enabled" and text.lower() == "true" for name, _, text in directive.changes)


class LimitMerger:
    """OpenPBS prints each entity's limit with =, though = replaces the others. Such lines in a row add up."""

    def __init__(self) -> None:
        self._last: object = None

    def merge(self, directive: Directive) -> None:
        last, self._last = self._last, None
        if directive.command == "set" and len(directive.changes) == 1:
            name, operation, text = directive.changes[0]
            if name.startswith(_LIMITS) and operation == "=" and text.startswith("["):
                self._last = directive.kind, directive.names, name
                if self._last == last:
                    directive.changes = [(name, "+=", text)]
