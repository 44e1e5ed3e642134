"""Reads qmgr's directives: COMMAND KIND [NAME,...] [ATTRIBUTE [OPERATION VALUE],...]."""

from qyard.client.protocol import Change
from qyard.client.syntax import QUOTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# An abbreviation stands for the first that it begins.
COMMANDS = ("active", "create", "delete", "set", "unset", "list", "print", "import", "export", "quit", "exit", "help")
KINDS = ("server", "queue", "node", "resource", "sched", "hook", "pbshook")
_KIND_SPELLINGS = {"servers": "server", "queues": "queue", "nodes": "node", "scheduler": "sched", "vnodes": "node"}
_NAMELESS = ("server", "sched")
_OPERATIONS = ("=", "+=", "-=")
_BAD_COMMAND, _BAD_KIND, _BAD_NAME, _BAD_ATTRIBUTE = 1, 2, 3, 4


class Unreadable(Exception):
    def __init__(self, status: int, *lines: str, hint: str = "") -> None:
        self.status = status
        self.lines = lines
        self.hint = hint


class Directive:
    """`words` follow the name in `import` and `export`. `content` is what an `import` in a file brings."""

    def __init__(self, command: str) -> None:
        self.command = command
        self.kind = ""
        self.names: list[str] = []
        self.changes: list[Change] = []
        self.words: list[str] = []
        self.content = b""


def statements(line: str, next_line: "Callable[[], str | None]") -> list[str]:
    """Those on a line, without its comment. A closing backslash brings in the next line."""
    found: list[str] = []
    parts: list[str] = []
    quote = ""
    while True:
        line = line.rstrip()
        continued = line.endswith("\\")
        for letter in line[: -1 if continued else None]:
            if quote or letter in QUOTES:
                quote = "" if letter == quote else quote or letter
            elif letter == "#":
                continued = False
                break
            elif letter == ";":
                found.append("".join(parts))
                parts = []
                continue
            parts.append(letter)
        if not continued or (following := next_line()) is None:
            return [text.strip() for text in (*found, "".join(parts)) if text.strip()]
        line = following


def parse(text: str, is_server: "Callable[[str], bool]") -> Directive:
    reader = _Reader(text)
    word = reader.word()
    if not (command := "help" if word == "?" else _abbreviated(word, COMMANDS)):
        raise Unreadable(_BAD_COMMAND, f"qmgr: Illegal operation: {word}", "Try 'help' if you are having trouble.")
    directive = Directive(command)
    if command in ("quit", "exit", "help"):
        return directive
    directive.kind = _kind(reader.word())
    directive.names = _names(reader, directive, is_server)
    if command in ("import", "export"):
        while not reader.at_end():
            directive.words.append(reader.value())
    elif command in ("delete", "active"):
        reader.expect_end()
    elif not reader.at_end() or command in ("set", "unset"):
        directive.changes = reader.changes(with_values=command in ("create", "set"))
    return directive


def _abbreviated(word: str, choices: tuple[str, ...]) -> str:
    return next((choice for choice in choices if word and choice.startswith(word.lower())), "")


def _kind(word: str) -> str:
    if not word:
        raise Unreadable(_BAD_KIND, "qmgr: No object type given")
    if not (kind := _abbreviated(word, (*KINDS, *_KIND_SPELLINGS))):
        raise Unreadable(_BAD_KIND, f"qmgr: Illegal object type: {word}.", hint=f"the types are {', '.join(KINDS)}")
    return _KIND_SPELLINGS.get(kind, kind)


def _names(reader: "_Reader", directive: Directive, is_server: "Callable[[str], bool]") -> list[str]:
    """The words that come next, unless they are attributes."""
    start = reader.at
    if reader.at_end():
        return []
    names = [reader.name()]
    while reader.take(","):
        names.append(reader.name())
    if not reader.at_end():
        are_attributes = bool(reader.operation())
    elif directive.kind in _NAMELESS and directive.command in ("set", "unset", "list", "print"):
        are_attributes = not all(is_server(name.removeprefix("@")) for name in names)
    else:
        are_attributes = directive.command == "unset"
    if are_attributes:
        reader.at = start
    return [] if are_attributes else names


def quoted(value: str) -> str:
    """The value as a directive must write it."""
    if value and not any(letter in " \t,;#'\"\\" for letter in value):
        return value
    if '"' not in value:
        return f'"{value}"'
    return "'" + value.replace("'", "'\"'\"'") + "'"


class _Reader:
    def __init__(self, text: str) -> None:
        self._text = text
        self.at = 0

    def _error(self, hint: str, status: int = _BAD_ATTRIBUTE) -> Unreadable:
        return Unreadable(status, "qmgr: Syntax error", self._text, " " * self.at + "^", hint=hint)

    def _peek(self, count: int = 1) -> str:
        return self._text[self.at : self.at + count]

    def at_end(self) -> bool:
        while self._peek().isspace():
            self.at += 1
        return not self._peek()

    def expect_end(self) -> None:
        if not self.at_end():
            raise self._error("nothing may follow here. A value with spaces or commas needs quotes")

    def take(self, mark: str) -> bool:
        found = not self.at_end() and self._peek(len(mark)) == mark
        self.at += len(mark) * found
        return found

    def operation(self) -> str:
        return next((operation for operation in _OPERATIONS if self.take(operation)), "")

    def word(self) -> str:
        self.at_end()
        start = self.at
        while self._peek().strip() not in ("", ",", "=") and self._peek(2) not in _OPERATIONS:
            self.at += 1
        return self._text[start : self.at]

    def name(self, status: int = _BAD_NAME) -> str:
        if not (word := self.word()):
            raise self._error("a name is missing", status)
        return word

    def changes(self, *, with_values: bool) -> list[Change]:
        changes: list[Change] = []
        while not changes or self.take(","):
            name = self.name(_BAD_ATTRIBUTE)
            if not with_values:
                changes.append((name, "unset", ""))
            elif operation := self.operation():
                changes.append((name, operation, self.value()))
            else:
                raise self._error(f"{name} needs = and a value. A value with commas needs quotes")
        self.expect_end()
        return changes

    def value(self) -> str:
        """Quoted parts that touch are joined, as in a shell. So are the limits in `[u:a=1],[u:b=2]`."""
        if self.at_end() or self._peek() == ",":
            raise self._error("the value is missing")
        parts = []
        while (letter := self._peek()).strip() and (letter != "," or self._peek(2) == ",["):
            end = self._text.find(letter, self.at + 1) if letter in QUOTES else self.at
            if end < 0:
                raise self._error(f"this {letter} is never closed")
            parts.append(self._text[self.at + 1 : end] if letter in QUOTES else letter)
            self.at = end + 1
        return "".join(parts)
