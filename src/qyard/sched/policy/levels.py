"""Who may preempt whom, and how: preempt_prio, preempt_order and preempt_targets."""

from collections.abc import Iterable, Sequence

from qyard.model import values
from qyard.model.job import Job
from qyard.model.resources import Catalog
from qyard.sched.policy.budgets import Budget
from qyard.sched.policy.site import QueueView, Site

EXPRESS, NORMAL, FAIRSHARE = "express_queue", "normal_jobs", "fairshare"
QUEUE_SOFT, SERVER_SOFT = "queue_softlimits", "server_softlimits"
_STATUSES = (EXPRESS, NORMAL, FAIRSHARE, QUEUE_SOFT, SERVER_SOFT)

# A job may preempt those of a lower level. The second number orders the express queues.
Level = tuple[int, int]
# Queues, and resources with their values.
Targets = tuple[frozenset[str], frozenset[tuple[str, str]]]


def parse_prio(text: str) -> list[frozenset[str]]:
    entries = [frozenset(name.strip() for name in word.split("+")) for word in values.parse_words(text.strip("\"'"))]
    if unknown := sorted(frozenset().union(*entries).difference(_STATUSES)):
        raise ValueError(f"{unknown[0]!r} is not one of {', '.join(_STATUSES)}")
    return entries


def parse_order(text: str) -> list[tuple[int, str]]:
    """Methods for a job that has more than a percentage of its walltime left, from the highest percentage down."""
    words = text.strip("\"'").split()
    percents = [values.parse_integer(word, 1, 100) for word in words[1::2]]
    if len(words) % 2 == 0 or percents != sorted(set(percents), reverse=True):
        raise ValueError("write methods with falling percentages between them, such as 'SR 80 S 20 D'")
    for methods in words[::2]:
        if not set(methods) <= set("SCRD") or len(set(methods)) < len(methods):
            raise ValueError(f"{methods!r} must be made of S, C, R and D, each at most once")
    return list(zip([*percents, -1], words[::2], strict=True))


def parse_targets(text: str, catalog: Catalog) -> Targets:
    queues, resources = set(), set()
    words = values.parse_words(text)
    for word in words:
        name, equals, value = (part.strip() for part in word.partition("="))
        kind, _, resource_name = name.partition(".")
        if name.lower() == "queue" and value:
            queues.add(value)
        elif kind.lower() == "resource_list" and (resource := catalog.find(resource_name)) and value:
            resources.add((resource.name, resource.canonical(value)))
        elif name.lower() != "none" or equals or len(words) > 1:
            raise ValueError(f"{word!r} is not queue=NAME, Resource_List.RESOURCE=VALUE or, by itself, NONE")
    return frozenset(queues), frozenset(resources)


def is_target(job: Job, targets: Targets) -> bool:
    ask = job.ask
    return job.queue in targets[0] or any(
        ask.get(name) == text or (name in ask.totals and ask.totals[name] == ask.catalog[name].amount(text))
        for name, text in targets[1]
    )


class Levels:
    def __init__(self, site: Site) -> None:
        sched = site.sched
        entries = parse_prio(sched.text("preempt_prio") or f"{EXPRESS}, {NORMAL}")
        self._entries = entries if frozenset({NORMAL}) in entries else [*entries, frozenset({NORMAL})]
        self._listed = frozenset().union(*entries) if site.options.preemptive_sched else frozenset()
        self._express = 150 if (least := sched.number("preempt_queue_prio")) is None else least
        self._order = parse_order(sched.text("preempt_order") or "SCR")
        self.by_share = FAIRSHARE in self._listed and site.options.fair_share
        self.by_soft_limits = bool(self._listed & {QUEUE_SOFT, SERVER_SOFT})
        self.normal: Level = -self._entries.index(frozenset({NORMAL})), 0
        self._lowest = self._lowest_among(set()), self._lowest_among({QUEUE_SOFT, SERVER_SOFT})

    def of(self, queue: QueueView, over: Sequence[Budget] = (), over_share: bool = False) -> Level:
        """The level of a job whose owners are past those soft limits."""
        if not (over or over_share) and queue.priority < self._express:
            return self.normal
        statuses = {QUEUE_SOFT if budget.queue else SERVER_SOFT for budget in over}
        if queue.priority >= self._express:
            statuses.add(EXPRESS)
        if over_share:
            statuses.add(FAIRSHARE)
        if not (statuses := statuses & self._listed):
            return self.normal
        fitting = [at for at, entry in enumerate(self._entries) if entry <= statuses]
        exact = [at for at in fitting if self._entries[at] == statuses]
        if not fitting:
            return self.normal
        at = (exact or fitting)[0]
        return -at, queue.priority if EXPRESS in self._entries[at] else 0

    def lowest(self, soft_limits: Iterable[Budget]) -> Level:
        """No running job is below this."""
        return self._lowest[self.by_soft_limits and any(budget.free[0] < 0 for budget in soft_limits)]

    def _lowest_among(self, statuses: set[str]) -> Level:
        seen = self._listed & {EXPRESS, *statuses, *([FAIRSHARE] if self.by_share else [])}
        return min([self.normal, *[(-at, 0) for at, entry in enumerate(self._entries) if entry <= seen]])

    def method(self, job: Job, elapsed: int) -> str:
        """The first in preempt_order that the job allows, or "". Nothing can be checkpointed."""
        left = 100 * (1 - elapsed / walltime) if (walltime := job.ask.walltime) else 100
        for percent, methods in self._order:
            if left > percent or percent < 0:
                return (methods if job.rerunnable else methods.replace("R", "")).replace("C", "")[:1]
        return ""
