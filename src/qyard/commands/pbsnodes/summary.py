"""pbsnodes -S: a line for each node, about what it is or, with -j, about its load."""

from qyard.client import fields
from qyard.client.connection import Connection, raise_refusal
from qyard.client.options import Arguments
from qyard.commands.shared import listing
from qyard.commands.shared.cells import fit, rounded_size, size_bytes
from qyard.commands.shared.console import write
from qyard.commands.shared.memo import Memo
from qyard.model.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

_UNSET = "--"
_COUNTED = ("ncpus", "nmics", "ngpus")

# Each column's name in dsv and in JSON, its kind, and its width: negative for flush left, 0 for the rest of the line.
_NODE_COLUMNS = [
    ("state", "State", fields.TEXT, -15),
    ("OS", "OS", fields.TEXT, -8),
    ("hardware", "hardware", fields.TEXT, -8),
    ("host", "host", fields.TEXT, -15),
    ("queue", "queue", fields.TEXT, -10),
    ("mem", "Memory", fields.TEXT, 8),
    *[(name, name, fields.NUMBER, 7) for name in _COUNTED],
    ("comment", "comment", fields.TEXT, 0),
]
_LOAD_COLUMNS = [
    ("state", "State", fields.TEXT, -15),
    ("njobs", "Total Jobs", fields.NUMBER, 6),
    ("run", "Running Jobs", fields.NUMBER, 5),
    ("susp", "Suspended Jobs", fields.NUMBER, 6),
    ("mem(f/t)", "mem f/t", fields.TEXT, 12),
    *[(f"{name}(f/t)", f"{name} f/t", fields.TEXT, 7) for name in _COUNTED],
    ("jobs", "jobs", fields.LIST, 0),
]
_NODE_HEAD = """\
vnode           state           OS       hardware host            queue        mem     ncpus   nmics   ngpus  comment
--------------- --------------- -------- -------- --------------- ---------- -------- ------- ------- ------- ---------
"""
_LOAD_HEAD = """\
                                                        mem       ncpus   nmics   ngpus
vnode           state           njobs   run   susp      f/t        f/t     f/t     f/t   jobs
--------------- --------------- ------ ----- ------ ------------ ------- ------- ------- -------
"""


def jobs_on(slots: str) -> list[str]:
    """Each job once, from `7.svr/0, 7.svr/1`."""
    return list(dict.fromkeys([slot.strip().partition("/")[0] for slot in slots.split(",") if slot]))


def write_summary(
    connection: Connection,
    pages: "Callable[[dict[str, str]], Iterable[list[str]]]",
    arguments: Arguments,
    as_json: listing.JsonListing,
) -> None:
    load = "-j" in arguments
    columns = _LOAD_COLUMNS if load else _NODE_COLUMNS
    suspended = _suspended_jobs(connection) if load else set()
    nodes = _nodes(pages({"attributes": "state,jobs,queue,comment,resources_available,resources_assigned"}))
    rows = [(name, _load(node, suspended) if load else _description(node)) for name, node in nodes]
    if "-F" not in arguments:
        lines = [_line(name, values, [column[3] for column in columns], arguments) for name, values in rows]
        write((_LOAD_HEAD if load else _NODE_HEAD) * bool(lines) + "".join(lines))
        return
    is_json = arguments.get("-F") == "json"
    labels = [f"{kind}{json_name if is_json else name}=" for name, json_name, kind, _ in columns]
    page = [field for name, values in rows for field in (fields.OBJECT + name, *map(str.__add__, labels, values))]
    if is_json:
        as_json.write(filter(None, [page]))
    else:
        listing.write_delimited(filter(None, [page]), "vnode=", listing.delimiter_of(arguments), str)


def _nodes(pages: "Iterable[list[str]]") -> "Iterable[tuple[str, dict[str, str]]]":
    for name, node in fields.objects(pages):
        yield name, {attribute: text for field in node for _, attribute, text in fields.flatten(field)}


def _suspended_jobs(connection: Connection) -> set[str]:
    options = fields.columns(["job_state"]) | {"subjobs": "1"}
    pages = connection.status("job", [], options, raise_refusal, [("job_state", "eq", "SU")])
    return {job for page in pages for job in page[::2]}


_MEMORY = Memo(lambda size: rounded_size(size_bytes(size)))


def _description(node: dict[str, str]) -> list[str]:
    return [
        node.get("state", _UNSET),
        *[node.get(f"resources_available.{name}", _UNSET) for name in ("OS", "hardware", "host")],
        node.get("queue", _UNSET),
        _MEMORY[node.get("resources_available.mem", "0")],
        *[node.get(f"resources_available.{name}", "0") for name in _COUNTED],
        node.get("comment", _UNSET),
    ]


def _load(node: dict[str, str], suspended: set[str]) -> list[str]:
    def free_of_total(resource: str, read: "Callable[[str], int]", word: "Callable[[int], str]") -> str:
        total, taken = [read(node.get(f"resources_{which}.{resource}", "0")) for which in ("available", "assigned")]
        return f"{word(max(total - taken, 0))}/{word(total)}"

    jobs = jobs_on(node.get("jobs", ""))
    stopped = len(suspended.intersection(jobs))
    return [
        node.get("state", _UNSET),
        *map(str, (len(jobs), len(jobs) - stopped, stopped)),
        free_of_total("mem", size_bytes, rounded_size),
        *[free_of_total(name, lambda text: int(text) if text.isdigit() else 0, str) for name in _COUNTED],
        ",".join(jobs),
    ]


def _line(name: str, values: list[str], widths: list[int], arguments: Arguments) -> str:
    *cells, last = [name, *values]
    if "-j" in arguments:
        last = ",".join([job.partition(".")[0] for job in last.split(",")]) or _UNSET
    for at, width in enumerate([-15, *widths[:-1]]):
        text = cells[at] if "-L" in arguments else fit(cells[at], abs(width))
        cells[at] = text.ljust(-width) if width < 0 else text.rjust(width)
    return printable(" ".join([*cells, last])) + "\n"
