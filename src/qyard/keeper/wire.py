"""The lines that pass between the MoM, the keeper and its shepherds, and that fill the journal: `VERB RUN JSON`.

To the keeper    launch (a Plan, a tab, a Payload), memo (the MoM's own notes on a run), forget
About the node   examine (folders, the prologue), which a new shepherd answers with fitness (the trouble, if any)
To a shepherd    go, kill, signal, pause, tell, amend, nodes: passed on as they are, or dropped if the run has ended
From a shepherd  held (it waits for go), started, usage, exiting (the script has ended), vacated (so has the
                 epilogue), ended, log; and to the keeper alone, after ended: idle, or spent if it is to be retired
Both ways        packet, of a stream (duplex.py), which is never journalled

A MoM that connects gets hello, then plan, memo and the shepherd's latest line of each kind for every run, then ready.
"""

import json
import socket

# An old keeper serves a new MoM while its jobs run, if both have this number. Raise it when either would mishandle
# what the other sends.
VERSION = 1
LOCK = "keeper.lock"
SOCKET = "keeper.sock"

_encode = json.JSONEncoder(separators=(",", ":")).encode


def line(verb: bytes, run: bytes, body: object = None) -> bytes:
    return b"%s %s %s" % (verb, run, _encode(body).encode())


class Lines:
    """Cuts a stream into lines."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def feed(self, data: bytes) -> list[bytes]:
        self._pieces.append(data)
        if b"\n" not in data:
            return []
        lines = b"".join(self._pieces).split(b"\n")
        self._pieces = [rest] if (rest := lines.pop()) else []
        return lines


class Channel:
    """Lines over a socket. With a socket that does not block, `flush` keeps what the peer has no room for."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self._lines = Lines()
        self._unsent = bytearray()

    def receive(self) -> list[bytes] | None:
        """None once the peer has gone."""
        try:
            data = self.socket.recv(65536)
        except BlockingIOError:
            return []
        except OSError:
            return None
        return self._lines.feed(data) if data else None

    def send(self, text: bytes) -> None:
        self._unsent += text
        self._unsent += b"\n"

    def flush(self) -> bool:
        """Whether nothing is left to send."""
        try:
            while self._unsent:
                del self._unsent[: self.socket.send(self._unsent)]
        except BlockingIOError:
            return False
        except OSError:
            self._unsent.clear()  # `receive` tells of the loss.
        return True
