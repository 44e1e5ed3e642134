"""The order of jobs that the scheduler can otherwise not tell apart: by formula, by sort keys, and by submission."""

from typing import Any

from qyard.model.job import Job
from qyard.sched.config import FAIRSHARE_PERC, JOB_PRIORITY
from qyard.sched.policy.formula import Formula, asked
from qyard.sched.policy.shares import Standing
from qyard.sched.policy.site import Site

# The formula's value with its sign turned, then the sort keys, the job's rank and its id. The lowest goes first.
Key = tuple[Any, ...]

_BY_USAGE = ("fairshare_tree_usage", "fairshare_factor")
JOB_TERMS = ("queue_priority", JOB_PRIORITY, "eligible_time", "accrue_type", FAIRSHARE_PERC, *_BY_USAGE)
_ELIGIBLE, _INELIGIBLE = 2, 1

# With `responsive`, a job takes its place in line as if it had come later. This handicap rises with its walltime and
# levels off, so short jobs pass long ones while long ones keep their order, and none is passed for ever.
# Its unit is the longest walltime seen, within bounds, which suits it to sites of minutes and of days alike.
_UNIT_BOUNDS = 3600, 3 * 86400
_LONGEST_HANDICAP = 2.5
# The walltime that gets half of that.
_HALFWAY_WALLTIME = 0.05


class Order:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._formula = Formula(text) if (text := site.server.text("job_sort_formula")) else None
        self._keys = () if self._formula else site.options.job_sort_key
        self._responsive = site.options.responsive
        self._unit = _UNIT_BOUNDS[0]
        names = self._formula.names if self._formula else ()
        threshold = site.sched.text("job_sort_formula_threshold")
        self.threshold = float(threshold) if threshold and self._formula else None
        self.uses_usage = site.options.fair_share or any(name in _BY_USAGE for name in names)
        # Keys that drift are all worked out as of one time, so that they can be compared.
        self.drifts = any(name in ("eligible_time", "accrue_type", *_BY_USAGE) for name in names)
        self.as_of = int(site.state.now)
        self.standing = Standing(site.policy.shares, site.state.fairshare)
        self._terms: dict[tuple[str, str], float] = {}

    def move_on(self) -> None:
        """All keys must be worked out again after this."""
        self.as_of = int(self._site.state.now)
        self._terms.clear()

    def enrol(self, job: Job) -> Key:
        """The key of a job that joins the backlog."""
        if self._responsive:
            self._unit = min(_UNIT_BOUNDS[1], max(self._unit, job.ask.walltime or 0))
        return self.key(job)

    def key(self, job: Job) -> Key:
        formula = self._formula
        if not (formula or self._keys or self._responsive):
            return 0, job.rank, job.id
        lead = -formula.value([self._term(job, name) for name in formula.names]) if formula else 0
        keys = [-self._term(job, key.name) if key.high else self._term(job, key.name) for key in self._keys]
        if self._responsive:
            keys.append((job.etime or job.qtime) + self._handicap(job))
        return lead, *keys, job.rank, job.id

    def is_under_threshold(self, key: Key) -> bool:
        return self.threshold is not None and -key[0] <= self.threshold

    def _handicap(self, job: Job) -> float:
        if (walltime := job.ask.walltime) is None:
            return _LONGEST_HANDICAP * self._unit
        return _LONGEST_HANDICAP * self._unit * walltime / (walltime + _HALFWAY_WALLTIME * self._unit)

    def _term(self, job: Job, name: str) -> float:
        if name not in JOB_TERMS:
            return asked(job.ask, name)
        if name == "eligible_time":
            return job.eligible + (self.as_of - job.accruing_since if job.accruing_since else 0)
        if name == "accrue_type":
            return _ELIGIBLE if job.accruing_since else _INELIGIBLE
        if name == JOB_PRIORITY:
            return job.priority
        if name == "queue_priority":
            return self._site.queue(job.queue).priority
        return self._share_term(self._site.entity_of(job), name)

    def _share_term(self, entity: str, name: str) -> float:
        if (value := self._terms.get((entity, name))) is None:
            standing = self.standing
            read = {FAIRSHARE_PERC: standing.fraction, _BY_USAGE[0]: standing.tree_usage, _BY_USAGE[1]: standing.factor}
            value = self._terms[entity, name] = read[name](entity)
        return value
