"""Makes one request for many jobs, reservations or queues, and reports those that are refused."""

from qyard.client.connection import Connection
from qyard.client.options import Arguments, Command, Option, UsageError, illegal
from qyard.client.protocol import Change, Refusal, Unreachable
from qyard.client.syntax import is_job_id, is_reservation_id
from qyard.commands.shared.console import complain, report_unreachable, run
from qyard.model import errors

MALFORMED = 1


class Targets:
    """The operands that are well formed and name this server. `status` is that of the last failure."""

    def __init__(self, command: str, operands: list[str], noun: str = "job") -> None:
        if not operands:
            raise UsageError
        self._command = command
        self.connection = Connection()
        self.status = 0
        self.names: list[str] = []
        is_id = is_job_id if noun == "job" else is_reservation_id
        for operand in operands:
            if not is_id(operand):
                complain(f"{command}: illegally formed {noun} identifier: {operand}")
                self.status = MALFORMED
                continue
            try:
                self.names.append(self.connection.local(operand))
            except Unreachable as error:
                report_unreachable(command, error)
                self.status = error.code

    def ask(self, verb: str, options: dict[str, str], changes: list[Change] | None = None) -> list[Refusal]:
        return self.connection.request_each(verb, self.names, options, changes or []) if self.names else []

    def report(self, refusals: list[Refusal]) -> int:
        for refusal in refusals:
            nameless = refusal.code == errors.HISTJOBID and self._command != "qdel"
            complain(f"{self._command}: {refusal.message}" + ("" if nameless else f" {refusal.target}"), refusal.hint)
            self.status = refusal.code
        return self.status


def on_jobs(command: Command, operands: list[str], verb: str, options: dict[str, str]) -> int:
    targets = Targets(command.name, operands)
    return targets.report(targets.ask(verb, options))


def switches(**options: bool) -> dict[str, str]:
    return {name: "1" for name, on in options.items() if on}


HOLD_TYPES = Option("-h", "TYPES", "any of u(ser), o(ther) and s(ystem), or n(one); u by default")


def change_holds(command: Command, words: list[str], verb: str) -> int:
    def act(arguments: Arguments) -> int:
        types = arguments.get("-h", "u")
        if types != "n" and (not types or types.strip("uos")):
            raise illegal("-h", f"the types are {HOLD_TYPES.help}")
        return on_jobs(command, arguments.operands, verb, {"types": types})

    return run(command, words, act)


def switch_queues(command: Command, words: list[str], attribute: str, value: bool) -> int:
    def act(arguments: Arguments) -> int:
        if not arguments.operands:
            raise UsageError
        connection = Connection()
        queues = [connection.local(operand) or "@default" for operand in arguments.operands]
        refusals = connection.request_each(
            "manage", queues, {"command": "set", "kind": "queue"}, [(attribute, "=", str(value))]
        )
        for refusal in refusals:
            complain(f"{command.name}: {refusal.message} {refusal.target}", refusal.hint)
        return 2 if refusals else 0

    return run(command, words, act, error_status=2)
