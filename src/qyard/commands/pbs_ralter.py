from qyard.client.job_options import RESOURCE
from qyard.client.options import Arguments, Command, Option, UsageError, illegal
from qyard.client.syntax import is_reservation_id
from qyard.commands.shared.console import run, write
from qyard.commands.shared.reservations import OPTIONS, Booking
from qyard.commands.shared.targets import switches

COMMAND = Command(
    "pbs_ralter",
    "Change a reservation, or the current or next occurrence of a standing one. A denial leaves it as it was.",
    ["OPTION... RESERVATION"],
    [
        *OPTIONS,
        Option("-l", "select=CHUNKS", "keep only these of its chunks"),
        Option("-I", "SECONDS", "wait this long for the answer", "interactive"),
        Option("-W", "force", "make the change without asking the scheduler (managers)", choices=("force",)),
    ],
)


def main(arguments: list[str]) -> int:
    return run(COMMAND, arguments, _alter)


def _alter(arguments: Arguments) -> int:
    booking = Booking(arguments)
    if "-I" in arguments and (arguments.get("-I").startswith("-") or not arguments.get("-I").strip("0")):
        raise illegal("-I time", "-I takes a positive number of seconds")
    if any(name.startswith(RESOURCE) and name != RESOURCE + "select" for name in booking.values):
        raise UsageError("-l only allows for select")
    if len(arguments.operands) != 1:
        raise UsageError
    (reservation,) = arguments.operands
    if not is_reservation_id(reservation):
        raise UsageError(f"illegally formed reservation identifier: {reservation}", status=2)
    connection = booking.connect()
    answer = booking.send(connection, "resv_alter", [connection.local(reservation)], switches(force="-W" in arguments))
    write(f"pbs_ralter: {answer}\n")
    return 0
