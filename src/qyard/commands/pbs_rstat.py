import time

from qyard.client import fields
from qyard.client.connection import Connection
from qyard.client.fields import RESERVATION_STATES
from qyard.client.options import Arguments, Command, Option
from qyard.client.protocol import Refusal
from qyard.commands.shared import listing
from qyard.commands.shared.console import complain, run, write
from qyard.commands.shared.targets import Targets
from qyard.model.text import printable

COMMAND = Command(
    "pbs_rstat",
    "Show reservations.",
    ["[-S|-B|-f] [RESERVATION...]"],
    [
        Option("-S", "", "a table, which is the default"),
        Option("-B", "", "ids only"),
        Option("-f", "", "every attribute"),
        Option("-F", "", "the same as -f"),
    ],
    usage_status=1,
)
_TITLE = "Resv ID: "
_HEAD = f"Resv ID    Queue    User     State             Start / Duration / End              \n{'-' * 69}\n"
_COLUMNS = ["queue", "Reserve_Owner", "reserve_state", "reserve_start", "reserve_duration", "reserve_end"]


def main(arguments: list[str]) -> int:
    return run(COMMAND, arguments, _show, hints=False)


def _show(arguments: Arguments) -> int:
    targets = Targets(COMMAND.name, arguments.operands, "reservation") if arguments.operands else None
    if targets and not targets.names:
        return targets.status
    connection, names = (targets.connection, targets.names) if targets else (Connection(), [])
    style = arguments.given[-1][0].flag if arguments.given else "-S"
    if style in ("-f", "-F"):
        listing.write_text(connection.status("resv", names, {}, _refused), _TITLE, _attribute_line, _full_date)
    else:
        rows = fields.rows(connection.status("resv", names, fields.columns(_COLUMNS), _refused), len(_COLUMNS) + 1)
        lines = [f"{_TITLE}{row[0]}\n" if style == "-B" else _table_line(*row) for row in rows]
        write(_HEAD * bool(lines and style == "-S") + "".join(lines))
    return targets.status if targets else 0


def _refused(refusal: Refusal) -> None:
    """As in PBS, this leaves the exit status alone."""
    complain(f"pbs_rstat: {refusal.message}")


def _attribute_line(name: str, text: str) -> str:
    return f"{name} = {RESERVATION_STATES[text][0] if name == 'reserve_state' else text}\n"


def _full_date(seconds: str) -> str:
    return time.strftime("%a %b %d %H:%M:%S %Y", time.localtime(int(seconds)))


def _brief_date(seconds: str) -> str:
    if not seconds:
        return "--"
    moment, today = time.localtime(int(seconds)), time.localtime()
    day = "Today" if moment[:3] == today[:3] else "%a %b %d" if moment.tm_year == today.tm_year else "%a %b %d %Y"
    return time.strftime(f"{day} %H:%M", moment)


def _table_line(name: str, queue: str, owner: str, state: str, start: str, duration: str, end: str) -> str:
    who = f"{name:10} {queue:8} {printable(owner):8.8} {RESERVATION_STATES[state][1]:3}"
    return f"{who} {_brief_date(start):>19} / {duration} / {_brief_date(end):17}\n"
