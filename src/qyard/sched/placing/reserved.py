"""A running reservation's parts of its vnodes, as a cluster of their own for the jobs in it."""

from qyard.model.placement import Placement, by_vnode
from qyard.sched.placing.cluster import SEATS, Cluster, Node
from qyard.sched.placing.timeline import Claims, Vector, Window


class ReservedNode(Node):
    """Its jobs may also ask for resources that the reservation did not book. Those come from the vnode's free ones."""

    __slots__ = ("_booked", "_cluster", "outer", "outside")

    def __init__(self, cluster: Cluster, outer: Node, booked: Vector) -> None:
        capacity = [n or total for n, total in zip(booked, outer.capacity, strict=True)]
        super().__init__(cluster, outer.vnode, (SEATS, *capacity[1:]))
        self._cluster = cluster
        self._booked = booked
        self.outer = outer
        # The vnodes of its host that the reservation has no part of.
        self.outside: list[Node] = []

    def has_idle_neighbours(self, window: Window) -> bool:
        return super().has_idle_neighbours(window) and all(other.room(window)[0] >= SEATS for other in self.outside)

    def available(self, window: Window) -> Vector:
        own = self.room(window)
        if window.idle:
            return own
        vnode, outer = self.vnode, self.outer
        # A job may overstay into the reservation, and a forced reservation may overlap it.
        used = self._cluster.vector(vnode.assigned, SEATS if vnode.exclusive else len(vnode.jobs))
        unused = [total - n for total, n in zip(outer.capacity, used, strict=True)]
        spare = outer.room(window)
        return tuple(
            min(mine, idle) if booked else min(mine, idle, left)
            for mine, idle, left, booked in zip(own, unused, spare, self._booked, strict=True)
        )

    def beyond_booking(self, taken: Vector) -> Vector:
        seats = SEATS - self._booked[0] if taken[0] == SEATS else 0
        return (seats, *[0 if booked else n for n, booked in zip(taken[1:], self._booked[1:], strict=True)])


def reserved_cluster(outer: Cluster, placement: Placement, sharing: str) -> Cluster:
    cluster, placed = Cluster(outer.catalog, outer.options, outer.columns), by_vnode(placement)
    claims = dict(outer.claims_for(placement, sharing))
    for node, booked in claims.items():
        if isinstance(node, Node) and node.vnode.name in placed:
            cluster.nodes[node.vnode.name] = reserved = ReservedNode(cluster, node, booked)
            reserved.outside = [other for other in node.host if other not in claims]
    cluster.arrange()
    return cluster


def with_outer_claims(inner: Claims, everywhere: Claims) -> Claims:
    """A job's claims in a reservation, and on the vnodes themselves for whatever the reservation does not cover."""
    reserved = {node.outer: node for node, _ in inner if isinstance(node, ReservedNode)}
    beyond = [(node, reserved[node].beyond_booking(n) if node in reserved else n) for node, n in everywhere]
    return inner + [(node, taken) for node, taken in beyond if any(taken)]
