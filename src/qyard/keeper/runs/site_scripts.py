"""The site's prologue and epilogue, which run with the keeper's ids and write to the job's streams."""

import codecs
import os
import stat
from collections.abc import Callable

from qyard.keeper.control.command import Command
from qyard.keeper.control.flock import Flock
from qyard.keeper.control.spawn import Program
from qyard.keeper.plan import Failure, Outcome, cause
from qyard.keeper.storage.files import Files
from qyard.keeper.storage.streams import Streams

# The job's umask is its owner's choice, and must not open what these scripts make.
_UMASK = 0o022


def objection(path: str) -> str:
    """Why a script that is there may not be run, if it may not."""
    try:
        about = os.stat(path)
    except OSError:
        return ""
    if about.st_uid not in (0, os.geteuid()) or about.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        flaw = "others than the cluster's owner can change it"
    else:
        flaw = _flaw_in_start(path) if os.access(path, os.X_OK) else "it is not executable"
    return flaw and f"{path} was not run, as {flaw}"


def _flaw_in_start(path: str) -> str:
    """The kernel would say only that there is no such file, or that it has the wrong format."""
    try:
        with open(path, "rb") as file:
            first = file.readline(256)
    except OSError as error:
        return f"it cannot be read: {error.strerror}"
    if first.startswith(b"\x7fELF"):
        return ""
    if first.startswith(codecs.BOM_UTF8):
        return "it begins with a byte-order mark"
    if first.endswith(b"\r\n"):
        return "it has Windows line ends"
    if not (first.startswith(b"#!") and (words := first[2:].replace(b"\0", b" ").split())):
        return "its first line does not name an interpreter after #!"
    return "" if os.access(words[0], os.X_OK) else f"its interpreter, {os.fsdecode(words[0])}, cannot be run"


class Site:
    def __init__(self, files: Files, streams: Streams, flock: Flock) -> None:
        self._files = files
        self._streams = streams
        self._flock = flock
        self._scripts = files.plan["site"]
        self._who = [files.plan["job"], files.account.name, files.plan["group"] or str(files.account.gid)]

    def prologue(self, interrupted: Callable[[], bool]) -> None:
        """Exit status 1 ends the job. Any other failure sends it back to its queue."""
        if path := self._scripts["prologue"]:
            status, problem = self._run(path, self._who, os.path.dirname(path), interrupted)
            if problem:
                raise Failure("failed" if status == 1 else "retry", problem)

    def epilogue(self, outcome: Outcome, status: int) -> None:
        scripts = self._scripts
        if path := scripts["epilogue"]:
            used = ",".join(f"{name}={value}" for name, value in outcome["used"].items())
            facts = [scripts["name"], str(outcome["session"]), scripts["limits"], used, scripts["queue"]]
            words = [*self._who, *facts, scripts["account"] or "null", str(status)]
            # Root may have no access to a home on a network file system.
            directory = self._files.jobdir if os.access(self._files.jobdir, os.X_OK) else "/"
            if problem := self._run(path, words, directory, bool)[1]:
                self._flock.report(b"log", problem)

    def _run(
        self, path: str, words: list[str], directory: str, interrupted: Callable[[], bool]
    ) -> tuple[int | None, str]:
        name = os.path.basename(path)
        environment = self._scripts["environment"] | {"PBS_JOBDIR": self._files.jobdir}
        owners_umask = os.umask(_UMASK)
        try:
            if problem := objection(path):
                return None, problem
            command = Command(path, [path, *words])
            program = Program(command, environment, directory, self._streams.output, self._streams.error, None)
            status = self._flock.complete(program, interrupted, self._scripts["alarm"])
        except OSError as error:
            return None, f"the {name} could not be run: {cause(error)}"
        finally:
            os.umask(owners_umask)
        if status is None:
            return (
                None,
                f"the {name} was stopped before it finished; $prologalarm is {self._scripts['alarm']:g} seconds",
            )
        return status, f"the {name} ended with status {status}" if status else ""
