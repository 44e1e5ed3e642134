"""Turns a job's chunks into the parameters of a RESERVE."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement

from qyard.model.messages import ChunkOnHost, Launch
from qyard.mom.alps.inventory import ComputeNode, Machine

_MB = 1 << 20


class _Shape(NamedTuple):
    """What a chunk needs, for each of its ranks where that applies."""

    architecture: str
    depth: int
    ranks: int
    size_mb: int
    accelerator: tuple[tuple[str, str], ...]


def reserve_parameters(launch: Launch, machine: Machine) -> Element | None:
    """None if the job has no compute node. Raises ValueError."""
    chunks: Counter[tuple[int, _Shape]] = Counter()
    for chunk, asked in zip(launch.chunks, _asked(launch), strict=False):
        node = next((machine.nodes[vnode] for vnode in chunk.vnodes if vnode in machine.nodes), None)
        if node and (shape := _shape(chunk, node, asked)):
            chunks[node.id, shape] += 1
    groups: dict[_Shape, list[int]] = {}
    for (node_id, shape), count in chunks.items():
        groups.setdefault(shape._replace(ranks=shape.ranks * count), []).append(node_id)
    if not groups:
        return None
    array = Element("ReserveParamArray", user_name=launch.user, batch_id=launch.job)
    array.extend([_parameter(shape, node_ids, launch.resources) for shape, node_ids in groups.items()])
    return array


def _asked(launch: Launch) -> Iterator[dict[str, str]]:
    """Each chunk's own words, for what is not consumed and so is not among its amounts."""
    for part in launch.attrs.get("schedselect", launch.resources.get("select", "")).split("+"):
        words = part.split(":")
        asked = dict(word.split("=", 1) for word in words if "=" in word)
        yield from [asked] * (int(words[0]) if words[0].isdecimal() else 1)
    while True:
        yield {}


def _shape(chunk: ChunkOnHost, node: ComputeNode, asked: dict[str, str]) -> _Shape | None:
    total: Counter[str] = Counter()
    for amounts in chunk.vnodes.values():
        total.update({name: int(amount) for name, amount in amounts.items()})
    if not total["ncpus"]:
        return None
    ranks = chunk.mpiprocs or 1
    if total["ncpus"] % ranks:
        raise ValueError(f"ncpus={total['ncpus']} is not a multiple of mpiprocs={ranks}")
    details = {
        "family": asked.get("accelerator_model", ""),
        "memory_mb": str(-(-total["accelerator_memory"] // _MB) or ""),
    }
    wanted = total["naccelerators"] or any(details.values()) or asked.get("accelerator", "f")[0] in "tTyY1"
    accelerator = (("type", "GPU"), *((name, text) for name, text in details.items() if text)) if wanted else ()
    return _Shape(node.architecture, total["ncpus"] // ranks, ranks, -(-total["mem"] // (ranks * _MB)), accelerator)


def _parameter(shape: _Shape, node_ids: list[int], resources: dict[str, str]) -> Element:
    sizes = {"width": shape.ranks * len(node_ids), "depth": shape.depth, "nppn": shape.ranks}
    parameter = Element(
        "ReserveParam", {"architecture": shape.architecture} | {name: str(size) for name, size in sizes.items()}
    )
    if {"excl", "exclhost"} & set(resources.get("place", "").split(":")):
        parameter.set("reservation_mode", "EXCLUSIVE")
    for resource, name in (("pstate", "p-state"), ("pgov", "p-governor")):
        if resource in resources:
            parameter.set(name, resources[resource])
    if shape.size_mb:
        SubElement(SubElement(parameter, "MemoryParamArray"), "MemoryParam", type="OS", size_mb=str(shape.size_mb))
    SubElement(SubElement(parameter, "NodeParamArray"), "NodeParam").text = _ranges(node_ids)
    if shape.accelerator:
        SubElement(SubElement(parameter, "AccelParamArray"), "AccelParam", dict(shape.accelerator))
    return parameter


def _ranges(numbers: list[int]) -> str:
    spans: list[list[int]] = []
    for number in numbers:
        if spans and number == spans[-1][1] + 1:
            spans[-1][1] = number
        else:
            spans.append([number, number])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in spans)
