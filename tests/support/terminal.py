"""A command on a real pseudo-terminal, and the person in front of it."""

import os
import re
import select
import subprocess
import termios
import time
from contextlib import suppress


class Terminal:
    def __init__(self, cluster, *words, size=(24, 80), env=None):
        self.master, self.slave = os.openpty()
        self.resize(*size)
        self.modes = termios.tcgetattr(self.slave)
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *map(str, words)],
            env=cluster.env | {"TERM": "vt220"} | (env or {}),
            cwd=cluster.work,
            **dict.fromkeys(("stdin", "stdout", "stderr"), self.slave),
        )
        self.unread = b""

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()
        self.hang_up()

    def hang_up(self):
        for descriptor in filter(None, (self.master, self.slave)):
            os.close(descriptor)
        self.master = self.slave = None

    def resize(self, rows, columns):
        termios.tcsetwinsize(self.master, (rows, columns))

    def type(self, text):
        os.write(self.master, text.encode())

    def _read(self, seconds):
        if select.select([self.master], [], [], seconds)[0]:
            with suppress(OSError):
                self.unread += os.read(self.master, 1 << 16)

    def expect(self, pattern, patience=30):
        """Read up to the pattern, and give its match."""
        deadline = time.monotonic() + patience
        while not (found := re.search(pattern, self.unread.decode("latin-1"))):
            assert time.monotonic() < deadline, f"no {pattern!r} in {self.unread[-2000:]}"
            self._read(0.1)
        self.unread = self.unread[found.end() :]
        return found

    def ask(self, command):
        """What a command prints on one line of the job's shell."""
        self.type(f'echo "<""$({command})>"\n')
        return self.expect(r'<([^"<>\r\n]*)>\r\n')[1]

    def waiting(self):
        return self.expect(r"qsub: waiting for job (\S+) to start\r\n")[1]

    def ready(self):
        job = self.waiting()
        self.expect(rf"qsub: job {job} ready\r\n\r\n")
        return job

    def status(self):
        deadline = time.monotonic() + 30
        while self.process.poll() is None:
            assert time.monotonic() < deadline, f"it goes on after {self.unread[-2000:]}"
            self._read(0.02)
        return self.process.returncode

    @property
    def restored(self):
        return termios.tcgetattr(self.slave) == self.modes
