"""`qyard wait`: block until jobs have ended, and exit with their outcome."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from qyard.client.connection import Connection
from qyard.client.options import Arguments, Command, Option, UsageError
from qyard.client.watching import Standing, exit_code, follow
from qyard.commands.shared.console import complain

COMMAND = Command(
    "qyard wait",
    "Wait until jobs have ended and their output is in place. Exits as the first of them that failed did.",
    ["[--quiet] ID..."],
    [Option("--quiet", "", "show no progress, and do not name the jobs that failed")],
)
_INTERRUPTED = 130
_MOST_BARS = 20


def perform(arguments: Arguments) -> int:
    if not arguments.operands:
        raise UsageError
    connection, quiet = Connection(), "--quiet" in arguments
    try:
        with _progress(os.isatty(2) and not quiet) as show:
            outcomes = follow(connection, [connection.local(word) for word in arguments.operands], show)
    except KeyboardInterrupt:
        return _INTERRUPTED
    failed = [job for job in outcomes if job.status != "0"]
    for job in [] if quiet else failed:
        what = "had subjobs that failed" if job.size and job.status == "1" else f"ended with status {job.status}"
        complain(f"qyard wait: {job.id} {job.reason or (what if job.status else 'never ran')}")
    return exit_code(failed[0].status) if failed else 0


@contextmanager
def _progress(wanted: bool) -> Iterator[Callable[[Standing], None]]:
    """A bar for each array."""
    if not wanted:
        yield lambda job: None
        return
    from rich import progress
    from rich.console import Console

    bars: dict[str, progress.TaskID] = {}
    name = progress.TextColumn("{task.description}", markup=False)
    columns = name, progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
    with progress.Progress(*columns, console=Console(stderr=True), refresh_per_second=4) as display:

        def show(job: Standing) -> None:
            if job.size and job.id not in bars and len(bars) < _MOST_BARS:
                bars[job.id] = display.add_task(job.id, total=job.size)
            if job.id in bars:
                display.update(bars[job.id], completed=job.size if job.is_over else job.ended)

        yield show
