"""Gives an object the attributes of its table: read as Python values, and set as text for the server to parse again."""

from collections.abc import Callable, Collection, Iterator
from typing import Any, ClassVar

from qyard.client.ifl import attribute_names
from qyard.hooks.pbs import context, exceptions, quantities, texts
from qyard.hooks.pbs.quantities import Named, duration, pbs_bool, size
from qyard.hooks.pbs.texts import pbs_env, resource_value
from qyard.model.attributes import kinds
from qyard.model.attributes.kinds import Kind
from qyard.model.attributes.table import NOBODY, Attribute, Table
from qyard.model.hook import MOM_EVENTS, Texts
from qyard.model.resources import RESOURCE_NAME, Resource

# PBS's attributes and resources that qyard lacks read as unset, so that a hook may ask about them.
_PBS_ATTRIBUTES = {value for name, value in vars(attribute_names).items() if name.startswith("ATTR_")}
_PBS_RESOURCES = {"aoe", "eoe", "energy", "exec_vnode", "start_time", "mppwidth", "mppnppn", "mppdepth", "ngpus"}

Reader = Callable[[Any], object]
_BY_KIND: dict[str, Reader] = {
    "boolean": pbs_bool,
    "duration": duration,
    "integer": int,
    "number": float,
    "size": size,
    "time": int,
    "variables": pbs_env,
}
READERS: dict[str, Reader] = {
    **texts.TYPE_OF_ATTRIBUTE,
    "job_state": quantities.job_state,
    "server_state": quantities.server_state,
    "queue_type": quantities.queue_type,
    "state": quantities.vnode_state,
    "sharing": quantities.vnode_sharing,
    "ntype": quantities.vnode_ntype,
    "umask": int,
    "schedselect": texts.select,
    "exec_vnode": texts.exec_vnode,
    "resv_nodes": texts.exec_vnode,
}
_TYPE_OF_VALUE = ((bool | pbs_bool, "boolean"), (size, "size"), (int, "long"), (float, "float"), (object, "string"))


def _text(value: object, kind: Kind) -> str:
    if isinstance(value, Named):
        return value.text
    if isinstance(value, float) and kind.name in ("integer", "time", "long", "size"):
        value = int(value)
    if "\0" in (text := str(value)):
        raise ValueError("the value holds a NUL character")
    return text and kind.canonical(text)


class Entity:
    """A job, a queue, a vnode, a reservation or the server. It equals its name."""

    attributes: ClassVar[Table]
    # As a status request names it.
    _kind: ClassVar[str]
    _name_attribute: ClassVar[str] = "name"
    _name: str
    _texts: Texts
    _complete: bool
    _settable: Collection[str]
    _edits: Texts
    _held: dict[str, Any]

    def __init__(self, name: object = "", texts: Texts | None = None, settable: Collection[str] = ()) -> None:
        """Without `texts`, the server is asked when an attribute is first read."""
        own = {"_texts": texts or {}, "_complete": texts is not None, "_settable": settable, "_edits": {}, "_held": {}}
        vars(self).update(own, _name=str(name))
        vars(self)[self._name_attribute] = str(name)

    def _all_texts(self) -> Texts:
        if not self._complete:
            found = dict(context.run.status(self._kind, [self._name], {}, {}))
            vars(self).update(_complete=True, _texts=next(iter(found.values()), {}) | self._texts)
        return self._texts

    def _attribute(self, name: str) -> Attribute:
        if attribute := self.attributes.get(name):
            return attribute
        raise exceptions.UnsetAttributeNameError(f"in qyard {self.attributes.owner} has no attribute {name!r}")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in self._held:
            return self._held[name]
        if name not in self.attributes and name in _PBS_ATTRIBUTES:
            return None
        kind = self._attribute(name).kind
        if not isinstance(kind, Kind):
            return self._held.setdefault(name, pbs_resource(self, name))
        text = self._all_texts().get(name, "")
        if name == "Variable_List":
            return self._held.setdefault(name, pbs_env(text))
        return self._read(name, kind, text)

    def _read(self, name: str, kind: Kind, text: str) -> object:
        return (READERS.get(name) or _BY_KIND.get(kind.name, str))(text) if text else None

    def __setattr__(self, name: str, value: object) -> None:
        kind = self._attribute(name).kind
        self._require_settable(name)
        if not isinstance(kind, Kind):
            if value is not None:
                raise exceptions.BadAttributeValueTypeError(f"set {name}[RESOURCE], not {name} itself")
            for resource in getattr(self, name):
                getattr(self, name)[resource] = None
        elif name == "Variable_List":
            self._held[name] = pbs_env(value if isinstance(value, dict) else str(value or ""))
        else:
            try:
                reader = READERS.get(name)
                named = reader(value) if isinstance(reader, type) and isinstance(value, int) else value
                text = "" if value is None else _text(named, kind)
                # A vnode's state is the one value whose canonical text may be empty.
                self._put(name, text or ("free" if name == "state" else ""))
            except ValueError as error:
                raise exceptions.BadAttributeValueTypeError(f"{name}: {error}") from None

    def _require_settable(self, name: str) -> None:
        run = context.run
        if run.decided:
            raise exceptions.BadAttributeValueError("nothing can be set after accept() or reject()")
        if name not in self._settable:
            what = f"{name} of {self._name or 'the new ' + self._kind}"
            raise exceptions.BadAttributeValueError(f"{what} is read-only in a {run.event.name} hook")

    def _put(self, key: str, text: str) -> None:
        self._texts[key] = self._edits[key] = text

    def _all_edits(self) -> Texts:
        if (variables := self._held.get("Variable_List")) is not None:
            text = str(variables)
            if text != (before := self._texts.get("Variable_List", "")) and variables.variables != pbs_env(before):
                if "Variable_List" not in self._settable:
                    raise exceptions.BadAttributeValueError(f"Variable_List of {self._name} is read-only here")
                self._put("Variable_List", text)
        return self._edits

    def __repr__(self) -> str:
        return self._name

    def __eq__(self, other: object) -> bool:
        return self._name == str(other) if isinstance(other, str | type(self)) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._name)


