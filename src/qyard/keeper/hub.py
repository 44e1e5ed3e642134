"""The keeper's loop. It waits for nothing but its own journal."""

import gc
import os
import resource
import select
import signal
import socket
import time
import traceback
from collections import deque

from qyard.keeper import wire
from qyard.keeper.control import cgroups, processes, room
from qyard.keeper.journal import Journal
from qyard.keeper.plan import outcome_of
from qyard.keeper.shepherd import serve
from qyard.keeper.wire import Channel, line

_IDLE_SECONDS = 5.0
# A burst of short jobs is over sooner if it shares a few shepherds than if each forks its own. So while this many
# runs for each CPU are younger than this, a launch waits for one of them to end or to grow older.
_YOUNG_PER_CPU = 4
_YOUNG_SECONDS = 0.02


class _Shepherd(Channel):
    """The keeper's end of the connection to a shepherd."""

    def __init__(self, connection: socket.socket, identity: processes.Identity) -> None:
        super().__init__(connection)
        self.identity = identity
        self.run = b""
        self.mourning = False
        self.retiring = False
        self.examining = False
        self.since = 0.0


class Hub:
    def __init__(self, mom: socket.socket) -> None:
        self._open_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (self._open_files[1],) * 2)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        self._layout = cgroups.find_layout()
        self._journal = Journal()
        self._poll = select.epoll()
        self._channels: dict[int, Channel] = {}
        self._unflushed: set[Channel] = set()
        self._blocked: set[Channel] = set()
        self._mom: Channel | None = None
        self._busy: dict[bytes, _Shepherd] = {}
        self._idle: deque[_Shepherd] = deque()
        self._young: dict[_Shepherd, float] = {}
        self._most_young = _YOUNG_PER_CPU * len(os.sched_getaffinity(0))
        # Runs that have no shepherd yet, with the lines for it: first launch or mourn, then any orders.
        self._waiting: dict[bytes, list[bytes]] = {}
        self._listener = self._listen()
        cgroups.sweep(self._layout)
        for run, lines in self._journal.runs.items():
            if b"ended" not in lines:
                self._mourn(run)
        self._greet(mom)
        gc.freeze()

    def _listen(self) -> socket.socket:
        listener = socket.socket(socket.AF_UNIX)
        if os.path.lexists(wire.SOCKET):
            os.unlink(wire.SOCKET)
        listener.bind(wire.SOCKET)
        listener.listen()
        self._poll.register(listener, select.EPOLLIN)
        return listener

    def serve(self) -> None:
        while True:
            self._dispatch()
            self._retire_idle()
            self._flush()
            if not self._channels and not self._waiting:
                break
            for descriptor, _ in self._poll.poll(self._patience()):
                if channel := self._channels.get(descriptor):
                    self._read(channel)
                elif descriptor == self._listener.fileno():
                    self._greet(self._listener.accept()[0])
        self._listener.close()
        self._journal.commit(durably=True)
        cgroups.sweep(self._layout)
        for name in os.listdir():
            if name.startswith(cgroups.PREFIX):  # left by a shepherd that was killed or cut off
                os.unlink(name)

    def _patience(self) -> float:
        if self._waiting:
            return _YOUNG_SECONDS / 4
        return 1.0 if self._idle or self._journal.sync_at is not None else -1

    def _watch(self, channel: Channel) -> None:
        channel.socket.setblocking(False)
        self._channels[channel.socket.fileno()] = channel
        self._poll.register(channel.socket, select.EPOLLIN)

    def _close(self, channel: Channel) -> None:
        del self._channels[channel.socket.fileno()]
        self._poll.unregister(channel.socket)
        self._unflushed.discard(channel)
        self._blocked.discard(channel)
        channel.socket.close()

    def _send(self, channel: Channel | None, text: bytes) -> None:
        if channel:
            channel.send(text)
            self._unflushed.add(channel)

    def _flush(self) -> None:
        for channel in self._unflushed | self._blocked:
            if not channel.flush():
                self._blocked.add(channel)
                self._poll.modify(channel.socket, select.EPOLLIN | select.EPOLLOUT)
            elif channel in self._blocked:
                self._blocked.remove(channel)
                self._poll.modify(channel.socket, select.EPOLLIN)
        self._unflushed.clear()

    def _greet(self, connection: socket.socket) -> None:
        while self._mom:  # Hear the last words of the MoM before, which is dead since this one holds its lock.
            if not self._read(self._mom) and self._mom:
                self._close(self._mom)
                self._mom = None
        self._mom = Channel(connection)
        self._watch(self._mom)
        about = {"version": wire.VERSION, "containment": self._layout.description, "pins": bool(self._layout.version)}
        self._send(self._mom, line(b"hello", b"-", about))
        for lines in self._journal.runs.values():
            for text in lines.values():
                self._send(self._mom, text)
        self._send(self._mom, line(b"ready", b"-"))

    def _read(self, channel: Channel) -> bool:
        """Whether there were any lines."""
        if (lines := channel.receive()) is None:
            self._close(channel)
            if isinstance(channel, _Shepherd):
                self._bury(channel)
            else:
                self._mom = None
            return False
        for text in lines:
            verb, run, body = text.split(b" ", 2)
            if isinstance(channel, _Shepherd):
                self._hear_shepherd(channel, verb, run, text)
            else:
                self._hear_mom(verb, run, body, text)
        return bool(lines)

    def _hear_mom(self, verb: bytes, run: bytes, body: bytes, text: bytes) -> None:
        if verb == b"launch":
            if run not in self._journal.runs:
                self._journal.add(b"plan", run, b"plan %s %s" % (run, body[: body.index(b"\t")]))
                self._waiting[run] = [text]
        elif verb in (b"memo", b"forget"):
            self._journal.add(verb, run, text)
        elif verb == b"examine":
            self._examine(text)
        elif run in self._waiting:
            self._waiting[run].append(text)
        else:
            self._send(self._busy.get(run), text)

    def _examine(self, text: bytes) -> None:
        if not (trouble := self._journal.trouble):
            try:
                shepherd = self._fork()
            except OSError as error:
                trouble = room.no_process(error)
            else:
                shepherd.examining = True
                self._send(shepherd, text)
                return
        self._send(self._mom, line(b"fitness", b"-", trouble))

    def _hear_shepherd(self, shepherd: _Shepherd, verb: bytes, run: bytes, text: bytes) -> None:
        if verb == b"idle":
            shepherd.since = time.monotonic()
            self._idle.append(shepherd)
            return
        if verb == b"spent":
            self._retire(shepherd)
            return
        if verb == b"ended":
            self._release(shepherd)
        if verb == b"fitness":
            shepherd.examining = False
            self._retire(shepherd)
        elif verb not in (b"log", b"packet"):
            self._journal.add(verb, run, text)
        self._send(self._mom, text)

    def _release(self, shepherd: _Shepherd) -> None:
        del self._busy[shepherd.run]
        self._young.pop(shepherd, None)
        shepherd.run = b""

    def _bury(self, shepherd: _Shepherd) -> None:
        if shepherd in self._idle:
            self._idle.remove(shepherd)
        if shepherd.examining:
            self._send(self._mom, line(b"fitness", b"-", "the process that checked it was killed"))
        if run := shepherd.run:
            self._release(shepherd)
            if shepherd.mourning:
                self._end(run, line(b"ended", run, outcome_of("lost", "its shepherd was killed")))
            else:
                self._mourn(run)
        elif not shepherd.retiring:
            cgroups.sweep(self._layout)

    def _mourn(self, run: bytes) -> None:
        """Have a shepherd clear up after one that is dead or cut off."""
        self._waiting[run] = [b"mourn %s %s" % (run, b"\t".join(self._journal.runs[run].values()))]

    def _end(self, run: bytes, text: bytes) -> None:
        self._journal.add(b"ended", run, text)
        self._send(self._mom, text)

    def _dispatch(self) -> None:
        """Give waiting runs their shepherds, and commit the journal before any of them hears of it."""
        starts = []
        while self._waiting and (self._idle or self._may_fork()):
            run = next(iter(self._waiting))
            lines = self._waiting.pop(run)
            try:
                starts.append((self._assign(run, mourning=lines[0].startswith(b"mourn")), lines))
            except OSError as error:
                self._refuse(run, lines, room.no_process(error))
        try:
            self._journal.commit(durably=bool(starts))
        except OSError:
            self._send(self._mom, line(b"log", b"-", self._journal.trouble))
            for shepherd, lines in starts:
                if not shepherd.mourning:
                    self._refuse(shepherd.run, lines, self._journal.trouble)
                    self._release(shepherd)
                    self._idle.append(shepherd)
        for shepherd, lines in starts:
            for text in lines if shepherd.run else ():
                self._send(shepherd, text)

    def _refuse(self, run: bytes, lines: list[bytes], note: str) -> None:
        self._end(run, line(b"ended", run, outcome_of("lost" if lines[0].startswith(b"mourn") else "retry", note)))

    def _may_fork(self) -> bool:
        if len(self._young) >= self._most_young:
            oldest = time.monotonic() - _YOUNG_SECONDS
            self._young = {shepherd: since for shepherd, since in self._young.items() if since > oldest}
        return len(self._young) < self._most_young

    def _assign(self, run: bytes, mourning: bool) -> _Shepherd:
        shepherd = self._idle.pop() if self._idle else self._fork()
        shepherd.run, shepherd.mourning = run, mourning
        self._busy[run] = shepherd
        self._young[shepherd] = time.monotonic()
        if not mourning:
            self._journal.add(b"shepherd", run, line(b"shepherd", run, shepherd.identity))
        return shepherd

    def _fork(self) -> _Shepherd:
        name = f"{cgroups.PREFIX}{os.urandom(8).hex()}"
        ours, theirs = socket.socketpair()
        with theirs:
            if not (pid := os.fork()):
                try:
                    processes.close_all_but(theirs.fileno())
                    resource.setrlimit(resource.RLIMIT_NOFILE, self._open_files)
                    serve(Channel(theirs), name, self._layout)
                except BaseException:
                    traceback.print_exc()
                finally:
                    os._exit(0)
        shepherd = _Shepherd(ours, processes.identify(pid, name, self._layout.folders(name)))
        self._watch(shepherd)
        return shepherd

    def _retire_idle(self) -> None:
        while self._idle and (not self._mom or time.monotonic() > self._idle[0].since + _IDLE_SECONDS):
            self._retire(self._idle.popleft())

    def _retire(self, shepherd: _Shepherd) -> None:
        shepherd.retiring = True
        self._send(shepherd, line(b"retire", b"-"))
