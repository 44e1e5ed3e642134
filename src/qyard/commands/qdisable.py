from qyard.client.options import Command
from qyard.commands.shared.targets import switch_queues

COMMAND = Command(
    "qdisable", "Stop queues from accepting jobs. @SERVER means all queues.", ["QUEUE..."], [], usage_status=1
)


def main(arguments: list[str]) -> int:
    return switch_queues(COMMAND, arguments, "enabled", False)
