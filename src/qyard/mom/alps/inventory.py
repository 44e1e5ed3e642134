"""Turns ALPS's inventory into vnodes."""

from typing import NamedTuple
from xml.etree.ElementTree import Element

from qyard.mom.alps.basil import Unreadable, number
from qyard.mom.definitions import Vnodes


class ComputeNode(NamedTuple):
    id: int
    architecture: str


class Machine(NamedTuple):
    name: str
    vnodes: Vnodes
    # By vnode.
    nodes: dict[str, ComputeNode]
    labels: set[str]


def read_machine(answer: Element, per_numa_node: bool) -> Machine:
    if (inventory := answer.find("Inventory")) is None:
        raise Unreadable("the answer has no Inventory")
    machine = Machine(inventory.get("mpp_host", "default"), {}, {}, set())
    for order, node in enumerate(inventory.iterfind("NodeArray/Node"), 1):
        if (node.get("role", "").upper(), node.get("state", "").upper()) == ("BATCH", "UP"):
            _add_node(machine, node, order, per_numa_node)
    return machine


def _add_node(machine: Machine, node: Element, order: int, per_numa_node: bool) -> None:
    compute = ComputeNode(number(node, "node_id"), node.get("architecture", "XT"))
    host = f"{machine.name}_{compute.id}"
    segments = list(node.iter("Segment")) or [node]
    labels = {f"PBScraylabel_{label.get('name')}": "true" for label in segments[0].iter("Label")}
    machine.labels.update(labels)
    common = {"vntype": "cray_compute", "arch": compute.architecture, "host": host, "PBScrayhost": machine.name}
    common |= {"PBScraynid": str(compute.id), "PBScrayorder": str(order)} | labels
    if per_numa_node:
        parts = {f"{host}_{at}": _capacity(segment) | {"PBScrayseg": str(at)} for at, segment in enumerate(segments)}
    else:
        parts = {host: _capacity(node)}
    next(iter(parts.values())).update(_accelerators(node))
    for name, resources in parts.items():
        available = {f"resources_available.{resource}": value for resource, value in (common | resources).items()}
        machine.vnodes[name] = {"sharing": "force_exclhost"} | available
        machine.nodes[name] = compute


def _capacity(part: Element) -> dict[str, str]:
    cpus = len(list(part.iter("ComputeUnit"))) or len(list(part.iter("Processor")))
    kb = sum(number(memory, "page_size_kb") * number(memory, "page_count") for memory in part.iter("Memory"))
    return {"ncpus": str(cpus), "mem": f"{kb}kb"}


def _accelerators(node: Element) -> dict[str, str]:
    if not (fitted := list(node.iter("Accelerator"))):
        return {}
    up = [accelerator for accelerator in fitted if accelerator.get("state", "").upper() == "UP"]
    resources = {"naccelerators": str(len(up)), "accelerator": str(bool(up))}
    if up:
        resources["accelerator_memory"] = f"{number(fitted[0], 'memory_mb', 0)}mb"
        if family := fitted[0].get("family"):
            resources["accelerator_model"] = family
    return resources
