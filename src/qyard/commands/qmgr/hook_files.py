"""The contents of hooks, as `import`, `export` and `print` carry them."""

import binascii

from qyard.commands.qmgr.language import Directive, Unreadable
from qyard.commands.qmgr.source import Source

CONTENTS = ("application/x-python", "application/x-config")


def parse_transfer(command: str, words: list[str]) -> tuple[str, bool, str]:
    """The content type, whether it is in base64, and the file. `-` is the standard stream."""
    if command == "export" and len(words) == 2:
        words = [*words, "-"]
    if len(words) != 3 or words[0] not in CONTENTS or words[1] not in ("default", "base64"):
        form = f"{command} hook NAME {'|'.join(CONTENTS)} default|base64 FILE|-"
        raise Unreadable(1, "qmgr: Syntax error", hint=f"write: {form}")
    return words[0], words[1] == "base64", words[2]


def content_of(directive: Directive, source: Source) -> bytes:
    """What an `import` brings, which may be the next lines of the input."""
    _, is_base64, path = parse_transfer(directive.command, directive.words)
    if path == "-":
        data = source.content(until_blank_line=is_base64)
    else:
        with open(path, "rb") as file:
            data = file.read()
    return from_base64(data) if is_base64 else data


def to_base64(data: bytes) -> bytes:
    import base64  # It is dear.

    return base64.encodebytes(data)


def from_base64(text: bytes) -> bytes:
    """OpenPBS pads every line, so padding may come anywhere."""
    pieces = b"".join(text.split()).replace(b"=", b" ").split()
    try:
        return b"".join([binascii.a2b_base64(piece + b"=" * (-len(piece) % 4), strict_mode=True) for piece in pieces])
    except binascii.Error as error:
        raise Unreadable(1, "qmgr: the hook's content is not valid base64", hint=str(error)) from None
