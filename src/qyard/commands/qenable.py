from qyard.client.options import Command
from qyard.commands.shared.targets import switch_queues

COMMAND = Command("qenable", "Let queues accept jobs. @SERVER means all queues.", ["QUEUE..."], [], usage_status=1)


def main(arguments: list[str]) -> int:
    return switch_queues(COMMAND, arguments, "enabled", True)
