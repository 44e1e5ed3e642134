"""Keeps users' text from forging a log line or driving a terminal."""

_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}


def printable(text: str) -> str:
    """The text on one line, with control characters and bytes that are not UTF-8 spelled out."""
    if text.isprintable():
        return text
    return "".join([letter if letter.isprintable() else _spell(letter) for letter in text])


def _spell(letter: str) -> str:
    code = ord(letter)
    if 0xDC80 <= code <= 0xDCFF:
        return f"\\x{code - 0xDC00:02x}"
    return _ESCAPES.get(letter) or ascii(letter)[1:-1]
