"""The codec between commands and the server. docs/protocol.md lists the requests.

A frame is two 32-bit big-endian lengths, then that many bytes of text and of data. The text is fields joined by NUL.
Bytes that are not UTF-8 pass through as surrogate escapes, as they do in `sys.argv` and `os.environ`.
"""

HEADER = 8
LIMIT = 128 << 20
# Requests that take the option `once`.
WITH_RECEIPT = (
    *("delete", "hold", "release", "alter", "signal", "message", "move", "order", "rerun", "run", "release_nodes"),
    *("manage", "fairshare", "resv_submit", "resv_alter", "resv_delete"),
)


def encode(fields: list[str], data: bytes = b"") -> bytes:
    text = "\0".join(fields)
    if text.count("\0") != len(fields) - 1:
        raise ValueError("a value may not contain a NUL character")
    return encode_joined(text, data)


def encode_joined(text: str, data: bytes = b"") -> bytes:
    """Like `encode`, for fields that are already joined."""
    body = text.encode("utf-8", "surrogateescape")
    return (len(body) << 32 | len(data)).to_bytes(HEADER) + body + data


def length(header: bytes | bytearray) -> int:
    """The size of the whole frame that starts with these bytes, of which there are at least HEADER."""
    return HEADER + int.from_bytes(header[:4]) + int.from_bytes(header[4:HEADER])


def decode(frame: bytes | bytearray) -> tuple[list[str], bytes]:
    end = HEADER + int.from_bytes(frame[:4])
    return frame[HEADER:end].decode("utf-8", "surrogateescape").split("\0"), bytes(frame[end:])


def join_request(
    verb: str, targets: list[str], options: dict[str, str], changes: list[tuple[str, str, str]]
) -> list[str]:
    fields = [verb, str(len(targets)), str(len(options)), *targets, *options, *options.values()]
    for change in changes:
        fields += change
    return fields


def split_request(fields: list[str]) -> tuple[str, list[str], dict[str, str], list[tuple[str, str, str]]]:
    """The inverse of `join_request`. Raises ValueError if the fields are not a request."""
    verb, targets, options = fields[:3]
    names = 3 + int(targets)
    values = names + int(options)
    changes = values + int(options)
    if not 3 <= names <= values <= changes <= len(fields):
        raise ValueError("the counts do not match the fields")
    return (
        verb,
        fields[3:names],
        dict(zip(fields[names:values], fields[values:changes], strict=True)),
        list(zip(fields[changes::3], fields[changes + 1 :: 3], fields[changes + 2 :: 3], strict=True)),
    )
