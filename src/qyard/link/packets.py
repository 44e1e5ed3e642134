"""What travels through the broker: a header, then a body."""

import struct

from msgspec import Struct

# The kind, the leader's term, the session's id, the packet's number in the session, and its channel.
HEADER = struct.Struct(">BQQQQ")

# Outside any session's numbering.
BEACON, OPEN, ACCEPT, END = range(4)
# Numbered. In place of a channel, a BEAT gives the count of packets that its sender has received.
BEAT, DIAL, ANSWER, DATA, CREDIT, HANG_UP = range(4, 10)

# Either end gives up a session after this many beacons' time without word from the other.
SILENT_ROUNDS = 5
SHORTEST_ROUND = 2.0


class Beacon(Struct):
    """The leader's heartbeat, to all hosts at once. Each answers with a BEAT, or with OPEN if it has no session.

    An ACCEPT carries one too, so that a new session knows how long a silence to expect.
    """

    leader: str
    time: float
    next_in: float


class Dial(Struct):
    """Who wants a channel: a user's command, or the MoM itself if `user` is empty."""

    user: str = ""
    # Root, or the account that runs the MoM.
    privileged: bool = False


def packet(kind: int, term: int, session: int = 0, body: bytes = b"") -> bytes:
    return HEADER.pack(kind, term, session, 0, 0) + body
