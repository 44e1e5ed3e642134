"""What a job or reservation asks for: its Resource_List, with `select` and `place` taken apart."""

import re
from collections.abc import Callable, Mapping
from functools import cached_property
from weakref import WeakValueDictionary

from msgspec import Struct

from qyard.model import bounds, values
from qyard.model.resources import BUILT_IN, Catalog
from qyard.model.shared import Shared
from qyard.model.values import Amount

SCHEDSELECT = "schedselect"
ARRANGEMENTS = ("free", "pack", "scatter", "vscatter")
SHARINGS = ("shared", "excl", "exclhost")
_TOKEN = re.compile(r"""((?:[^:+"']|"[^"]*"|'[^']*')*)([:+]|$)""")

ChunkTexts = tuple[int, dict[str, str]]


class Chunk(Struct, frozen=True):
    """`count` equal pieces of a job. Each takes `amounts` from the vnodes of one host, which must fit `matches`.

    A match is canonical text. A numeric one means "at least", and an unset boolean counts as False.
    """

    count: int
    amounts: tuple[tuple[str, Amount], ...]
    matches: tuple[tuple[str, str], ...] = ()
    mpiprocs: int = 1
    ompthreads: int = 1

    @property
    def kind(self) -> "Chunk":
        """One of them, without what does not bear on where it is."""
        return Chunk(1, tuple(sorted(self.amounts)), tuple(sorted(self.matches)))


class Place(Struct, frozen=True):
    arrangement: str = "free"
    sharing: str = ""
    group: str = ""


class Repeated(ValueError):
    def __init__(self, resource: str) -> None:
        super().__init__(f"{resource} is given twice in one chunk")
        self.resource = resource


def split_select(text: str) -> list[ChunkTexts]:
    """The count and the resource texts of each part of a select. Raises ValueError."""
    chunks: list[ChunkTexts] = []
    count, resources, first, position = 1, dict[str, str](), True, 0
    while True:
        if not (token := _TOKEN.match(text, position)):
            raise ValueError("a quote is not closed")
        name, equals, value = (part.strip() for part in token[1].partition("="))
        if first and not equals and name[:1].isdigit():
            count = values.parse_integer(name, 0, bounds.CHUNKS)
        elif not (name and value):
            raise ValueError(f"{token[1]!r} is not of the form resource=value")
        elif name in resources:
            raise Repeated(name)
        else:
            resources[name] = value[1:-1] if value[0] in "\"'" and value[-1] == value[0] else value
        first, position = token[2] != ":", token.end()
        if first:
            chunks.append((count, resources))
            count, resources = 1, {}
        if not token[2]:
            return chunks


def join_select(chunks: list[ChunkTexts]) -> str:
    return "+".join(
        ":".join([str(count), *(f"{name}={_quoted(value)}" for name, value in resources.items())])
        for count, resources in chunks
    )


def _quoted(value: str) -> str:
    if any(letter in value for letter in ":+\"'"):
        return f"'{value}'" if '"' in value else f'"{value}"'
    return value


def parse_place(text: str) -> Place:
    """Raises ValueError."""
    parts: dict[str, str] = {}
    for word in text.split(":"):
        name, equals, group = word.strip().partition("=")
        name = name.lower()
        if name == "group" and group:
            kind, value = "group", group
        elif not equals and name in ARRANGEMENTS + SHARINGS:
            kind, value = "arrangement" if name in ARRANGEMENTS else "sharing", name
        else:
            raise ValueError(f"{word!r} is not one of {', '.join(ARRANGEMENTS + SHARINGS)} or group=RESOURCE")
        if kind in parts:
            raise ValueError(f"{parts[kind]} and {value} exclude each other")
        parts[kind] = value
    return Place(**parts)


class Ask(Shared):
    """The canonical texts of a Resource_List, and `schedselect`: its select with counts and defaults spelled out.

    Equal asks are one object, so they can be told apart by identity and what follows from them is worked out once.
    """

    catalog: Catalog

    @cached_property
    def resource_list(self) -> dict[str, str]:
        return {name: text for name, text in self.items() if name != SCHEDSELECT}

    @cached_property
    def chunks(self) -> tuple[Chunk, ...]:
        return tuple(self._chunk(count, texts) for count, texts in split_select(self[SCHEDSELECT]) if count)

    def _chunk(self, count: int, texts: dict[str, str]) -> Chunk:
        amounts, matches = [], []
        for name, text in texts.items():
            resource = self.catalog[name]
            if resource.used_on_vnode:
                amounts.append((name, resource.amount(text)))
            elif name not in ("mpiprocs", "ompthreads"):
                matches.append((name, text))
        ncpus = int(texts.get("ncpus", 0))
        mpiprocs = int(texts.get("mpiprocs", 1 if ncpus else 0))
        return Chunk(count, tuple(amounts), tuple(matches), mpiprocs, int(texts.get("ompthreads", ncpus)))

    @cached_property
    def place(self) -> Place:
        return parse_place(self["place"])

    @cached_property
    def totals(self) -> dict[str, Amount]:
        """The job-wide amount of each numeric resource. Those of the chunks are summed."""
        known = [(self.catalog[name], text) for name, text in self.resource_list.items() if name in self.catalog]
        return {resource.name: resource.amount(text) for resource, text in known if resource.numeric}

    @cached_property
    def at_server(self) -> dict[str, Amount]:
        """The totals that count against a queue's and the server's resources_available."""
        catalog = self.catalog
        return {
            name: n for name, n in self.totals.items() if catalog[name].used_at_server or catalog[name].used_on_vnode
        }

    @cached_property
    def walltime(self) -> int | None:
        return values.parse_duration(self["walltime"]) if "walltime" in self else None


def per_ask(word: Callable[[Ask], str]) -> Callable[[Ask], str]:
    """Caches a text in the ask that it is made from, so that it goes when the ask does."""
    key = f"{word.__module__}.{word.__name__}"

    def cached(ask: Ask) -> str:
        text: str | None = ask.__dict__.get(key)
        if text is None:
            text = ask.__dict__[key] = word(ask)
        return text

    return cached


class Asks:
    """Makes the asks of one cluster."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._pool: WeakValueDictionary[tuple[tuple[str, str], ...], Ask] = WeakValueDictionary()

    def of(self, texts: Mapping[str, str]) -> Ask:
        """`texts` are canonical, and include `place` and `schedselect`."""
        key = tuple(sorted(texts.items()))
        if (ask := self._pool.get(key)) is None:
            ask = self._pool[key] = Ask([pair for pair in key if self._readable(*pair)])
            ask.catalog = self._catalog
        return ask

    def _readable(self, name: str, text: str) -> bool:
        """A site's resource may have been given another type since a finished job asked for it."""
        if name not in BUILT_IN and (resource := self._catalog.get(name)):
            try:
                resource.canonical(text)
            except ValueError:
                return False
        return True

    def forget(self) -> None:
        """Call this when a resource's definition changes."""
        self._pool.clear()
