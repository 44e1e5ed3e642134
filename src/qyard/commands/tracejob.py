import mmap
import os
import time

from qyard import home
from qyard.client.connection import find_home
from qyard.client.options import Arguments, Command, Option, UsageError, illegal
from qyard.client.syntax import is_digits
from qyard.commands.shared.console import complain, run, write
from qyard.model.text import printable

_EVENTS = (
    "error",
    "system",
    "admin",
    "job",
    "job_usage",
    "security",
    "sched",
    "debug",
    "debug2",
    "resv",
    "debug3",
    "debug4",
)

COMMAND = Command(
    "tracejob",
    "Gather what this host's logs say about jobs or reservations: S server, M MoM, L scheduler, A accounting.",
    ["[OPTION...] JOB..."],
    [
        Option("-n", "DAYS", "how many days to search; 1, the default, is today"),
        Option("-a", "", "leave out accounting records, which only the administrator can read"),
        Option("-s", "", "leave out the server's log"),
        Option("-m", "", "leave out the MoM's log"),
        Option("-l", "", "leave out the scheduler's log"),
        Option("-f", "EVENT", f"leave out events of this type, a number or one of: {', '.join(_EVENTS)}"),
        Option("-c", "COUNT", "show only the last of a message that comes this often; 15 by default"),
        Option("-z", "", "show every repeated message"),
        Option("-w", "COLUMNS", "wrap lines at this width, in place of the terminal's"),
        Option("-p", "FOLDER", "the PBS_HOME to search"),
        Option("-v", "", "report the logs that could not be read"),
    ],
    usage_status=1,
)
# The option that leaves a log out, its letter, and its folder.
_LOGS = (
    ("-l", "L", "sched_logs"),
    ("-s", "S", home.SERVER_LOGS),
    ("-m", "M", home.MOM_LOGS),
    ("-a", "A", home.ACCOUNTING),
)
_INDENT = 26

# The day's file, the time stamp, the log's letter and the text.
Entry = tuple[str, str, str, str]


def main(arguments: list[str]) -> int:
    return run(COMMAND, arguments, _trace, error_status=1)


def _trace(arguments: Arguments) -> int:
    if not arguments.operands:
        raise UsageError
    days, excessive = arguments.number("-n", 1), arguments.number("-c", 15)
    width = arguments.number("-w", os.get_terminal_size(1).columns if os.isatty(1) else 0)
    hidden = _hidden_events(arguments)
    root, server = (arguments.get("-p"), "") if "-p" in arguments else _this_cluster()
    files = _files(root, days, arguments)
    status = 0
    for operand in arguments.operands:
        job = operand.partition("@")[0]
        job = job if "." in job else f"{job}.{server}"
        entries = [entry for letter, path in files for entry in _entries(letter, path, job, hidden, "-v" in arguments)]
        entries.sort(key=lambda entry: entry[:2])
        if entries:
            lines = [_line(entry, width) for entry in (entries if "-z" in arguments else _thinned(entries, excessive))]
            write(f"\nJob: {printable(job.removesuffix('.'))}\n\n{''.join(lines)}")
        else:
            complain(f"tracejob: Couldn't find Job Id {job} in logs of past {days} day{'s' * (days != 1)}")
            status = 1
    if status and "-p" not in arguments and find_home().role not in ("", home.HEAD):
        complain("hint: this host has only its own MoM's log. Run tracejob on a head")
    return status


def _this_cluster() -> tuple[str, str]:
    cluster = find_home()
    return cluster.root, cluster.server_name


def _hidden_events(arguments: Arguments) -> int:
    hidden = 0
    for event in map(str.lower, arguments.every("-f")):
        try:
            hidden |= 1 << _EVENTS.index(event) if event in _EVENTS else int(event, 16 if "x" in event else 10)
        except ValueError:
            raise illegal("-f", f"the types are {', '.join(_EVENTS)}") from None
    return hidden


def _files(root: str, days: int, arguments: Arguments) -> list[tuple[str, str]]:
    first = time.strftime("%Y%m%d", time.localtime(max(time.time() - 24 * 3600 * (days - 1), 0)))
    files = []
    for flag, letter, folder in _LOGS:
        try:
            names = [] if flag in arguments else os.listdir(os.path.join(root, folder))
        except OSError as error:
            names = []
            _unreadable(error, "-v" in arguments and letter != "L")
        files += [(letter, os.path.join(root, folder, name)) for name in names if is_digits(name) and name >= first]
    return files


def _unreadable(error: OSError, verbose: bool) -> None:
    if verbose:
        complain(f"{error.filename}: {error.strerror}")


def _entries(letter: str, path: str, job: str, hidden: int, verbose: bool) -> list[Entry]:
    """A `job` that ends in a dot may be any server's."""
    try:
        lines = _lines_with(path, os.fsencode(f";{job}" if job.endswith(".") else f";{job};"))
    except OSError as error:
        _unreadable(error, verbose)
        return []
    entries = []
    before = 2 if letter == "A" else 4
    for line in lines:
        parts = line.split(";", before + 1)
        if len(parts) > before + 1 and parts[before].startswith(job) and not _is_among(parts[1], letter, hidden):
            entries.append((os.path.basename(path), parts[0], letter, parts[-1]))
    return entries


def _is_among(event: str, letter: str, events: int) -> bool:
    return letter != "A" and event != "" and not event.strip("0123456789abcdef") and bool(int(event, 16) & events)


def _lines_with(path: str, needle: bytes) -> list[str]:
    """Searches the bytes, since a day's log may hold millions of lines."""
    lines: list[str] = []
    with open(path, "rb") as file:
        if not os.fstat(file.fileno()).st_size:
            return lines
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as log:
            end = 0
            while (found := log.find(needle, end)) >= 0:
                end = log.find(b"\n", found)
                end = len(log) if end < 0 else end
                lines.append(log[log.rfind(b"\n", 0, found) + 1 : end].decode("utf-8", "surrogateescape"))
    return lines


def _thinned(entries: list[Entry], excessive: int) -> list[Entry]:
    places: dict[tuple[str, str], list[int]] = {}
    for at, entry in enumerate(entries):
        places.setdefault(entry[2:], []).append(at)
    return [entry for at, entry in enumerate(entries) if len(same := places[entry[2:]]) < excessive or same[-1] == at]


def _line(entry: Entry, width: int) -> str:
    _, stamp, letter, text = entry
    text = printable(text)
    if _INDENT < width < _INDENT + len(text):
        import textwrap

        text = ("\n" + " " * _INDENT).join(textwrap.wrap(text, width - _INDENT, break_on_hyphens=False))
    return f"{printable(stamp):20} {letter}    {text}\n"
