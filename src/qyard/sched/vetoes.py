"""Jobs that could have started and were turned down, by a runjob hook or by the rules. They rest for a while."""

from dataclasses import dataclass

from qyard.model.job import Job
from qyard.model.state import State
from qyard.sched.picture import basis_of

_REST_SECONDS = 30
_MISMATCH = "Resource temporarily unavailable"


@dataclass(slots=True)
class _Veto:
    reason: str
    until: float
    basis: tuple[object, ...]


def _basis(job: Job) -> tuple[object, ...]:
    return *basis_of(job), job.name, job.output, job.error, job.environment


class Vetoes:
    def __init__(self, state: State) -> None:
        self._state = state
        # The oldest first.
        self._vetoes: dict[str, _Veto] = {}
        self._last_refused = ""

    def __bool__(self) -> bool:
        return bool(self._vetoes)

    def add(self, job: Job, reason: str) -> None:
        self._vetoes.pop(job.id, None)
        self._vetoes[job.id] = _Veto(reason, self._state.now + _REST_SECONDS, _basis(job))

    def blocks(self, job: Job) -> bool:
        return job.id in self._vetoes

    def reason(self, job: Job) -> str | None:
        return veto.reason if (veto := self._vetoes.get(job.id)) else None

    def note_refusal(self, job: Job) -> bool:
        """A proposal was not carried out. Returns True if the news should explain that, the first time."""
        if job.id in self._vetoes:
            return False
        if self._state.news and job.id != self._last_refused:
            self._last_refused = job.id
            return True
        self.add(job, _MISMATCH)
        return False

    def wake_at(self) -> float | None:
        return next(iter(self._vetoes.values())).until if self._vetoes else None

    def lift(self, changed: dict[str, Job], everything: bool) -> bool:
        """Those that have run out, and those whose jobs have changed. Returns whether there were any."""
        vetoes, before = self._vetoes, len(self._vetoes)
        for job_id in vetoes.keys() & changed.keys():
            if job_id not in self._state.jobs or _basis(changed[job_id]) != vetoes[job_id].basis:
                del vetoes[job_id]
        while vetoes and (everything or next(iter(vetoes.values())).until <= self._state.now):
            del vetoes[next(iter(vetoes))]
        return len(vetoes) < before
