"""Finds the reservations that a vnode cannot hold. The scheduler books none such, but a vnode can shrink."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from typing import NamedTuple

from qyard.model.placement import add_amounts, by_vnode
from qyard.model.reservation import Occurrence
from qyard.model.state import State
from qyard.model.values import Amount
from qyard.model.vnode import Vnode


class Booking(NamedTuple):
    name: str
    sharing: str
    occurrences: list[Occurrence]


class _Edge(NamedTuple):
    """At the same time, ends sort before starts."""

    time: int
    starts: bool
    name: str
    exclusive: bool
    amounts: dict[str, Amount]


def bookings(state: State) -> Iterator[Booking]:
    for one in state.reservations.values():
        if one.confirmed and not one.maintenance:
            yield Booking(one.id, one.ask.place.sharing, one.occurrences)


def find(state: State, among: Iterable[Booking], vnodes: Set[str]) -> dict[str, set[str]]:
    """For each of these vnodes that is overbooked, the names of the bookings that meet there."""
    if not vnodes:
        return {}
    edges: dict[str, list[_Edge]] = defaultdict(list)
    for name, sharing, occurrences in among:
        placement, taken = None, {}
        for one in occurrences:
            if one.placement != placement:
                placement = one.placement
                taken = {vnode: amounts for vnode, amounts in by_vnode(placement).items() if vnode in vnodes}
            for vnode, amounts in taken.items() if one.end > state.now else ():
                use = name, state.vnodes[vnode].sharing_for(sharing) != "shared", amounts
                edges[vnode] += _Edge(max(one.start, int(state.now)), True, *use), _Edge(one.end, False, *use)
    return {vnode: names for vnode, its in edges.items() if (names := set(_meeting(state.vnodes[vnode], its)))}


def _meeting(vnode: Vnode, edges: list[_Edge]) -> Iterator[str]:
    present: dict[str, bool] = {}
    booked: dict[str, Amount] = {}
    for edge in sorted(edges, key=lambda edge: edge[:2]):
        add_amounts(booked, edge.amounts, 1 if edge.starts else -1)
        if not edge.starts:
            present.pop(edge.name, None)
            continue
        present[edge.name] = edge.exclusive
        short = any(booked[name] > vnode.capacity.get(name, 0) for name in edge.amounts)
        if short or (len(present) > 1 and any(present.values())):
            yield from present
