"""The small languages of PBS's command lines: ids, dates, lists and quoted words. Bad text raises ValueError."""

import time

QUOTES = ("'", '"')


def is_digits(text: str) -> bool:
    return text.isdigit() and text.isascii()


def is_job_id(text: str) -> bool:
    """NUMBER[[INDICES]][.SERVER][@SERVER]"""
    head, dot, server = text.partition("@")[0].partition(".")
    number, bracket, indices = head.partition("[")
    return (
        is_digits(number)
        and (not bracket or indices.lstrip("0123456789-:,") == "]")
        and (not dot or (server != "" and " " not in server and server.isprintable()))
    )


def is_reservation_id(text: str) -> bool:
    return "[" not in text and is_job_id(text[1:] if text[:1] in ("R", "S", "M") else text)


def parse_date(text: str, *, ahead: bool = True, now: float | None = None) -> int:
    """Epoch seconds from [[[[CC]YY]MM]DD]hhmm[.SS], in local time.

    What is left out is today's, or with `ahead` whatever gives the first such moment from now on.
    """
    digits, dot, seconds = text.partition(".")
    if not is_digits(digits + seconds) or len(digits) not in (4, 6, 8, 10, 12) or len(seconds) != 2 * len(dot):
        raise ValueError(f"{text!r} is not a date: write [[[[CC]YY]MM]DD]hhmm[.SS], such as 1730 or 203501021730")
    *date, hour, minute = [int(digits[at : at + 2]) for at in range(0, len(digits), 2)]
    second = int(seconds or 0)
    if hour > 23 or minute > 59 or second > 59:
        raise ValueError(f"{text!r} has no such time of day")
    now = time.time() if now is None else now
    for year, month, day in _days_meant(date, time.localtime(now)):
        if date and time.localtime(time.mktime((year, month, day, 12, 0, 0, 0, 0, -1)))[:3] != (year, month, day):
            continue
        moment = int(time.mktime((year, month, day, hour, minute, second, 0, 0, -1)))
        if len(date) > 2 or not ahead or moment >= int(now):
            return moment
    raise ValueError(f"{text!r} has no such day")


def _days_meant(date: list[int], today: time.struct_time) -> list[tuple[int, int, int]]:
    year, month, day = today[:3]
    match date:
        case []:
            return [(year, month, day), (year, month, day + 1)]
        case [day]:
            return [(year + later // 12, later % 12 + 1, day) for later in range(month - 1, month + 2)]
        case [month, day]:
            return [(later, month, day) for later in range(year, year + 9)]
        case [year, month, day]:
            return [(year + (1900 if year > 68 else 2000), month, day)]
    return [(100 * date[0] + date[1], date[2], date[3])]


def split_commas(text: str) -> list[str]:
    """Split at the commas that are not in quotes. The quotes stay."""
    if "'" not in text and '"' not in text:
        return text.split(",")
    items, start, quote = [], 0, ""
    for at, letter in enumerate(text):
        if quote:
            quote = "" if letter == quote else quote
        elif letter in QUOTES:
            quote = letter
        elif letter == ",":
            items.append(text[start:at])
            start = at + 1
    if quote:
        raise ValueError(f"a {quote} is never closed")
    return [*items, text[start:]]


def unquote(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] in QUOTES and text.find(text[0], 1) == len(text) - 1 else text


def parse_pairs(text: str, *, lists: bool) -> list[tuple[str, str]]:
    """NAME=VALUE,... With `lists`, an item that has no `=` belongs to the value before it."""
    pairs: list[tuple[str, list[str]]] = []
    for item in split_commas(text):
        name, equals, value = item.partition("=")
        if lists and pairs and not (equals and name.strip().isidentifier()):
            pairs[-1][1].append(item.strip())
        elif equals and name.strip():
            pairs.append((name.strip(), [value.strip()]))
        else:
            raise ValueError(f"{item!r} is not NAME=VALUE")
    return [(name, ",".join([unquote(item) for item in items])) for name, items in pairs]


def split_words(line: str) -> list[str]:
    """Words as a shell finds them, with quotes, backslashes and a closing comment, but nothing expanded."""
    words: list[list[str]] = []
    quote, between = "", True
    letters = iter(line)
    for letter in letters:
        if not quote and letter.isspace():
            between = True
            continue
        if between:
            if letter == "#":
                break
            words.append([])
            between = False
        if letter == quote or (not quote and letter in QUOTES):
            quote = "" if quote else letter
        elif letter == "\\" and quote != "'":
            following = next(letters, "")
            words[-1].append(letter + following if quote and following not in '"\\' else following)
        else:
            words[-1].append(letter)
    if quote:
        raise ValueError(f"a {quote} is never closed")
    return ["".join(word) for word in words]


def parse_variables(text: str) -> dict[str, str | None]:
    """NAME[=VALUE],... as `qsub -v` takes them. A value in quotes may hold commas, and so may one with `\\,`."""
    variables: dict[str, str | None] = {}
    at = 0
    while at < len(text):
        end = at
        while end < len(text) and text[end] not in ",=":
            end += 1
        name, value = text[at:end].strip(), None
        if text[end : end + 1] == "=":
            if not name:
                raise ValueError("a value has no name before its =")
            value, end = _variable_value(text, end + 1)
        if name:
            variables[name] = value
        at = end + 1
    return variables


def _variable_value(text: str, at: int) -> tuple[str, int]:
    """The value that starts here, and where it ends. A quote counts only if the value starts with it."""
    quote = text[at] if text[at : at + 1] in QUOTES else ""
    at += len(quote)
    letters = []
    while at < len(text) and (quote or text[at] != ","):
        if text[at] == "\\" and text[at + 1 : at + 2] in ("\\", ",", *QUOTES):
            at += 1
            letters.append(text[at])
        elif text[at] == quote:
            quote = ""
        else:
            letters.append(text[at])
        at += 1
    if quote:
        raise ValueError(f"a {quote} is never closed")
    return "".join(letters), at
