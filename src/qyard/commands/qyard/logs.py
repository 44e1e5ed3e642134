"""`qyard logs`: show a job's output, or follow it. The files are read with the caller's own rights."""

import os
import queue
import stat
import threading

from qyard.client.connection import Connection, raise_refusal
from qyard.client.fields import columns
from qyard.client.options import Arguments, Command, Option, UsageError
from qyard.client.syntax import is_job_id
from qyard.client.watching import Standing, follow
from qyard.commands.shared.console import write_bytes
from qyard.daemon.sockets import account_name
from qyard.model import errors
from qyard.model.errors import PbsError
from qyard.mom.plans.places import kept_name, stream_name

COMMAND = Command(
    "qyard logs",
    "Copy a job's output to standard output, and its errors to standard error.",
    ["[-f] [-o | -e] ID"],
    [
        Option("-f", "", "wait for the job to start, and follow it until it has ended"),
        Option("-o", "", "only its output"),
        Option("-e", "", "only its errors, to standard output"),
    ],
)
_WANTED = ("job_state", "session_id", "run_count", "euser", "Job_Name", "array")
_WANTED_PLACES = ("Output_Path", "Error_Path", "Join_Path", "Keep_Files", "jobdir", "sandbox")
# A network file system tells nobody of another host's writes, so the files are looked at this often.
_LOOK_SECONDS = 0.1
_INTERRUPTED = 130


class Tail:
    """One stream's file, and how much of it has been shown."""

    def __init__(self, address: str, name: str, descriptor: int) -> None:
        self.address = address
        self._name = name
        self._descriptor = descriptor
        self._file: int | None = None

    @property
    def found(self) -> bool:
        return self._file is not None

    def show_new(self) -> None:
        if self._file is None and not self._open():
            return
        assert self._file is not None
        if os.fstat(self._file).st_size < os.lseek(self._file, 0, os.SEEK_CUR):
            os.lseek(self._file, 0, os.SEEK_SET)
        while data := os.read(self._file, 1 << 20):
            write_bytes(data, self._descriptor)

    def _open(self) -> bool:
        path = self.address if self.address.startswith("/") else self.address.partition(":")[2]
        path = os.path.join(path, self._name) if os.path.isdir(path) else path
        try:
            # Reading a pipe or a device would take what is meant for another.
            if stat.S_ISREG(os.stat(path).st_mode):
                self._file = os.open(path, os.O_RDONLY)
        except (FileNotFoundError, NotADirectoryError):
            pass
        return self.found


def perform(arguments: Arguments) -> int:
    if len(arguments.operands) != 1 or len(arguments.among("oe")) > 1:
        raise UsageError
    if not is_job_id(typed := arguments.operands[0]):
        raise UsageError(f"illegally formed job identifier: {typed}", status=1)
    connection = Connection()
    job = _look_up(connection, connection.local(typed))
    tails: list[Tail] = []
    try:
        if "-f" in arguments and job["job_state"] not in "FX":
            tails = _follow(connection, job, arguments.among("oe"))
        elif job["session_id"] or (job["run_count"] and job["job_state"] != "R"):
            tails = _tails(job, arguments.among("oe"))
            for tail in tails:
                tail.show_new()
    except KeyboardInterrupt:
        return _INTERRUPTED
    if not tails:
        waits = "-f" not in arguments and job["job_state"] not in "FX"
        raise UsageError(f"{job['id']} {'has not started' if waits else 'never ran'}", "-f waits for it" * waits, 1)
    if not any(tail.found for tail in tails):
        hint = "it was removed, or is on a host that shares no files with this one and is delivered at the job's end"
        raise UsageError(f"there is no file {tails[0].address}", hint, status=1)
    return 0


def _look_up(connection: Connection, job_id: str, **options: str) -> dict[str, str]:
    names = (*_WANTED, *_WANTED_PLACES)
    try:
        pages = list(connection.status("job", [job_id], columns(names) | options | {"limit": "2"}, raise_refusal))
    except PbsError as error:
        if error.code != errors.HISTJOBID:
            raise
        return _look_up(connection, job_id, history="1")
    fields = [field for page in pages for field in page]
    job = dict(zip(("id", *names), fields, strict=False))
    if job["array"] or len(fields) > len(job):
        example = job["id"].partition("[")[0] + "[1]"
        raise UsageError("each subjob has output of its own", f"name one, as in '{example}'", status=1)
    return job


def _tails(job: dict[str, str], only: list[str]) -> list[Tail]:
    joined = {"oe": "o", "eo": "e"}.get(job["Join_Path"])
    tails = []
    for descriptor, letter in enumerate(joined or only or "oe", 1):
        address = job["Output_Path" if letter == "o" else "Error_Path"]
        if kept := kept_name(job["id"], job["Job_Name"], job["Keep_Files"], letter):
            address = os.path.join(_home_of(job), kept)
        tails.append(Tail(address, stream_name(job["id"], letter), descriptor))
    return tails[:1] if len({tail.address for tail in tails}) == 1 and not _is_folder(tails[0]) else tails


def _home_of(job: dict[str, str]) -> str:
    """The account that started the cluster keeps its HOME, whatever the list of users says."""
    if job["jobdir"] and job["sandbox"] != "PRIVATE":
        return job["jobdir"]
    return os.path.expanduser("~" if job["euser"] == account_name(os.getuid()) else f"~{job['euser']}")


def _is_folder(tail: Tail) -> bool:
    return os.path.isdir(tail.address.partition(":")[2])


def _follow(connection: Connection, job: dict[str, str], only: list[str]) -> list[Tail]:
    """A thread hears from the server, so that output flows on while the server restarts."""
    news: queue.SimpleQueue[Standing | PbsError] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(Connection(home=connection.home), job["id"], news), daemon=True).start()
    tails: list[Tail] = []
    while True:
        try:
            latest = news.get(timeout=_LOOK_SECONDS if tails else None)
        except queue.Empty:
            latest = None
        if isinstance(latest, PbsError):
            raise latest
        # Until the job's processes run, a file at its path is an earlier job's.
        if latest and not tails and (latest.launched or latest.status):
            tails = _tails(_afresh(connection, job), only)
        for tail in tails:
            tail.show_new()
        if latest and latest.is_over:
            return tails


def _afresh(connection: Connection, job: dict[str, str]) -> dict[str, str]:
    """Its paths may have been altered while it waited."""
    try:
        return _look_up(connection, job["id"])
    except PbsError:  # The server has just gone, or keeps no history.
        return job


def _listen(connection: Connection, job_id: str, news: "queue.SimpleQueue[Standing | PbsError]") -> None:
    try:
        follow(connection, [job_id], news.put)
    except PbsError as error:
        news.put(error)
