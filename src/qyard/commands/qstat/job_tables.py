"""qstat's tables of jobs. Each is worded a column at a time, as its pages arrive."""

import time

from qyard.client.options import Arguments
from qyard.commands.qstat.query import Query
from qyard.commands.shared.cells import brief_size, fit, left, right
from qyard.commands.shared.console import write
from qyard.commands.shared.memo import Memo
from qyard.model.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    Cell = Callable[[str], str]

_UNSET = " -- "
_HOSTS_LINE = 77
_LIMIT_COLUMN, _STATE_COLUMN, _TIME_COLUMN = 8, 9, 10
_DAY = 24 * 3600
_LIMITS_AND_USE = ["Resource_List.cput", "Resource_List.walltime", "resources_used.cput", "resources_used.walltime"]


def write_jobs(query: Query, arguments: Arguments) -> None:
    (_write_detailed if arguments.among("airHunsTGM") else _write_brief)(query, arguments)


def _write_table(head: str, id_width: int, cells: "list[Cell]", pages: "Iterable[list[str]]") -> None:
    """A page holds, for each job, its id and one value for each of the cells."""
    width = len(cells) + 1
    memos = [Memo(cell).__getitem__ for cell in cells]
    for page in pages:
        page[::width] = [job.ljust(id_width) if len(job) <= id_width else fit(job, id_width) for job in page[::width]]
        for column, memo in enumerate(memos, 1):
            page[column::width] = map(memo, page[column::width])
        write(head + "".join(page))
        head = ""


def _left(width: int) -> "Cell":
    return lambda text: " " + left(text, width)


def _right(width: int) -> "Cell":
    return lambda text: " " + right(text or _UNSET, width)


def _owner(width: int) -> "Cell":
    return lambda text: " " + left(text.partition("@")[0], width)


def _write_brief(query: Query, arguments: Arguments) -> None:
    wide = "-w" in arguments
    id_width, width = (30, 15) if wide else (17, 16)
    used = " % done " if "-p" in arguments else "Time Use"
    head = (
        f"{'Job id':{id_width}} {'Name':{width}} {'User':{width}}  {used} S Queue\n"
        f"{'-' * (id_width - 1)}  {'-' * width} {'-' * width}  -------- - {'-' * (width if wide else 5)}\n"
    )
    cells: list[Cell] = [
        _left(width),
        _owner(width),
        lambda text: "  " + right(text or "0", 8),
        _left(1),
        lambda queue: f" {left(queue, width)}\n",
    ]
    if "-p" in arguments:
        columns = ["Job_Name", "Job_Owner", "job_state", "queue", "array_state_count", *_LIMITS_AND_USE]
        pages: Iterable[list[str]] = map(_with_share_done, query.pages(columns))
    else:
        pages = query.pages(["Job_Name", "Job_Owner", "resources_used.cput", "job_state", "queue"])
    _write_table(head, id_width, cells, pages)


def _with_share_done(page: list[str]) -> list[str]:
    shown: list[str] = []
    for at in range(0, len(page), 10):
        job, name, owner, state, queue, *progress = page[at : at + 10]
        shown += job, name, owner, ("100" if state == "X" else _share_done(*progress)) + " ", state, queue
    return shown


