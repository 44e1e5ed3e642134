import os

from qyard.client.job_options import RESOURCE
from qyard.client.options import Arguments, Command, Option, UsageError
from qyard.commands.shared.console import complain, run, write
from qyard.commands.shared.reservations import OPTIONS, Booking

COMMAND = Command(
    "pbs_rsub",
    "Reserve resources for a span of time. Give two of -R, -E and -D.",
    ["[OPTION...] [-l NAME=VALUE,...]", "[OPTION...] --hosts HOST...", "--job JOB", "-W qmove=JOB [-I -SECONDS]"],
    [
        *OPTIONS,
        Option("-l", "NAME=VALUE,...", "the resources, such as select=4:ncpus=8"),
        Option("-I", "SECONDS", "wait this long for the answer; if negative, then withdraw the request", "interactive"),
        Option("-r", "RULE", "repeat, as in FREQ=DAILY;COUNT=5, in the time zone that PBS_TZID names", "reserve_rrule"),
        Option("-H", "[+|-]HOST,...", "the hosts from which jobs may be submitted to it", "Authorized_Hosts"),
        Option("-W", "NAME=VALUE,...", "other attributes: qmove=JOB books the earliest time for a queued job"),
        Option("--hosts", "", "take these hosts whole, for maintenance"),
        Option("--job", "JOB", "wrap a running job in a reservation", "reserve_job"),
        Option("-u", "USER,...", "a reservation belongs to whoever makes it; -U admits others", refused=True),
        Option("-g", "GROUP,...", "a reservation has its maker's group; -G admits others", refused=True),
    ],
)
_QMOVE_PATIENCE = "-10"


def main(arguments: list[str]) -> int:
    return run(COMMAND, arguments, _reserve)


def _reserve(arguments: Arguments) -> int:
    booking = Booking(arguments)
    _check(arguments, booking.values)
    if "-r" in arguments:
        if not os.environ.get("PBS_TZID"):
            complain(
                "pbs_rsub error: a valid PBS_TZID timezone environment variable is required.",
                "for example: export PBS_TZID=Europe/Berlin",
            )
            return COMMAND.usage_status
        booking.values["reserve_timezone"] = os.environ["PBS_TZID"]
    if "qmove" in booking.values:
        booking.values.setdefault("interactive", _QMOVE_PATIENCE)
    options = {"hosts": " ".join(arguments.operands)} if arguments.operands else {}
    write(booking.send(booking.connect(), "resv_submit", [], options) + "\n")
    return 0


def _check(arguments: Arguments, values: dict[str, str]) -> None:
    if "--hosts" in arguments:
        if not arguments.operands:
            raise UsageError("missing host(s)")
        if any(name.startswith(RESOURCE) for name in values):
            raise UsageError("can't use -l with --hosts")
        if "-I" in arguments:
            raise UsageError("can't use -I with --hosts")
    elif arguments.operands or not values:
        raise UsageError
    if "qmove" in values and arguments.among("RE"):
        raise UsageError("can't use -R or -E with -W qmove", "qmove books the earliest time by itself")
