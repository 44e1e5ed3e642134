"""The older way to ask for nodes: `nodes=2:ppn=4:gpus=1+big:ppn=2#excl`."""

from qyard.model import bounds, errors, values
from qyard.model.ask import ChunkTexts, join_select
from qyard.model.errors import PbsError
from qyard.model.resources import Catalog


def from_node_spec(catalog: Catalog, spec: str, job_wide: dict[str, str]) -> tuple[str, str]:
    """The select and the place. Job-wide amounts are shared out among the nodes. Raises ValueError or PbsError."""
    nodes, *modes = spec.split("#")
    sharing = [mode for mode in modes if mode in ("excl", "shared")]
    common = [mode for mode in modes if mode not in sharing]
    each = sum(len(name) + len(text) for name, text in job_wide.items()) + len(spec) - len(nodes)
    if (count := nodes.count("+") + 1) > bounds.SELECT_PARTS or count * each > bounds.ATTRIBUTE_BYTES:
        raise ValueError(f"as a select it would pass {bounds.SELECT_PARTS} parts or {bounds.ATTRIBUTE_BYTES} bytes")
    parts = [_part(catalog, [*part.split(":"), *common]) for part in nodes.split("+")]
    total = sum(count for count, _, _ in parts)
    shared = {name: _share(catalog, name, text, total) for name, text in job_wide.items()}
    chunks: list[ChunkTexts] = [
        (count, {"ncpus": "1"} | resources | shared | ({"mpiprocs": ppn} if ppn else {}))
        for count, resources, ppn in parts
    ]
    return join_select(chunks), ":".join(["scatter", *sharing])


def _part(catalog: Catalog, words: list[str]) -> tuple[int, dict[str, str], str]:
    count, resources = 1, {}
    if words[0].isdigit():
        count = values.parse_integer(words.pop(0), 1, bounds.CHUNKS)
    elif "=" not in words[0] and words[0] not in catalog:
        resources["host"] = values.parse_line(words.pop(0))
    for word in words:
        name, equals, text = word.partition("=")
        name = "ngpus" if name == "gpus" else name
        if name not in ("ppn", "cpp") and not catalog.find(name):
            hint = f"no resource is called {name!r}; a node's property must be a boolean resource"
            raise PbsError(errors.UNKRESC, hint, message=f"{errors.TEXTS[errors.UNKRESC]}: {name}")
        resources[name] = text if equals else "True"
    ppn = resources.pop("ppn", "")
    each = resources.pop("cpp", "") or resources.pop("ncpus", "1")
    ncpus = values.parse_integer(ppn or "1", 1) * values.parse_integer(each, 0)
    return count, {"ncpus": str(ncpus)} | resources, ppn


def _share(catalog: Catalog, name: str, text: str, nodes: int) -> str:
    resource = catalog[name]
    if not resource.used_on_vnode:
        return text
    amount = resource.amount(text)
    return resource.text(amount / nodes if resource.type == "float" else -(-amount // nodes))
