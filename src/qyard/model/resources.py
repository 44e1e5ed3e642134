"""Resource definitions: the built-in ones, and the catalog that adds a site's own."""

import re

from msgspec import Struct

from qyard.model import errors, values
from qyard.model.errors import PbsError
from qyard.model.values import Amount

RESOURCE_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
NUMERIC_TYPES = frozenset({"long", "float", "size", "duration"})


class Resource(Struct, frozen=True):
    """Flags are PBS's.

    h: asked for in a chunk. n, f: used up on each vnode, or on the first. q: used up at the queue and the server.
    r: users may only read it. i: users do not see it. m: a MoM sees it (as it does all the others).
    """

    name: str
    type: str = "string"
    flags: str = ""
    # Defined because a MoM found it, so that a site may still create it.
    found: bool = False

    @property
    def in_chunk(self) -> bool:
        return "h" in self.flags

    @property
    def numeric(self) -> bool:
        return self.type in NUMERIC_TYPES

    @property
    def used_on_vnode(self) -> bool:
        return "n" in self.flags or "f" in self.flags

    @property
    def used_at_server(self) -> bool:
        return "q" in self.flags

    def canonical(self, text: str) -> str:
        """The value as it is stored and shown. Raises ValueError."""
        match self.type:
            case "long":
                # No job may put itself above the daemons that watch it.
                unsigned = self.used_up or self.name == "nice"
                return str(values.parse_integer(text, 0) if unsigned else values.parse_integer(text))
            case "size":
                return values.canonical_size(text)
            case "duration":
                return values.duration_text(values.parse_duration(text))
            case "float":
                if (number := values.parse_float(text)) < 0 and self.used_up:
                    raise ValueError(f"{text} is less than 0")
                return values.float_text(number)
            case "boolean":
                return str(values.parse_boolean(text))
            case "string_array":
                return ",".join(dict.fromkeys(values.parse_words(values.parse_line(text))))
        return values.parse_line(text)

    @property
    def used_up(self) -> bool:
        return self.used_on_vnode or self.used_at_server or (self.in_chunk and self.name in BUILT_IN)

    def amount(self, text: str) -> Amount:
        """The number that a numeric resource's text stands for. Sizes are bytes, rounded up to whole kb as in PBS."""
        match self.type:
            case "long":
                return int(text)
            case "size":
                return -(-values.parse_size(text) // 1024) * 1024
            case "duration":
                return values.parse_duration(text)
        return float(text)

    def text(self, amount: Amount) -> str:
        match self.type:
            case "long":
                return str(int(amount))
            case "size":
                return values.size_text(amount)
            case "duration":
                return values.duration_text(amount)
        return values.float_text(amount)


def _define(type_name: str, flags: str, names: str) -> dict[str, Resource]:
    return {name: Resource(name, type_name, flags) for name in names.split()}


BUILT_IN = {
    **_define("long", "hqn", "ncpus naccelerators"),
    **_define("size", "hqn", "mem vmem hbmem accelerator_memory"),
    **_define("long", "h", "mpiprocs ompthreads PBScrayorder"),
    **_define("string", "h", "host vnode arch accelerator_model PBScrayhost PBScraynid PBScrayseg"),
    **_define("string_array", "h", "vntype"),
    **_define("boolean", "h", "accelerator"),
    **_define("duration", "", "walltime cput pcput min_walltime max_walltime"),
    **_define("duration", "r", "soft_walltime"),
    **_define("size", "", "file pmem pvmem"),
    **_define("long", "", "nice pstate"),
    **_define("long", "qr", "nodect"),
    **_define("long", "r", "cpupercent"),
    **_define("string", "", "select place nodes software site pgov"),
    **_define("string_array", "", "preempt_targets"),
}


class Catalog(dict[str, Resource]):
    """Every resource of a cluster, by name."""

    def __init__(self) -> None:
        super().__init__(BUILT_IN)

    def find(self, name: str) -> Resource | None:
        """Names are matched in any letter case."""
        if found := self.get(name):
            return found
        return next((resource for resource in self.values() if resource.name.lower() == name.lower()), None)

    def need(self, name: str, message: str = "", attribute: str = "") -> Resource:
        if found := self.find(name):
            return found
        hint = f"no resource is called {name!r}; `qmgr -c 'list resource'` shows the site's own"
        raise PbsError(errors.UNKRESC, hint, message=message, attribute=attribute)
