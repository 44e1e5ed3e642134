"""Reads the Standard Workload Format of the Parallel Workloads Archive."""

import re
from collections.abc import Iterable

from qyard.model import bounds
from qyard.simulate.workload import BadInput, TraceJob, Workload

_FIELDS = 18
_HEADER = re.compile(r";\s*(MaxProcs|MaxNodes|UnixStartTime)\s*:\s*([0-9]{1,10})\b", re.IGNORECASE)
# For a trace that does not say when it began: a Monday's first second.
_SOME_MONDAY = 1_704_067_200


def read(workload: Workload, lines: Iterable[tuple[str, str]]) -> None:
    header: dict[str, int] = {}
    rows = []
    for where, line in lines:
        if not line.startswith((";", "#")):
            rows.append((where, _numbers(where, line)))
        elif match := _HEADER.match(line):
            header.setdefault(match[1].lower(), int(match[2]))
    workload.cpus = header.get("maxprocs") or header.get("maxnodes", 0)
    began = header.get("unixstarttime") or _SOME_MONDAY
    estimates = any(row[8] > 0 for _, row in rows)
    if not estimates:
        workload.notes.append("No job has a requested time, so each asks for exactly its run time")
    rows.sort(key=lambda pair: pair[1][0])
    for where, (_, submitted, waited, seconds, given, _, _, asked, limit, _, _, user, group, _, queue, *_) in rows:
        cpus, limit = asked if asked > 0 else given, limit if estimates else seconds
        if lacking := _lacking(submitted, seconds, cpus, limit):
            workload.skipped.add(f"skipped, as it has no {lacking}", where)
            continue
        job = TraceJob(
            where, began + submitted, min(seconds, limit), cpus, f"u{user}", f"g{group}", (("walltime", str(limit)),)
        )
        job.waited, job.queue = waited if waited >= 0 else None, f"q{queue}" if queue >= 0 else ""
        workload.jobs.append(job)


def _lacking(submitted: int, seconds: int, cpus: int, limit: int) -> str:
    if submitted < 0:
        return "submit time"
    if seconds <= 0:
        return "run time"
    return "number of processors" if cpus <= 0 else "requested time" if limit <= 0 else ""


def _numbers(where: str, line: str) -> tuple[int, ...]:
    words = line.partition(";")[0].split()
    if len(words) < _FIELDS:
        raise BadInput(f"{where}: a job of the Standard Workload Format has {_FIELDS} fields, not {len(words)}")
    try:
        numbers = tuple([round(float(word)) for word in words[:_FIELDS]])
    except (ValueError, OverflowError) as error:
        raise BadInput(f"{where}: a field is not a number ({str(error)[:80]})") from None
    if max(numbers[1], numbers[2], numbers[3], numbers[8]) > bounds.TRACE_SECONDS:
        raise BadInput(f"{where}: a time is over {bounds.TRACE_SECONDS:,} seconds")
    return numbers
