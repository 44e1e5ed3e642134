"""The scheduler's own picture of the state: kept up from the news, and drawn afresh when the policy changes."""

import heapq
from collections.abc import Generator, Iterable, Iterator
from itertools import islice
from typing import Any
from weakref import WeakValueDictionary

from qyard.model.ask import Ask
from qyard.model.job import SUSPENDED, Job
from qyard.model.proposals import Start
from qyard.model.state import News
from qyard.model.vnode import Vnode
from qyard.sched.backlog import Backlog, Entry, Kind, Line
from qyard.sched.demand import Demand, Resumption, lengths_of
from qyard.sched.occupancy import Occupancy
from qyard.sched.placing.cluster import Cluster, Node
from qyard.sched.placing.layout import matches
from qyard.sched.placing.shape import Shape
from qyard.sched.placing.shapes import Shapes
from qyard.sched.placing.timeline import FOREVER
from qyard.sched.policy.budgets import Budget, charges
from qyard.sched.policy.levels import Levels
from qyard.sched.policy.opening import Opening
from qyard.sched.policy.order import Order
from qyard.sched.policy.site import QueueView, Site
from qyard.sched.policy.usage import Usage
from qyard.sched.refusal import Cause, Refusal

# How many jobs or vnodes are taken in between two pauses.
BATCH = 64


def waits(job: Job) -> bool:
    return (
        bool(job.run and job.run.wants_resume and not job.run.ending) if job.state == SUSPENDED else job.wants_to_start
    )


def basis_of(job: Job) -> tuple[object, ...]:
    return job.ask, job.attrs, job.queue, job.rank, job.user, job.group, job.state == SUSPENDED and job.run


def draw_cluster(site: Site) -> Generator[None, None, Cluster]:
    cluster = Cluster(site.state.catalog, site.options, _counted(site))
    yield from _lay_out(cluster, list(site.state.vnodes.values()))
    return cluster


def _lay_out(cluster: Cluster, vnodes: list[Vnode]) -> Generator[None, None, list[Vnode]]:
    """Give the cluster those vnodes, keeping the nodes that it has for them. Returns those that are new to it."""
    old, nodes, added = cluster.nodes.copy(), dict[str, Node](), list[Vnode]()
    for count, vnode in enumerate(vnodes, 1):
        if (node := old.get(vnode.name)) and node.vnode is vnode:
            del old[vnode.name]
            if node.has_new_traits():
                node.take_settings(cluster, cluster.capacity_of(vnode))
        else:
            node = Node(cluster, vnode, cluster.capacity_of(vnode))
            added.append(vnode)
        nodes[vnode.name] = node
        if not count % BATCH:
            yield
    for gone in old.values():
        # A job that has ended may yet be released from it, which the index must not hear of.
        gone.changes = {}
    cluster.nodes = nodes
    cluster.arrange()
    cluster.forget()
    yield
    return added


def _counted(site: Site) -> list[str]:
    """The resources that jobs use up on vnodes."""
    offered = set(site.options.resource_unset_infinite).union(*[vnode.capacity for vnode in site.state.vnodes.values()])
    return [one.name for one in site.state.catalog.values() if one.used_on_vnode and one.name in offered]


def _drain(items: list[Any] | dict[Any, Any]) -> Iterator[None]:
    pop = items.pop if isinstance(items, list) else items.popitem
    while items:
        pop()
        if len(items) % (8 * BATCH) == 1:
            yield


