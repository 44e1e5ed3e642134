"""Charges running jobs' usage to their fairshare entities, and lets it decay."""

from dataclasses import dataclass

from qyard.model.ask import Ask
from qyard.model.job import ON_NODES, Job, Run
from qyard.model.proposals import Charge
from qyard.sched.policy.formula import Formula, asked
from qyard.sched.policy.site import Site

# How often the usage of running jobs is collected. A job's end is charged at once.
_POLL_SECONDS = 60
# The run time expected of a job that has no walltime.
_GUESS_SECONDS = 3600


@dataclass(slots=True)
class _Tab:
    job: Job
    run: Run
    entity: str
    charged: float


class Usage:
    """What a job used before the scheduler came to be counts as charged already."""

    def __init__(self, site: Site) -> None:
        self._state = site.state
        self._born = int(site.state.now)
        self._tabs: dict[str, _Tab] = {}
        self._owed: dict[str, float] = {}
        self._next_poll = site.state.now + _POLL_SECONDS
        self._site, self._formula = site, Formula(site.options.fairshare_usage_res)

    def follow(self, site: Site) -> None:
        changed = self._tabs and site.options.fairshare_usage_res != self._formula.text
        self._site, self._formula = site, Formula(site.options.fairshare_usage_res)
        for tab in self._tabs.values():
            tab.entity = site.entity_of(tab.job)
            tab.charged = self._used(tab.job, tab.run) if changed else tab.charged

    def note(self, job: Job) -> None:
        tab, run = self._tabs.get(job.id), job.run if job.state in ON_NODES else None
        if tab and tab.run is not run:
            self._collect(self._tabs.pop(job.id))
        if run and job.id not in self._tabs:
            before = self._used(job, run) if run.started < self._born else 0.0
            self._tabs[job.id] = _Tab(job, run, self._site.entity_of(job), before)

    def expected(self, ask: Ask) -> float:
        """What a job is likely to use, for ordering the jobs that start in the same pass."""
        seconds = ask.walltime or _GUESS_SECONDS
        guesses = {"walltime": seconds, "cput": seconds * asked(ask, "ncpus")}
        return self._formula.value([asked(ask, name) or guesses.get(name, 0) for name in self._formula.names])

    def _used(self, job: Job, run: Run) -> float:
        return self._formula.value([self._amount(job, run, name) for name in self._formula.names])

    def _amount(self, job: Job, run: Run, name: str) -> float:
        resource = self._state.catalog.get(name)
        if resource and resource.numeric and name in run.used:
            return resource.amount(run.used[name]) / (1024 if resource.type == "size" else 1)
        if name == "walltime":
            return (run.suspended or job.ended or int(self._state.now)) - run.started - run.paused
        return 0 if name == "cput" else asked(job.ask, name)

    def _collect(self, tab: _Tab) -> None:
        if (more := self._used(tab.job, tab.run) - tab.charged) > 0:
            tab.charged += more
            self._owed[tab.entity] = self._owed.get(tab.entity, 0.0) + more

    def wake_at(self) -> float:
        decay = self._state.fairshare_decayed + self._site.options.fairshare_decay_time
        return min(decay, self._next_poll) if self._tabs else decay

    def settle(self) -> Charge | None:
        state, options = self._state, self._site.options
        if state.now >= self._next_poll:
            self._next_poll = state.now + _POLL_SECONDS
            for tab in self._tabs.values():
                self._collect(tab)
        decayed, usage = state.fairshare_decayed or state.now, {}
        if (periods := (state.now - decayed) // options.fairshare_decay_time) > 0:
            factor = options.fairshare_decay_factor**periods
            usage = {entity: max(1.0, amount * factor) for entity, amount in state.fairshare.items()}
            decayed += periods * options.fairshare_decay_time
        for entity, amount in self._owed.items():
            usage[entity] = usage.get(entity, state.fairshare.get(entity, 1.0)) + amount
        self._owed.clear()
        return Charge(usage, decayed) if usage or decayed != state.fairshare_decayed else None