def _share_done(subjobs: str, cput: str, walltime: str, cput_used: str, walltime_used: str) -> str:
    if subjobs:
        counts = {state: int(count) for state, _, count in [pair.partition(":") for pair in subjobs.split()]}
        done, whole = counts.get("Expired", 0), sum(counts.values())
    elif used := cput_used if cput else walltime_used:
        done, whole = _seconds(used), _seconds(cput or walltime or "0")
    else:
        return "--"
    return str(100 * done // whole) if whole else "--"


def _seconds(duration: str) -> int:
    return sum([int(part) * 60**power for power, part in enumerate(reversed(duration.split(":")))])


def _write_detailed(query: Query, arguments: Arguments) -> None:
    wide = "-w" in arguments
    widths = (30, 15, 15, 15, 8, 4, 5, 6, 5, 1, 5) if wide else (15, 8, 8, 10, 6, 3, 3, 6, 5, 1, 5)
    unit = "gb" if "-G" in arguments else "mw" if "-M" in arguments else ""
    columns = ["Job_Owner", "queue", "Job_Name", "session_id"]
    columns += ["Resource_List.nodect", "Resource_List.ncpus", "Resource_List.mem", "Resource_List.walltime"]
    columns += ["job_state", "estimated.start_time" if "-T" in arguments else "resources_used.walltime"]
    cells: list[Cell] = [_owner(widths[1]), _left(widths[2]), _left(widths[3]), *map(_right, widths[4:7])]
    cells += [lambda size: f" {brief_size(size, unit) if size else _UNSET:>6}", _clock, _left(1)]
    cells.append(_estimate if "-T" in arguments else _clock)
    for letter in arguments.among("ns"):
        same_line = "-1" in arguments and (letter == "n" or "-n" not in arguments)
        columns.append("exec_host" if letter == "n" else "comment")
        cells.append(_hosts(same_line) if letter == "n" else _comment(wide, same_line))
    last_cell = cells[-1]
    cells[-1] = lambda text: last_cell(text) + "\n"
    if "-T" in arguments:
        pages: Iterable[list[str]] = _by_start(query, columns)
    else:
        pages = query.pages([*columns, "Resource_List.cput", "resources_used.cput"])
        pages = (_preferring_cput(page, len(columns) + 3) for page in pages)
    _write_table(_detailed_head(query.server_name, widths, "-T" in arguments), widths[0], cells, pages)


def _preferring_cput(page: list[str], width: int) -> list[str]:
    """The times of a job that asked for CPU time are CPU times. They come as two more columns, which are removed."""
    for row, limit in enumerate(page[width - 2 :: width]):
        if limit:
            at = row * width
            page[at + _LIMIT_COLUMN], page[at + _TIME_COLUMN] = limit, page[at + width - 1]
    del page[width - 1 :: width]
    del page[width - 2 :: width - 1]
    return page


def _by_start(query: Query, columns: list[str]) -> list[list[str]]:
    """Running jobs first, then those with an estimate."""
    now = time.time()
    ranked = []
    for *row, cput, started in query.rows([*columns, "Resource_List.cput", "stime"]):
        row[_LIMIT_COLUMN] = cput or row[_LIMIT_COLUMN]
        running = row[_STATE_COLUMN] in "RE"
        if running or int(row[_TIME_COLUMN] or 0) < now - 1:
            row[_TIME_COLUMN] = ""
        moment = started if running else row[_TIME_COLUMN]
        ranked.append(((not running, not moment, int(moment or 0)), row))
    ranked.sort(key=lambda pair: pair[0])
    return [[field for _, row in ranked for field in row]] if ranked else []


def _detailed_head(server_name: str, widths: tuple[int, ...], estimates: bool) -> str:
    names = ("Job ID", "Username", "Queue", "Jobname", "SessID", "NDS", "TSK", "Memory", "Time", "S", "Time")
    indent = " " * (sum(widths[:7]) + 7)
    above = f"{indent}{'Est':>18}\n{indent}Req'd  Req'd   Start" if estimates else f"{indent}Req'd  Req'd   Elap"
    titles = " ".join([name.ljust(width) for name, width in zip(names, widths, strict=True)]).rstrip()
    return f"\n{server_name}: \n{above}\n{titles}\n{' '.join(['-' * width for width in widths])}\n"


def _clock(duration: str) -> str:
    return f" {duration[:5] or _UNSET:>5}"


def _estimate(seconds: str) -> str:
    if not seconds:
        return "    --"
    away = int(seconds) - time.time()
    if away > 5 * 365 * _DAY:
        return " >5yrs"
    start, today = time.localtime(int(seconds)), time.localtime()
    if start[:3] == today[:3]:
        text = time.strftime("%H:%M", start)
    elif away < 7 * _DAY:
        text = f"{time.strftime('%a', start)[:2]} {start.tm_hour:02}"
    else:
        text = time.strftime("%b" if start.tm_year == today.tm_year else "%Y", start)
    return f" {text:>5}"


def _hosts(same_line: bool) -> "Cell":
    def cell(exec_host: str) -> str:
        if same_line:
            return " " + (exec_host or _UNSET)
        lines = [""]
        for host in (exec_host or _UNSET).replace("+", "+\n").split("\n"):
            if lines[-1] and len(lines[-1]) + len(host) > _HOSTS_LINE:
                lines.append("")
            lines[-1] += host
        return "".join(["\n   " + line for line in lines])

    return cell


def _comment(wide: bool, same_line: bool) -> "Cell":
    room = 113 if wide else 73

    def cell(comment: str) -> str:
        text = printable(comment) or _UNSET
        return ("    " if same_line else "\n   ") + (text if len(text) <= room else text[: room - 3] + "...")

    return cell
