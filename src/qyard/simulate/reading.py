"""Opens traces, plain or compressed, and hands each to the reader of its format."""

import gzip
import io
import os
import zlib
from collections.abc import Iterator
from itertools import chain
from operator import attrgetter

from qyard.model import bounds
from qyard.simulate import accounting, swf
from qyard.simulate.workload import BadInput, Workload

_GZIP = b"\x1f\x8b"


def read_workload(paths: list[str]) -> Workload:
    """One SWF file, or any number of accounting files and folders of them. The jobs come in the order of submission."""
    files = list({os.path.realpath(file): file for path in paths for file in _files(path)}.values())
    lines = chain.from_iterable(map(_lines, files))
    workload = Workload(", ".join(os.path.basename(os.path.abspath(path)) for path in paths[:3]))
    workload.name += f" and {len(paths) - 3} more" if len(paths) > 3 else ""
    if first := next(lines, None):
        is_log = accounting.RECORD.match(first[1])
        if not is_log and len(files) > 1:
            raise BadInput(f"{first[0]}: not an accounting record, and only accounting logs may be in several files")
        (accounting.read if is_log else swf.read)(workload, chain([first], lines))
    if not workload.jobs:
        raise BadInput("; ".join([f"{workload.name} has no job that can be replayed", *workload.skipped.notes()]))
    workload.jobs.sort(key=attrgetter("submitted"))
    return workload


def _files(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    return sorted(entry.path for entry in os.scandir(path) if entry.is_file() and not entry.name.startswith("."))


def _lines(path: str) -> Iterator[tuple[str, str]]:
    """Each line that is not blank, after its place as FILE:NUMBER."""
    with open(path, "rb") as raw:
        stream = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP) else raw
        file = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape")
        try:
            for number, line in enumerate(iter(lambda: file.readline(bounds.TRACE_LINE), ""), 1):
                if "\0" in line or len(line) == bounds.TRACE_LINE:
                    raise BadInput(f"{path}:{number}: this is not a line of UTF-8 text, plain or compressed with gzip")
                if line := line.strip():
                    yield f"{path}:{number}", line
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise BadInput(f"{path}: {error}") from None
