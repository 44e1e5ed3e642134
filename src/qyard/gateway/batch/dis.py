"""Packets, and the DIS values in them: integers, strings and attribute lists, all in counted ASCII."""

from qyard.client.ifl.structures import attrl
from qyard.model import errors
from qyard.model.errors import PbsError

MAGIC = b"PKTV1\0"
HEADER = 11
DATA, AUTH_DATA, AUTH_ERROR, AUTH_OK = range(4)

# The limits on a request. The first holds until the caller has proven who they are.
STRANGER_PACKET_BYTES = 8 << 10
PACKET_BYTES = 32 << 20
ATTRIBUTES = 50_000
JOB_IDS = 1_000_000
_DIGITS = 20
_PLUS, _MINUS, _ZERO = b"+-0"


def malformed(cause: str) -> PbsError:
    return PbsError(errors.DISPROTO, cause, message="Bad DIS based Request Protocol")


def packet(payload: bytes, kind: int = DATA) -> bytes:
    return b"%b%c%b%b" % (MAGIC, kind, len(payload).to_bytes(4), payload)


def payload_size(header: bytes, most: int) -> int:
    if not header.startswith(MAGIC):
        raise malformed("this is not the protocol of OpenPBS 22.05 or later")
    if not 0 < (size := int.from_bytes(header[7:HEADER])) <= most:
        raise malformed(f"a packet has from 1 to {most} bytes")
    return size


def integer(value: int) -> bytes:
    digits = b"%d" % abs(value)
    encoded = (b"-" if value < 0 else b"+") + digits
    while len(digits) > 1:
        digits = b"%d" % len(digits)
        encoded = digits + encoded
    return encoded


_SMALL = [integer(value) for value in range(1000)]
_ONE_DIGIT = {_SMALL[value]: value for value in range(10)}


def counted(data: bytes) -> bytes:
    return (_SMALL[size] if (size := len(data)) < len(_SMALL) else integer(size)) + data


def string(text: str) -> bytes:
    return counted(text.encode("utf-8", "surrogateescape"))


def attribute(name: str, resource: str, value: str, operation: int = 0) -> bytes:
    """Clients ignore the size that leads the entry, and it is sent as 0."""
    return b"+0%b%b%b%b" % (
        string(name),
        b"+1" + string(resource) if resource else b"+0",
        string(value),
        _SMALL[operation],
    )


class Reader:
    """Reads one packet's values in turn. Whatever the bytes are, it raises only PbsError."""

    def __init__(self, payload: bytes) -> None:
        self._payload = payload
        self._at = 0

    def integer(self) -> int:
        payload, at, count = self._payload, self._at, 1
        if (digit := _ONE_DIGIT.get(payload[at : at + 2])) is not None:
            self._at = at + 2
            return digit
        while at < len(payload):
            sign = payload[at]
            signed = sign in (_PLUS, _MINUS)
            digits = payload[at + signed : (at := at + signed + count)]
            if at > len(payload) or not digits.isdigit():
                break
            if signed:
                self._at = at
                return int(digits) if sign == _PLUS else -int(digits)
            if sign == _ZERO or not count < (count := int(digits)) <= _DIGITS:
                break
        raise malformed(f"there is no number at byte {self._at}")

    def unsigned(self, most: int = 2**64) -> int:
        if not 0 <= (value := self.integer()) <= most:
            raise malformed(f"{value} is not from 0 to {most}")
        return value

    def data(self) -> bytes:
        size = self.integer()
        start = self._at
        if not 0 <= size <= len(self._payload) - start:
            raise malformed("a string runs past the end of its packet")
        self._at = start + size
        return self._payload[start : self._at]

    def string(self) -> str:
        if 0 in (data := self.data()):
            raise malformed("only a script may hold a NUL")
        return data.decode("utf-8", "surrogateescape")

    def strings(self) -> list[str]:
        return [self.string() for _ in range(self.unsigned(JOB_IDS))]

    def optional(self) -> str:
        return self.string() if self.integer() else ""

    def attributes(self) -> attrl | None:
        head = last = attrl()
        for _ in range(self.unsigned(ATTRIBUTES)):
            self.integer()
            last.next = attrl(self.string(), self.optional() or None, self.string(), self.integer())
            last = last.next
        return head.next
