"""The formats that show every attribute: text, delimited lines and JSON."""

import time
from _json import encode_basestring_ascii

from qyard import __version__
from qyard.client.fields import GROUP, NUMBER, OBJECT, TEXT, TIME, VARIABLES, split_field
from qyard.client.options import Arguments, Option, UsageError
from qyard.commands.shared.console import write
from qyard.commands.shared.memo import Memo
from qyard.model.text import printable
from qyard.model.variables import split_variables

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

FORMAT_OPTIONS = [
    Option("-F", "json|dsv", "print JSON, or one line of delimited values for each object", choices=("json", "dsv")),
    Option("-D", "DELIMITER", "the delimiter for dsv, in place of |"),
]


def delimiter_of(arguments: Arguments) -> str:
    if "-D" in arguments and (arguments.get("-F") != "dsv" or not arguments.get("-D")):
        raise UsageError(hint="-D takes a delimiter, and goes with -F dsv")
    return arguments.get("-D", "|")


def date_text(seconds: str) -> str:
    try:
        return time.ctime(int(seconds))
    except (OverflowError, OSError, ValueError):
        return seconds


def write_text(
    pages: "Iterable[list[str]]", title: str, line: "Callable[[str, str], str]", date: "Callable[[str], str]"
) -> None:
    """`title` goes before each object's name. `line` words an attribute, and `date` a time."""

    def attribute(kind: str, name: str, text: str) -> str:
        return line(name, date(text) if kind == TIME else printable(text))

    _write_blocks(pages, lambda name: title + printable(name) + "\n", attribute)


def write_delimited(pages: "Iterable[list[str]]", title: str, delimiter: str, date: "Callable[[str], str]") -> None:
    def attribute(kind: str, name: str, text: str) -> str:
        return f"{delimiter}{name}={escaped(date(text) if kind == TIME else text, delimiter)}"

    _write_blocks(pages, lambda name: title + escaped(name, delimiter), attribute)


def escaped(text: str, delimiter: str) -> str:
    return printable(text.replace("\\", "\\\\")).replace(delimiter, "\\" + delimiter)


def _write_blocks(
    pages: "Iterable[list[str]]", heading: "Callable[[str], str]", attribute: "Callable[[str, str, str], str]"
) -> None:
    """Each object's wording starts with a newline, which belongs at the end of the one before."""
    groups: dict[str, Memo] = {}

    def word(field: str) -> str:
        if (kind := field[0]) == OBJECT:
            return "\n" + heading(field[1:])
        name, _, text = field[1:].partition("=")
        if kind != GROUP:
            return attribute(kind, name, text)
        if name not in groups:
            groups[name] = Memo(lambda member: word(f"{member[0]}{name}.{member[1:]}"))
        return "".join(map(groups[name].__getitem__, text.split("\n")))

    worded = Memo(word).__getitem__
    for page in pages:
        parts = [*map(worded, page), "\n"]
        parts[0] = parts[0][1:]
        write("".join(parts))


def json_string(text: str) -> str:
    """Bytes that are not UTF-8 become U+FFFD, since strict parsers refuse a lone surrogate."""
    if not text.isascii():
        text = text.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
    return encode_basestring_ascii(text)


def _json_number(text: str) -> str:
    whole = text.removeprefix("-")
    if whole.isdigit() and whole.isascii() and (whole[0] != "0" or whole == "0"):
        return text
    try:
        number = float(text)
    except ValueError:
        return json_string(text)
    return repr(number) if number - number == 0 else json_string(text)


class JsonListing:
    """Laid out as PBS's is, and valid whatever the values hold. Times are dates if `dated`, else epoch seconds."""

    def __init__(self, server_name: str, key: str, *, dated: bool) -> None:
        self._server_name = server_name
        self._key = key
        self._dated = dated
        self._members = Memo(self._member)
        self._names = Memo(lambda name: f",\n\t\t\t{json_string(name)}:\t")

    def write(self, pages: "Iterable[list[str]]") -> None:
        worded = Memo(self._field).__getitem__
        head = (
            f'{{\n\t"timestamp":\t{int(time.time())},\n\t"pbs_version":\t"{__version__}",\n'
            f'\t"pbs_server":\t{json_string(self._server_name)}'
        )
        for page in pages:
            parts = list(map(worded, page))
            if head:
                parts[0] = f'{head},\n\t"{self._key}":\t{{{parts[0].partition(",")[2]}'
                head = ""
            # Every attribute brings its comma, which an object's first must lose. No string holds a bare tab.
            write("".join(parts).replace("\t{,", "\t{"))
        write(f"{head}\n}}\n" if head else "\n\t\t}\n\t}\n}\n")

    def _field(self, field: str) -> str:
        if field[0] == OBJECT:
            return f"\n\t\t}},\n\t\t{json_string(field[1:])}:\t{{"
        kind, name, text = split_field(field)
        return self._names[name] + self.value(kind, name, text)

    def _member(self, field: str) -> str:
        kind, name, text = split_field(field)
        return f"\n\t\t\t\t{json_string(name)}:\t{self._plain(kind, text)}"

    def value(self, kind: str, name: str, text: str) -> str:
        if kind == GROUP:
            return _json_object(map(self._members.__getitem__, text.split("\n")))
        if kind == VARIABLES:
            return _json_object(
                [self._members[f"{TEXT}{name}={value}"] for name, value in split_variables(text).items()]
            )
        return self._plain(kind, text)

    def _plain(self, kind: str, text: str) -> str:
        if kind == NUMBER or (kind == TIME and not self._dated):
            return _json_number(text)
        return json_string(date_text(text) if kind == TIME else text)


def _json_object(members: "Iterable[str]") -> str:
    return "{" + ",".join(members) + "\n\t\t\t}"
