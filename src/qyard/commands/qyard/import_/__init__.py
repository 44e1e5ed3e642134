"""`qyard import`: take over an OpenPBS's configuration. docs/moving-in.md is its manual."""

from qyard.client.options import Arguments, Command, Option, UsageError
from qyard.commands.shared.console import write
from qyard.model.text import printable

COMMAND = Command(
    "qyard import",
    "Load OpenPBS's qmgr dumps and configuration files. Exits with 3 if anything is not carried over.",
    ["[--dry-run] FILE|OLD_PBS_HOME..."],
    [Option("--dry-run", "", "check everything against a copy of the configuration, and change nothing")],
)
_INCOMPLETE = 3


def perform(arguments: Arguments) -> int:
    from qyard.commands.qyard.import_.moving import move_in  # It is dear, and `qyard --help` loads this module.

    if not arguments.operands:
        raise UsageError(hint="name the files, or the old PBS_HOME")
    is_dry = "--dry-run" in arguments
    report = move_in(arguments.operands, is_dry)
    lines = [
        f"{'Would carry' if is_dry else 'Carried'} over:",
        *(f"  {line}" for line in report.carried() or ["nothing"]),
    ]
    if left := report.left_behind():
        lines += ["Would leave behind:" if is_dry else "Left behind:", *(f"  {line}" for line in left)]
    write("".join([printable(line) + "\n" for line in lines]))
    return _INCOMPLETE if left else 0
