"""Eligible time: a job gains none while a limit on its user, group or project holds it back."""

from collections.abc import Iterator

from qyard.model.proposals import Accrue
from qyard.sched import gates
from qyard.sched.backlog import Entry, Kind
from qyard.sched.picture import BATCH, Picture


def follow_eligibility(picture: Picture) -> Iterator[Accrue | None]:
    backlog, entries = picture.backlog, picture.touched
    for line in list(backlog.lines.values()):
        standing = [budget.free for budget in line.budgets if budget.personal and not budget.soft]
        if standing == line.standing:
            continue
        line.standing = standing
        for kind in line.all_kinds.values():
            if kind.held_back != _is_held_back(kind):
                kind.held_back = not kind.held_back
                entries |= {key[-1]: entry for key in kind.heap if (entry := backlog.entries.get(key[-1]))}
                entries |= {entry.job.id: entry for entry in backlog.aside if entry.kind is kind}
        yield None
    while entries:
        batch = [entries.popitem()[1] for _ in range(min(BATCH, len(entries)))]
        for eligible in (True, False):
            if jobs := [entry.job.id for entry in batch if _must_change(entry, eligible)]:
                yield Accrue(jobs, eligible)
        yield None


def _is_held_back(kind: Kind) -> bool:
    return gates.passed_limit(kind, personal=True) is not None


def _must_change(entry: Entry, eligible: bool) -> bool:
    job, kind = entry.job, entry.kind
    kind.held_back = _is_held_back(kind)
    return job.wants_to_start and kind.held_back != eligible != bool(job.accruing_since)
