"""Turns objects into the fields and columns of a status reply, as docs/protocol.md describes them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Generic, Protocol, TypeVar

from qyard.model import errors
from qyard.model.ask import Ask
from qyard.model.attributes.kinds import Kind, letter_of
from qyard.model.attributes.table import Attribute, Table
from qyard.model.errors import PbsError
from qyard.model.job import Job
from qyard.model.placement import Placement
from qyard.model.request import OPERATOR, Caller
from qyard.model.resources import Catalog
from qyard.model.state import State
from qyard.model.values import Amount

T = TypeVar("T")
_MOST_ASKS = 1024
# An attribute's value, or None or "" if it is unset. For one that has resources, their fields, a line each.
Getter = Callable[[T], str | None]


class Advisor(Protocol):
    """What the scheduler knows and the state does not."""

    def __hash__(self) -> int: ...

    def comment(self, job: Job) -> str: ...

    def estimate(self, job: Job) -> tuple[int, Placement] | None: ...


class Planner(Advisor, Protocol):
    def may_have_estimates(self) -> set[str]: ...


class Resources:
    """Writes groups of resources for callers of one rank, who may not see them all."""

    def __init__(self, catalog: Catalog, rank: int) -> None:
        self._asked: dict[Ask, str] = {}
        self._catalog = catalog
        self._hidden = {name for name, one in catalog.items() if "i" in one.flags and rank < OPERATOR}
        self._prefixes = {name: f"{letter_of(one)}{name}=" for name, one in catalog.items()}

    def shows(self, name: str) -> bool:
        return name not in self._hidden

    def texts(self, texts: Mapping[str, str]) -> str:
        prefixes, hidden = self._prefixes, self._hidden
        return "\n".join([(prefixes.get(n) or f"s{n}=") + texts[n] for n in sorted(texts) if n not in hidden])

    def asked(self, ask: Ask) -> str:
        if (text := self._asked.get(ask)) is None:
            if len(self._asked) >= _MOST_ASKS:
                self._asked.clear()
            text = self._asked[ask] = self.texts(ask.resource_list)
        return text

    def amounts(self, amounts: Mapping[str, Amount]) -> str:
        catalog = self._catalog
        return self.texts({name: catalog[name].text(n) for name, n in amounts.items() if name in catalog})


def resources_for(state: State, caller: Caller) -> Resources:
    resources: Resources | None = state.memo.get(key := ("resources", caller.rank))
    return resources or state.remember(key, Resources(state.catalog, caller.rank))


def member(group: str | None, resource: str) -> str:
    """One resource's text out of a group's fields."""
    for line in group.split("\n") if group else ():
        name, _, text = line[1:].partition("=")
        if name == resource:
            return text
    return ""


class View(Generic[T]):
    """How one kind of object looks to one caller."""

    def __init__(
        self, table: Table, caller: Caller, name: Callable[[T], str], getter: Callable[[Attribute], Getter[T]]
    ):
        self.table = table
        self.name = name
        self.getters = {key: getter(attribute) for key, attribute in table.items() if attribute.read <= caller.rank}
        # Quicker ways to one resource than through its group's fields.
        self.members: dict[str, Callable[[str], Getter[T]]] = {}

    def column(self, typed: str) -> Getter[T]:
        """The getter of an attribute, or of `ATTRIBUTE.RESOURCE`."""
        name, _, resource = typed.partition(".")
        attribute = self.table.need(name)
        get = self.getters.get(attribute.name)
        if get is None:
            return lambda _: None
        if not resource:
            return get
        if not attribute.per_resource:
            raise PbsError(errors.UNKRESC, f"{attribute.name} takes no resource")
        if quick := self.members.get(attribute.name):
            return quick(resource)
        return lambda one: member(get(one), resource)

    def as_columns(self, names: list[str]) -> Callable[[list[T]], str]:
        getters = [self.name, *map(self.column, names)]

        def page(objects: list[T]) -> str:
            fields = [""] * (len(objects) * len(getters))
            for place, get in enumerate(getters):
                fields[place :: len(getters)] = [text or "" for text in map(get, objects)]
            return "\0".join(fields)

        return page

    def as_fields(self, names: Iterable[str] | None) -> Callable[[list[T]], str]:
        plan, name = self._plan(names), self.name

        def page(objects: list[T]) -> str:
            fields = []
            for one in objects:
                fields.append("#" + name(one))
                fields += [prefix + text for prefix, get in plan if (text := get(one))]
            return "\0".join(fields)

        return page

    def _plan(self, names: Iterable[str] | None) -> list[tuple[str, Getter[T]]]:
        wanted: dict[str, set[str]] = {}
        for typed in self.getters if names is None else names:
            name, _, resource = typed.partition(".")
            wanted.setdefault(self.table.need(name).name, set()).add(resource)
        plan = []
        for name, resources in wanted.items():
            if get := self.getters.get(name):
                kind = self.table[name].kind
                letter = kind.letter if isinstance(kind, Kind) else "g"
                plan.append((f"{letter}{name}=", get if "" in resources else _only(get, resources)))
        return plan


def _only(get: Getter[T], resources: set[str]) -> Getter[T]:
    return lambda one: "\n".join([f for f in (get(one) or "").split("\n") if f[1:].partition("=")[0] in resources])
