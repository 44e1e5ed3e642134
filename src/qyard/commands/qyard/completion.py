"""`qyard completion`: a shell's completion script, and the answers that it asks for."""

import signal

from qyard.client.options import Arguments, Command, Option, UsageError
from qyard.commands.shared.console import write
from qyard.commands.shared.guides import completing, shells
from qyard.model.text import printable

COMMAND = Command(
    "qyard completion",
    "Print the script with which a shell completes options, job ids, queues and hosts. "
    "In bash, load it with `source <(qyard completion bash)`.",
    ["|".join(shells.SCRIPTS), "--line TEXT"],
    [Option("--line", "TEXT", "print what could end this command line; the scripts use it")],
)
# A server that does not answer must not hang the user's prompt.
_PATIENCE = 5


def perform(arguments: Arguments) -> int:
    if "--line" in arguments and not arguments.operands:
        signal.alarm(_PATIENCE)
        _answer(arguments.get("--line"))
    elif "--line" not in arguments and len(arguments.operands) == 1 and arguments.operands[0] in shells.SCRIPTS:
        write(shells.script(arguments.operands[0]))
    else:
        raise UsageError(f"name one shell: {', '.join(shells.SCRIPTS)}")
    return 0


def _answer(line: str) -> None:
    """First the kind of answer and the word being typed, then each candidate and its description."""
    words = completing.split(line)
    found = completing.offer(words)
    rows = [(found, words[-1])] if isinstance(found, str) else [("words", words[-1]), *found.items()]
    write("".join([f"{printable(left)}\t{printable(right)}\n" for left, right in rows]))
