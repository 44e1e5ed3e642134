"""`qyard why`: what a job or a reservation is waiting for, or what became of it."""

import time

from qyard.client.connection import Connection
from qyard.client.options import Arguments, Command, Option, UsageError
from qyard.commands.shared.console import write
from qyard.model.text import printable

COMMAND = Command(
    "qyard why",
    "Say why a job or reservation waits, when it should start, and what would start it now.",
    ["ID [--json]"],
    [Option("--json", "", "print the answer as JSON")],
)
_STARTS = {
    "promised": "It is promised a start by {}.",
    "estimated": "It should start by about {}, if nothing goes ahead of it.",
    "earliest": "It is not expected to start before {}.",
}


def perform(arguments: Arguments) -> int:
    import json

    if len(arguments.operands) != 1:
        raise UsageError("name one job or reservation")
    connection = Connection()
    answer = json.loads(connection.request("why", [connection.local(arguments.operands[0])]).values[0])
    if "--json" in arguments:
        write(json.dumps(answer, indent=2) + "\n")
        return 0
    lines = [answer["summary"], *[f"- {reason['text']}" for reason in answer["reasons"]]]
    if start := answer["start"]:
        lines.append(_STARTS[start["certainty"]].format(time.strftime("%a %b %d %H:%M", time.localtime(start["time"]))))
    if suggestion := answer["suggestion"]:
        lines.append(f"It would start now after: {suggestion['command']}")
    write("".join([printable(line) + "\n" for line in lines]))
    return 0
