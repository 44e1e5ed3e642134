"""Shows jobs, queues or the server."""

from qyard.client.connection import Connection
from qyard.client.options import Arguments, Command, Option, UsageError
from qyard.commands.qstat.query import Query
from qyard.commands.shared import listing
from qyard.commands.shared.console import run

COMMAND = Command(
    "qstat",
    "Show jobs, queues or the server. -i, -r, -H and -u choose among the jobs of queues, not among jobs named.",
    [
        "[-EJptwx] [JOB|QUEUE...]",
        "[-a|-i|-r|-H] [-u USER,...] [-n] [-s] [-1] [-T] [-G|-M] [-EJtwx] [JOB|QUEUE...]",
        "-f [-F json|dsv [-D DELIMITER]] [-EJtwx] [JOB|QUEUE...]",
        "-Q [-f [-F json|dsv]] [QUEUE...]",
        "-q [-G|-M] [QUEUE...]",
        "-B [-f [-F json|dsv]] [SERVER]",
    ],
    [
        Option("-f", "", "every attribute"),
        *listing.FORMAT_OPTIONS,
        Option("-x", "", "finished jobs too"),
        Option("-t", "", "subjobs too"),
        Option("-J", "", "arrays only; with -t, their subjobs only"),
        Option("-E", "", "sort the jobs named by id"),
        Option("-p", "", "the share done, in place of the time used"),
        Option("-w", "", "wider columns; with -f, no wrapped lines"),
        Option("-a", "", "the detailed table, with what each job asked for"),
        Option("-i", "", "the detailed table of queued, held and waiting jobs"),
        Option("-r", "", "the detailed table of running and suspended jobs"),
        Option("-H", "", "the detailed table of finished jobs"),
        Option("-u", "USER,...", "the detailed table of these users' jobs"),
        Option("-n", "", "add each job's hosts"),
        Option("-s", "", "add each job's comment, which says why it waits"),
        Option("-1", "", "put what -n or -s adds on the job's own line"),
        Option("-T", "", "estimated start times, earliest first"),
        Option("-G", "", "sizes in gigabytes"),
        Option("-M", "", "sizes in megawords"),
        Option("-Q", "", "queues"),
        Option("-q", "", "queues, with their limits"),
        Option("-B", "", "the server"),
    ],
)
_UNREACHABLE = 255
_LINE = 79
_TAB = 8
_TITLES = {"job": ("Job Id: ", "Jobs"), "queue": ("Queue: ", "Queue"), "server": ("Server: ", "Server")}


def main(arguments: list[str]) -> int:
    return run(COMMAND, arguments, _show, unreachable_status=_UNREACHABLE, hints=False)


def _show(arguments: Arguments) -> int:
    _check(arguments)
    delimiter = listing.delimiter_of(arguments)
    kind = "server" if "-B" in arguments else "queue" if arguments.among("Qq") else "job"
    query = Query(Connection(), kind, arguments)
    title, key = _TITLES[kind]
    if arguments.get("-F") == "json":
        listing.JsonListing(query.server_name, key, dated=True).write(query.pages())
    elif arguments.get("-F") == "dsv":
        listing.write_delimited(query.pages(), title, delimiter, listing.date_text)
    elif "-f" in arguments and not arguments.among("ansGM"):
        listing.write_text(query.pages(), title, _line if "-w" in arguments else wrapped_line, listing.date_text)
    elif kind == "job":
        from qyard.commands.qstat.job_tables import write_jobs

        write_jobs(query, arguments)
    else:
        from qyard.commands.qstat.queue_tables import write_summary

        write_summary(query, arguments)
    return query.status


def _check(arguments: Arguments) -> None:
    for letters in ("airH", "QqB", "GM"):
        if len(given := arguments.among(letters)) > 1:
            raise UsageError("conflicting options.", f"give only one of -{given[0]} and -{given[1]}")
    for flag, needed in (("-1", "ns"), ("-F", "f")):
        if flag in arguments and not arguments.among(needed):
            raise UsageError("conflicting options.", f"{flag} goes with -{' or -'.join(needed)}")


def _line(name: str, text: str) -> str:
    return f"    {name} = {text}\n"


def wrapped_line(name: str, text: str) -> str:
    """Broken after a comma where possible, and else anywhere, in the very places where PBS breaks it."""
    parts = [f"    {name} = "]
    column = len(parts[0])
    for number, item in enumerate(text.split(",")):
        if number:
            parts.append(",")
        if column + len(item) >= _LINE - 1:
            if number:
                parts.append("\n\t")
                column = _TAB + 1
            at = 0
            while len(item) - at >= (room := max(_LINE - column, 1)):
                parts += item[at : at + room], "\n\t"
                at, column = at + room, _TAB
            item = item[at:]
        parts.append(item)
        column += len(item)
    return "".join(parts) + "\n"
