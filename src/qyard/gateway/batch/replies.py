"""Replies, each a whole packet."""

from qyard.gateway.batch import dis
from qyard.model.errors import PbsError
from qyard.model.text import printable

NULL, QUEUE, READY, COMMIT, SELECT, STATUS, TEXT, LOCATE = range(1, 9)
DELETE = 11
_CHOICES = [dis.integer(choice) for choice in range(DELETE + 1)]


def reply(choice: int, body: bytes = b"", code: int = 0, *, is_part: bool = False) -> bytes:
    return dis.packet(b"+2+2%b+0%b+%d%b" % (dis.integer(code), _CHOICES[choice], is_part, body))


DONE = reply(NULL)


def text(choice: int, words: str) -> bytes:
    return reply(choice, dis.string(words))


def listing(choice: int, items: list[bytes], *, is_part: bool = False) -> bytes:
    return reply(choice, dis.integer(len(items)) + b"".join(items), is_part=is_part)


def refusal(error: PbsError, *, with_hint: bool = False) -> bytes:
    """Commands print the text as it comes."""
    hint = f"\nhint: {printable(error.hint)}" if with_hint and error.hint else ""
    return reply(TEXT, dis.string(printable(error.message) + hint), error.code)
