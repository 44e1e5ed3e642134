"""A job's standard output and error.

Each is written straight to its destination if the owner can open that here. If not it is spooled, and copied at the
end. What cannot be copied either is kept among the undelivered files.
"""

import os
import stat

from qyard.keeper.control import room
from qyard.keeper.plan import Stream
from qyard.keeper.storage.files import Files, create_for, unlink, write_all


class Streams:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._streams = files.plan["streams"]
        self._descriptors: dict[int, int] = {}
        # By stream, the path of each that is written straight to its destination.
        self._direct: dict[int, str] = {}

    @property
    def output(self) -> int:
        return self._descriptors[0]

    @property
    def error(self) -> int:
        return self._descriptors[len(self._streams) - 1]

    def open_direct(self, keep: bool) -> None:
        """With the owner's ids. `keep` adds to what an earlier run wrote."""
        # Not to block is for a named pipe that nobody reads. Appending lets messages and two streams share a file.
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NOCTTY | os.O_NONBLOCK | (0 if keep else os.O_TRUNC)
        for number, stream in enumerate(self._streams):
            if stream["host"]:
                continue
            path = self._files.here(stream)
            try:
                try:
                    descriptor = os.open(path, flags, 0o666)
                except IsADirectoryError:
                    descriptor = os.open(path := os.path.join(path, stream["name"]), flags, 0o666)
            except OSError:
                continue
            os.set_blocking(descriptor, True)
            self._descriptors[number], self._direct[number] = descriptor, path

    def open_spooled(self) -> None:
        for number, stream in enumerate(self._streams):
            if number not in self._descriptors:
                self._descriptors[number] = create_for(self._files.account, self._spool(stream), os.O_APPEND, 0o666)

    def require_space(self) -> None:
        """A job must not begin if what it writes would be lost."""
        for number in self._descriptors.keys() - self._direct.keys():
            room.require_space(os.path.dirname(self._spool(self._streams[number])))

    def reopen(self) -> None:
        """For a shepherd that takes over from another."""
        with self._files.account.acting():
            self.open_direct(keep=True)
        for number, stream in enumerate(self._streams):
            if os.path.exists(self._spool(stream)) and number in self._direct:
                del self._direct[number]
                os.close(self._descriptors.pop(number))
        self.open_spooled()

    def _spool(self, stream: Stream) -> str:
        plan = self._files.plan
        return f"{plan['pbs_home']}/spool/{plan['cookie'][:8]}.{stream['name']}"

    def tell(self, text: str, output: bool = False, error: bool = True) -> None:
        numbers = {number for number, wanted in ((0, output), (len(self._streams) - 1, error)) if wanted}
        for number in numbers & self._descriptors.keys():
            try:
                with self._files.account.acting():
                    write_all(self._descriptors[number], os.fsencode(text) + b"\n")
            except OSError:
                pass  # The job's own writes fail in the same way.

    def deliver(self, succeeded: bool, wanted: bool) -> list[str]:
        """Close the streams, and say of each that could not be delivered where it is kept."""
        problems = []
        descriptors, self._descriptors = self._descriptors, {}
        for number, descriptor in descriptors.items():
            stream = self._streams[number]
            remove = succeeded and stream["remove"] and stat.S_ISREG(os.fstat(descriptor).st_mode)
            try:
                os.close(descriptor)
            except OSError as error:  # A network file system tells only now that it is full.
                problems.append(f"could not write {self._files.address(stream)}: {error.strerror}")
            if number in self._direct:
                if remove:
                    with self._files.account.acting():
                        unlink(self._direct[number])
            elif remove or not wanted:
                unlink(self._spool(stream))
            else:
                if not os.statvfs(os.path.dirname(self._spool(stream))).f_bavail:
                    problems.append(f"the node's spool was full, so {self._files.address(stream)} may be cut short")
                problems += filter(None, [self._send(stream)])
        return problems

    def _keep(self, stream: Stream) -> str:
        """Give the file its own name. It stays in the spool if that is another file system, or there is no room."""
        plan, spooled = self._files.plan, self._spool(stream)
        for folder in ("undelivered", "spool"):
            kept = f"{plan['pbs_home']}/{folder}/{stream['name']}"
            if os.path.exists(kept):
                kept = f"{kept}.{plan['cookie'][:8]}"
            try:
                os.rename(spooled, kept)
            except OSError:
                continue
            return kept
        return spooled

    def _send(self, stream: Stream) -> str:
        files, kept = self._files, self._keep(stream)
        if problem := files.copy([kept], files.address(stream), remote=bool(stream["host"])):
            return f"output could not be delivered to {files.address(stream)} and is kept as {kept} ({problem})"
        unlink(kept)
        return ""