class Picture:
    def __init__(self, site: Site, cluster: Cluster, usage: Usage | None, deferred: dict[str, Start]) -> None:
        self.site, self.state = site, site.state
        self.cluster = cluster
        self.deferred = deferred
        self.shapes = self._new_shapes()
        self.occupancy = Occupancy(site, cluster, deferred)
        self.calendar = self.occupancy.calendar
        self.backlog = Backlog()
        self.levels = Levels(site)
        self.order = Order(site)
        self.usage = (usage or Usage(site)) if self.order.uses_usage else None
        if self.usage:
            self.usage.follow(site)
        # Earlier refusals and promises may no longer stand, so all jobs must be weighed again.
        self.unsettled = True
        # The jobs that have joined the backlog and have not been weighed, and those that changed in any way.
        self.fresh: dict[str, Entry] = {}
        self.touched: dict[str, Entry] = {}
        self.counts_eligible_time = site.server.flag("eligible_time_enable")
        self._demands: WeakValueDictionary[tuple[Shape, tuple[int, int]], Demand] = WeakValueDictionary()

    def _new_shapes(self) -> Shapes:
        sched = self.site.sched
        return Shapes(self.cluster, sched.flag("only_explicit_psets"), not sched.flag("do_not_span_psets"))

    def has_moved(self, names: Iterable[str]) -> bool:
        """Whether any of those vnodes has come, gone, or changed in a way that placing depends on."""
        for name in names:
            node, vnode = self.cluster.nodes.get(name), self.state.vnodes.get(name)
            if (node and node.vnode) is not vnode or (node and node.has_new_traits()):
                return True
        return False

    def has_its_columns(self) -> bool:
        return _counted(self.site) == list(self.cluster.columns)

    def lay_out_again(self, news: News) -> Iterator[None]:
        """Follow the vnodes that have moved. No search may be made until this and `follow` have run to their ends."""
        yield from self.occupancy.unbook()
        news.reservations |= self.state.reservations.keys()
        added = yield from _lay_out(self.cluster, list(self.state.vnodes.values()))
        for vnode in added:
            for job in self.state.jobs_of([*vnode.jobs, *vnode.exclusive]):
                self.occupancy.follow_job(job, afresh=True)
        self.shapes.layouts.forget()
        self.shapes, self.unsettled = self._new_shapes(), True
        yield from self.shapes.prepare()
        yield from self._shape_again(news)

    def _shape_again(self, news: News) -> Iterator[None]:
        # Freed one for one, the old demands would hide the new from the collector, which would then meet all at once.
        backlog, layouts, retired = self.backlog, self.shapes.layouts, list[Demand]()
        for line in list(backlog.lines.values()):
            for count, kind in enumerate(list(line.all_kinds.values()), 1):
                made = layouts.made
                if line.suspended:
                    entry = backlog.first(kind)
                    backlog.remove(entry)
                    self.fresh.pop(entry.job.id, None)
                    news.jobs[entry.job.id] = entry.job
                else:
                    retired.append(kind.demand)
                    kind.demand = self._demand(self.shape_of(kind.ask, line.queue), kind.demand.lengths)
                if not count % BATCH or layouts.made != made:
                    yield
            yield
        yield from backlog.renumber()
        yield from _drain(retired)

    def follow(self, news: News) -> Iterator[None]:
        if news.policy:
            self.unsettled |= self.site.follow_queues()
        names = iter(news.vnodes)
        while some := list(islice(names, 16 * BATCH)):
            self._follow_vnodes(some)
            if len(news.vnodes) > len(some):
                yield
        for name in news.reservations:
            yield from self.follow_reservation(name)
        layouts = self.shapes.layouts
        for count, job in enumerate(news.jobs.values(), 1):
            made = layouts.made
            self.follow_job(job)
            if not count % BATCH or layouts.made != made:
                yield
        overruns = self.calendar.overruns
        while overruns and overruns[0][0] <= self.state.now:
            end, job_id = heapq.heappop(overruns)
            if (hold := self.calendar.holds.get(job_id)) and hold.end == end:
                self.occupancy.follow_job(hold.job, afresh=True)

    def dismantle(self) -> Iterator[None]:
        """Free it bit by bit. Its parts refer to each other, so it would otherwise wait for a full collection."""
        backlog, nodes = self.backlog, self.cluster.nodes
        kinds = [part for line in backlog.lines.values() for part in (line.kinds, line.all_kinds)]
        for part in (self.fresh, self.touched, backlog.entries, *kinds):
            yield from _drain(part)
        for count, hold in enumerate(self.calendar.holds.values(), 1):
            hold.claims = []
            if not count % (16 * BATCH):
                yield
        yield from self.occupancy.forget_bookings()
        while nodes:
            nodes.popitem()[1].clear()
            if not len(nodes) % (4 * BATCH):
                yield
        self.cluster.forget()
        self.shapes.layouts.forget()

    def _follow_vnodes(self, names: Iterable[str]) -> None:
        for shapes in [self.shapes, *[inside.shapes for inside in self.occupancy.inside.values()]]:
            nodes = shapes.cluster.nodes
            changed = [node for name in nodes.keys() & names if (node := nodes[name]).usable != node.vnode.usable]
            for node in changed:
                node.usable = node.vnode.usable
                node.changes[node] = True
            if changed:
                shapes.forget_service()
                self.unsettled = True

    def follow_reservation(self, name: str) -> Iterator[None]:
        occupancy = self.occupancy
        was_maintenance = name in occupancy.maintenance
        yield from occupancy.follow_reservation(name)
        yield from self._follow_inside(name)
        if was_maintenance or name in occupancy.maintenance:
            for other in list(occupancy.inside):
                yield from self._follow_inside(other)

    def _follow_inside(self, name: str) -> Iterator[None]:
        if self.occupancy.follow_inside(name) and (queue := self.state.queues.get(name.partition(".")[0])):
            self.unsettled = True
            ids = [one for job_id in queue.jobs for one in (job_id, *self.state.subjobs.get(job_id, ()))]
            for job in self.state.jobs_of(ids):
                self.follow_job(job, afresh=True)
                yield

    def follow_job(self, job: Job, afresh: bool = False) -> None:
        job = self.state.jobs.get(job.id, job)
        self.follow_run(job, afresh)
        entry = self.backlog.entries.get(job.id)
        waiting = waits(job) and job.id in self.state.jobs and job.id not in self.deferred
        if entry and (afresh or not waiting or entry.basis != basis_of(job)):
            self.backlog.remove(entry)
            self.fresh.pop(job.id, None)
            self.unsettled |= entry.aside
            entry = None
        if waiting and not entry and not (queue := self.site.queue(job.queue)).routes:
            entry = self.fresh[job.id] = Entry(job, self.kind_of(job, queue), self.order.enrol(job), basis_of(job))
            self.backlog.add(entry)
        if entry and self.counts_eligible_time:
            self.touched[job.id] = entry

    def follow_run(self, job: Job, afresh: bool = False) -> None:
        self.occupancy.follow_job(job, afresh)
        if self.usage:
            self.usage.note(job)

    def kind_of(self, job: Job, queue: QueueView) -> Kind:
        """The kind in the backlog that the job belongs to, or else a new one that is not in it yet."""
        budgets, suspended = self.occupancy.budgets_of(queue, job), job.state == SUSPENDED
        entity = self.site.entity_of(job) if self.site.options.fair_share else ""
        line_name = queue, id(budgets), entity, suspended
        line = self.backlog.lines.get(line_name)
        if line is None:
            line = Line(line_name, queue, Opening(self.site, queue), budgets, entity, suspended)
        may_be_top = job.attrs.get("topjob_ineligible") != "True" and not queue.reservation
        name = job.id if suspended else (job.ask, may_be_top)
        return line.all_kinds.get(name) or self._new_kind(name, line, job, may_be_top)

    def _new_kind(self, name: object, line: Line, job: Job, may_be_top: bool) -> Kind:
        ask, run = job.ask, job.run
        shape, lengths = self.shape_of(ask, line.queue), lengths_of(ask)
        drawn = [charge for charge in charges(line.budgets, ask) if not charge[0].soft]
        if line.suspended and run:
            used = run.suspended - run.started - run.paused
            left = max(1, ask.walltime - used) if ask.walltime is not None else FOREVER
            on_nodes = [claim for claim in self.occupancy.given_up(job, run) if not isinstance(claim[0], Budget)]
            demand: Demand = Resumption(shape, (left, left), run.placement, on_nodes)
            drawn = [(budget, amount) for budget, amount in drawn if budget.names[0] not in run.kept]
        else:
            demand = self._demand(shape, lengths)
        return Kind(name, line, ask, demand, drawn, self._mismatch(ask, line.queue), may_be_top)

    def _demand(self, shape: Shape, lengths: tuple[int, int]) -> Demand:
        if (demand := self._demands.get((shape, lengths))) is None:
            demand = self._demands[shape, lengths] = Demand(shape, lengths)
        return demand

    def shape_of(self, ask: Ask, queue: QueueView) -> Shape:
        if inside := self.occupancy.inside.get(queue.reservation):
            return inside.shapes.of(ask, (), ())
        return self.shapes.of(ask, self.shapes.pool_of(queue.name), queue.group_keys)

    def _mismatch(self, ask: Ask, queue: QueueView) -> Refusal | None:
        for owner, resource, offered in self.occupancy.budgets.offers(queue):
            if (wanted := ask.get(resource.name)) is None:
                continue
            enough = resource.numeric and resource.amount(offered) >= resource.amount(wanted)
            if not (enough or matches(resource.type, offered, wanted)):
                return Refusal(Cause.POOL, True, resource.name, wanted, total=offered, queue=owner)
        return None
