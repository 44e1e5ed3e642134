"""The server's, the scheduler's and the queues' settings, in the form in which the scheduler uses them."""

from dataclasses import dataclass

from qyard.model.job import Job
from qyard.model.settings import Settings
from qyard.model.state import State
from qyard.sched.config import Options, Policy

_USED = (
    *("max_run", "max_user_", "max_group_", "resources_available.", "backfill_depth", "node_group_", "Priority"),
    *("job_sort_formula", "eligible_time_enable", "restrict_res_", "preempt_", "only_explicit_psets", "do_not_span_"),
    *("queue_type", "scheduler_iteration"),
)


def _used(settings: Settings) -> dict[str, str]:
    return {name: text for name, text in settings.all.items() if name.startswith(_USED)}


@dataclass(slots=True, eq=False)
class QueueView:
    name: str
    settings: Settings
    priority: int
    routes: bool
    reservation: str
    started: bool
    group_keys: tuple[str, ...]
    # How many of its jobs may be top jobs, and the queue whose count they add to: "" for the server's.
    depth: int
    depth_of: str


class Site:
    """It never changes, except that queues start and stop. Other changes call for a new one."""

    def __init__(self, state: State, policy: Policy) -> None:
        self.state = state
        self.policy = policy
        self.options: Options = policy.options_at(int(state.now))
        self.server, self.sched = state.server, state.sched
        self._catalog = dict(state.catalog)
        self._queues: dict[str, QueueView] = {}
        depth = self.server.number("backfill_depth")
        self.depth = (1 if depth is None else depth) if self.options.backfill else 0
        self.group_keys = tuple(self.server.words("node_group_key")) if self.server.flag("node_group_enable") else ()

    def queue(self, name: str) -> QueueView:
        if (view := self._queues.get(name)) is None:
            queue = self.state.queues[name]
            settings, depth = queue.settings, queue.settings.number("backfill_depth")
            keys = tuple(settings.words("node_group_key")) if self.server.flag("node_group_enable") else ()
            view = self._queues[name] = QueueView(
                name,
                settings,
                queue.priority,
                queue.routes,
                queue.reservation,
                settings.flag("started"),
                () if queue.reservation else keys or self.group_keys,
                self.depth if depth is None or not self.options.backfill else depth,
                "" if depth is None else name,
            )
        return view

    def is_outdated(self) -> bool:
        state = self.state
        if (_used(state.server), _used(state.sched)) != (_used(self.server), _used(self.sched)):
            return True
        for name, view in self._queues.items():
            queue = state.queues.get(name)
            if queue and queue.settings is not view.settings and _used(queue.settings) != _used(view.settings):
                return True
        return state.catalog != self._catalog or self.policy.options_at(int(state.now)) != self.options

    def follow_queues(self) -> bool:
        """Returns whether any queue has started or stopped."""
        changed = False
        for name, view in list(self._queues.items()):
            if (queue := self.state.queues.get(name)) is None:
                del self._queues[name]
            elif queue.settings is not view.settings:
                changed |= view.started != queue.settings.flag("started")
                view.settings, view.started = queue.settings, queue.settings.flag("started")
        return changed

    def entity_of(self, job: Job) -> str:
        """Whom the job's usage is charged to."""
        match self.options.fairshare_entity:
            case "euser":
                return job.user
            case "egroup":
                return job.group
            case "queue":
                return job.queue
            case "Account_Name":
                return job.attrs.get("Account_Name", "(none)")
        return f"{job.group}:{job.user}"
