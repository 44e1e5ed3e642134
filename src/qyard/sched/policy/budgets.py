"""What is counted apart from vnodes: the server's and the queues' resources_available, and the run limits."""

from collections.abc import Iterator, Mapping
from functools import partial

from qyard.model.ask import Ask
from qyard.model.job import Job
from qyard.model.limits import ALL, GENERIC, Entity, Limit
from qyard.model.resources import Catalog, Resource
from qyard.model.settings import Settings
from qyard.model.values import Amount
from qyard.sched.placing.timeline import Timeline, Vector, Window, to_units
from qyard.sched.policy.site import QueueView, Site

_JOBS = Resource("", "long")
_OLDER = {"u": "max_user", "g": "max_group"}

_FEW_QUEUES = 8
Charges = list[tuple["Budget", Vector]]


class Budget(Timeline):
    """One amount that jobs draw on. With an entity it is a limit, and then a resource without a name counts jobs."""

    __slots__ = ("dynamic", "entity", "own", "queue", "resource", "soft")

    def __init__(self, queue: str, resource: Resource, amount: Amount, entity: Entity | None = None) -> None:
        super().__init__(("" if entity else resource.name,), (to_units(resource, amount),), {})
        self.queue = queue
        self.resource = resource
        self.entity = entity
        # The limit names the entity, rather than being the generic one.
        self.own = False
        self.soft = False
        self.dynamic = False

    @property
    def personal(self) -> bool:
        return self.entity is not None and self.entity[0] != "o"

    def allows(self, need: Vector, window: Window) -> bool:
        # Thousands of jobs may draw on it, so going through their ends is worth avoiding.
        if not self.reserved and self.free[0] - sum([taken[0] for _, _, taken in self.promised]) >= need[0]:
            return True
        return super().allows(need, window)


class _Scope:
    """The budgets of the server or of one queue."""

    def __init__(self, catalog: Catalog, queue: str, settings: Settings) -> None:
        self._queue = queue
        offered = [(catalog[name], text) for name, text in settings.group("resources_available").items()]
        self.pools = [Budget(queue, one, one.amount(text)) for one, text in offered if one.numeric and one.used_up]
        self.offers = [(one, text) for one, text in offered if not (one.numeric and one.used_up)]
        self.limits = [(one, soft, limit) for one, soft, limit in _limits(catalog, settings) if limit]
        self._of: dict[Entity, list[Budget]] = {}

    def limits_on(self, entity: Entity) -> list[Budget]:
        if (budgets := self._of.get(entity)) is None:
            budgets = self._of[entity] = []
            for resource, soft, limit in self.limits:
                if binding := limit.on(entity):
                    budgets.append(budget := Budget(self._queue, resource, binding[0], entity))
                    budget.own, budget.soft = binding[1], soft
        return budgets


def _limits(catalog: Catalog, settings: Settings) -> Iterator[tuple[Resource, bool, Limit]]:
    def amount(resource: Resource, text: str) -> Amount:
        return resource.amount(resource.canonical(text))

    if running := settings.text("max_running"):
        yield _JOBS, False, Limit({("o", ALL): int(running)})
    for soft, suffix in ((False, ""), (True, "_soft")):
        yield _JOBS, soft, Limit.read(settings.text(f"max_run{suffix}"))
        for name, text in settings.group(f"max_run_res{suffix}").items():
            yield catalog[name], soft, Limit.read(text, partial(amount, catalog[name]))
        for kind, prefix in _OLDER.items():
            if jobs := settings.text(f"{prefix}_run{suffix}"):
                yield _JOBS, soft, Limit({(kind, GENERIC): int(jobs)})
            for name, text in settings.group(f"{prefix}_res{suffix}").items():
                yield catalog[name], soft, Limit({(kind, GENERIC): amount(catalog[name], text)})


class Budgets:
    def __init__(self, site: Site) -> None:
        self._catalog = catalog = site.state.catalog
        self._server = _Scope(catalog, "", site.server)
        self._queues: dict[QueueView, _Scope] = {}
        self._state, self._sweep_at = site.state, _FEW_QUEUES
        self._lists: dict[tuple[object, ...], list[Budget]] = {}
        self.soft: dict[Budget, None] = {}
        self._dynamic: dict[str, Budget] = {}
        for name in site.policy.dynamic_resources:
            if name in catalog and catalog[name].numeric:
                budget = self._dynamic[name] = Budget("", catalog[name], 0)
                budget.dynamic = True
        self.pools = [pool for pool in self._server.pools if pool.resource.name not in self._dynamic]
        self.pools += self._dynamic.values()

    def _scope(self, queue: QueueView) -> _Scope:
        if (scope := self._queues.get(queue)) is None:
            if len(self._queues) >= self._sweep_at:
                self._sweep()
            scope = self._queues[queue] = _Scope(self._catalog, queue.name, queue.settings)
        return scope

    def _sweep(self) -> None:
        """Each reservation brings a queue, and takes it away again."""
        self._queues = {queue: scope for queue, scope in self._queues.items() if queue.name in self._state.queues}
        self._lists = {key: budgets for key, budgets in self._lists.items() if key[0] in self._queues}
        self._sweep_at = 2 * len(self._queues) + _FEW_QUEUES

    def of(self, queue: QueueView, job: Job) -> list[Budget]:
        """Those that bind a job. Jobs that are bound alike get the same list."""
        scopes = self._scope(queue), self._server
        limited = scopes[0].limits or scopes[1].limits
        key = (queue, job.user, job.group, job.project) if limited else (queue,)
        if (budgets := self._lists.get(key)) is None:
            overall, *personal = job.entities
            budgets = [one for scope in scopes for entity in (*personal, overall) for one in scope.limits_on(entity)]
            self.soft |= dict.fromkeys([budget for budget in budgets if budget.soft])
            budgets += scopes[0].pools + self.pools
            budgets = self._lists[key] = self._lists.setdefault((queue, *budgets), budgets)
        return budgets

    def offers(self, queue: QueueView) -> Iterator[tuple[str, Resource, str]]:
        """The resources_available that are not used up, each with its queue, or "" for the server."""
        yield from ((queue.name, *offer) for offer in self._scope(queue).offers)
        yield from (("", *offer) for offer in self._server.offers if offer[0].name not in self._dynamic)

    def supply(self, amounts: Mapping[str, Amount]) -> bool:
        """A program reports what is free now, so what jobs hold comes on top. Returns whether anything changed."""
        changed = False
        for name, budget in self._dynamic.items():
            gain = to_units(budget.resource, amounts.get(name, 0)) - budget.free[0]
            budget.capacity, budget.free = (budget.capacity[0] + gain,), (budget.free[0] + gain,)
            changed |= gain != 0
        return changed


def charges(budgets: list[Budget], ask: Ask) -> Charges:
    """What a job with this request draws from each."""
    drawn: Charges = []
    for budget in budgets:
        resource = budget.resource
        if amount := ask.totals.get(resource.name, 0) if resource.name else 1:
            drawn.append((budget, (to_units(resource, amount),)))
    return drawn
