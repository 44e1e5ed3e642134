from qyard.client.options import Arguments, Command, UsageError
from qyard.commands.shared.console import complain, run
from qyard.commands.shared.targets import MALFORMED, Targets

COMMAND = Command("qorder", "Swap the places of two waiting jobs.", ["JOB JOB"], [])


def main(arguments: list[str]) -> int:
    return run(COMMAND, arguments, _swap)


def _swap(arguments: Arguments) -> int:
    if len(arguments.operands) != 2:
        raise UsageError
    targets = Targets(COMMAND.name, arguments.operands)
    if targets.status:
        return MALFORMED
    if not (refusals := targets.ask("order", {})):
        return 0
    jobs = [name if "." in name else f"{name}.{targets.connection.server_name}" for name in targets.names]
    complain(f"qorder: {refusals[0].message} {' or '.join(jobs)}", refusals[0].hint)
    return refusals[0].code
