"""A stream between a command and a process of a job, as either end keeps it.

Everything in between only passes packets on, and loses them when it restarts. So each end numbers what it sends and
keeps that until the other has consumed it, and both send it again whenever the command opens the stream anew.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

CHUNK = 32 << 10
# An end reads no more from its source while this many packets are not acknowledged.
WINDOW = 8
# The name of an interactive job's own stream.
TERMINAL = "terminal"

# Numbered, from the command.
INPUT, END_OF_INPUT = "in", "eof"
# Numbered, from the job. EXIT gives the status while other processes still hold the output, and END gives it last.
READY, OUTPUT, ERROR, EXIT, END = "ready", "out", "err", "exit", "end"
# The rest are never sent again. CALL asks the command for an OPEN, and REFUSED says why that failed.
OPEN, OPENED, CALL, REFUSED, ACK = "open", "opened", "call", "refused", "ack"
RESIZE, INTERRUPT, HANG_UP = "resize", "interrupt", "hangup"


class Duplex:
    def __init__(self, transmit: "Callable[[str, int, int, bytes], None]") -> None:
        """`transmit` takes a packet's kind, its number or 0, how many of the other's were consumed, and its data."""
        self._transmit = transmit
        self._kept: list[tuple[str, bytes]] = []
        self._sent = self._received = self._consumed = 0

    @property
    def has_room(self) -> bool:
        return len(self._kept) < WINDOW

    @property
    def settled(self) -> bool:
        return not self._kept

    def put(self, kind: str, data: bytes = b"") -> None:
        self._kept.append((kind, data))
        self._sent += 1
        self._transmit(kind, self._sent, self._consumed, data)

    def say(self, kind: str, data: bytes = b"") -> None:
        self._transmit(kind, 0, self._consumed, data)

    def repeat(self) -> None:
        for number, (kind, data) in enumerate(self._kept, self._sent - len(self._kept) + 1):
            self._transmit(kind, number, self._consumed, data)

    def take(self, number: int, seen: int) -> bool:
        """Whether a packet that has arrived is to be acted on: it has no number, or the next."""
        del self._kept[: max(0, seen - self._sent + len(self._kept))]
        if number == self._received + 1:
            self._received = number
            return True
        return not number

    def consume(self) -> None:
        self._consumed += 1
        self.say(ACK)
