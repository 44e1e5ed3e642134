"""An attribute's description, and a table of them that turns what was typed into canonical text."""

import difflib
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from qyard.model import bounds, errors
from qyard.model.attributes import kinds
from qyard.model.attributes.kinds import Kind
from qyard.model.errors import PbsError
from qyard.model.request import ADD, MANAGER, OPERATOR, SET, TAKE, UNSET, USER, Change
from qyard.model.resources import Catalog, Resource

NOBODY = MANAGER + 1
RANK_NAMES = ("a user", "an operator", "a manager")

# Until when a job's attribute can be changed.
AT_SUBMISSION, UNTIL_IT_RUNS, ALWAYS = range(3)


@dataclass(frozen=True, slots=True)
class Attribute:
    name: str
    # A function, for an attribute that has one value for each resource.
    kind: Kind | Callable[[Resource], Kind]
    about: str
    default: str = ""
    write: int = USER
    read: int = USER
    changeable: int = UNTIL_IT_RUNS
    # Hidden from other ordinary users.
    private: bool = False

    @property
    def per_resource(self) -> bool:
        return not isinstance(self.kind, Kind)


class Table(dict[str, Attribute]):
    def __init__(self, owner: str, attributes: Iterable[Attribute]) -> None:
        super().__init__({attribute.name: attribute for attribute in attributes})
        self.owner = owner
        self.defaults = {name: attribute.default for name, attribute in self.items() if attribute.default}
        self._folded = {name.lower(): attribute for name, attribute in self.items()}

    def find(self, name: str) -> Attribute | None:
        return self._folded.get(name.lower())

    def need(self, name: str) -> Attribute:
        if attribute := self.find(name):
            return attribute
        near = difflib.get_close_matches(name[:80], self, n=1, cutoff=0.8)
        hint = f"in qyard {self.owner} has no attribute {name[:80]!r}" + (f"; is it {near[0]}?" if near else "")
        raise PbsError(errors.NOATTR, hint, attribute=name)

    def apply(self, texts: dict[str, str], changes: Iterable[Change], rank: int, catalog: Catalog) -> list[str]:
        """Make the changes to `texts`, which on an error is left half-done. Returns the names that they touched."""
        touched = []
        for typed, operation, text in changes:
            name, _, resource = typed.partition(".")
            attribute = self.need(name)
            if operation not in (SET, UNSET, ADD, TAKE):
                raise PbsError(errors.IVALREQ, f"{operation!r} is not an operation", attribute=typed)
            _require_rank(rank, attribute.write, typed, attribute.name)
            if attribute.per_resource and not resource and operation == UNSET:
                group = [key for key in texts if key.startswith(f"{attribute.name}.")]
                touched += self.apply(texts, [(key, UNSET, "") for key in group], rank, catalog)
                continue
            key, kind = self._resolve(attribute, resource, rank, catalog)
            touched.append(key)
            if new := operation != UNSET and _read(key, kind, texts.get(key, attribute.default), operation, text):
                texts[key] = new
            else:
                texts.pop(key, None)
        return touched

    def _resolve(self, attribute: Attribute, resource_name: str, rank: int, catalog: Catalog) -> tuple[str, Kind]:
        name = attribute.name
        if attribute.per_resource != bool(resource_name):
            hint = f"write {name}.RESOURCE" if attribute.per_resource else f"{name} takes no resource"
            raise PbsError(errors.UNKRESC, hint, attribute=name)
        if isinstance(attribute.kind, Kind):
            return name, attribute.kind
        key = f"{name}.{resource_name}"
        resource = catalog.need(resource_name, f"{errors.TEXTS[errors.UNKRESC]} {key}", key)
        key = f"{name}.{resource.name}"
        if name == "Resource_List" and resource.name in ("nodect", "cpupercent"):
            _require_rank(rank, NOBODY, key, key)
        if "r" in resource.flags or "i" in resource.flags:
            _require_rank(rank, OPERATOR, key, key)
        try:
            return key, attribute.kind(resource)
        except ValueError as error:
            raise bad_value(key, str(error)) from None


def _read(key: str, kind: Kind, old: str, operation: str, text: str) -> str:
    most = bounds.ENVIRONMENT_BYTES if key == "Variable_List" else bounds.ATTRIBUTE_BYTES
    try:
        if len(text) + len(old) * (operation == ADD) > most:
            raise ValueError(f"the value is longer than the limit of {most} bytes")
        return kind.apply(old, operation, text)
    except ValueError as error:
        raise bad_value(key, str(error)) from None


def _require_rank(rank: int, needed: int, typed: str, key: str) -> None:
    if rank < needed:
        hint = f"{key} is read-only" if needed == NOBODY else f"only {RANK_NAMES[needed]} may set {key}"
        raise PbsError(errors.ATTRRO, hint, message=f"{errors.TEXTS[errors.ATTRRO]} {key}", attribute=typed)


def bad_value(key: str, cause: str) -> PbsError:
    message = f"{errors.TEXTS[errors.BADATVAL]} {key}" if "." in key else ""
    return PbsError(errors.BADATVAL, f"{key}: {cause}", message=message, attribute=key)


def read_only(name: str, kind: Kind | Callable[[Resource], Kind], about: str, read: int = USER) -> Attribute:
    return Attribute(name, kind, about, write=NOBODY, read=read)


def numeric_resource(resource: Resource) -> Kind:
    if not resource.numeric:
        raise ValueError(f"{resource.name} is not a number, a size or a duration")
    return kinds.of_resource(resource)