def writable(table: Table) -> set[str]:
    return {name for name, attribute in table.items() if attribute.write != NOBODY}


class pbs_resource:
    """Such as a job's Resource_List. As in PBS, `in` tells whether a resource exists: one that is unset is None."""

    _owner: Entity
    _group: str

    def __init__(self, owner: Entity, group: str) -> None:
        vars(self).update(_owner=owner, _group=group)

    def keys(self) -> list[str]:
        prefix = f"{self._group}."
        return [key[len(prefix) :] for key, text in self._owner._all_texts().items() if text and key.startswith(prefix)]

    def values(self) -> list[object]:
        return [self[name] for name in self]

    def items(self) -> list[tuple[str, object]]:
        return [(name, self[name]) for name in self]

    def get(self, name: str, default: object = None) -> object:
        return default if name not in self or (value := self[name]) is None else value

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __contains__(self, name: str) -> bool:
        return bool(context.catalog.find(name)) or name in self.keys()

    def __repr__(self) -> str:
        return ",".join(f"{name}={value}" for name, value in self.items())

    def _is_open(self) -> bool:
        """Whether it takes resources that nobody has defined."""
        return context.run.event.name in MOM_EVENTS and self._group in ("resources_used", "resources_available")

    def __getitem__(self, name: str) -> Any:
        resource = context.catalog.find(name)
        name = resource.name if resource else name
        if text := self._owner._all_texts().get(f"{self._group}.{name}"):
            return text if text.startswith("[") else resource_value(name, text)
        if resource or name in _PBS_RESOURCES or self._is_open():
            return None
        raise exceptions.UnsetResourceNameError(f"no resource is called {name!r}")

    def __setitem__(self, name: str, value: object) -> None:
        self._owner._require_settable(self._group)
        resource = context.catalog.find(name) or self._invent(name, value)
        try:
            text = "" if value is None else _text(value, kinds.of_resource(resource))
            resource_value(resource.name, text) if text else None
        except ValueError as error:
            raise exceptions.BadResourceValueTypeError(f"{name}: {error}") from None
        self._owner._put(f"{self._group}.{resource.name}", text)

    def _invent(self, name: str, value: object) -> Resource:
        if not (self._is_open() and RESOURCE_NAME.fullmatch(name)):
            raise exceptions.UnsetResourceNameError(f"no resource is called {name!r}")
        kind = next(kind for python, kind in _TYPE_OF_VALUE if isinstance(value, python))
        if value is not None:
            context.run.verdict.types[name] = kind
        return Resource(name, kind)

    def __delitem__(self, name: str) -> None:
        self[name] = None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    __setattr__ = __setitem__
