"""Who asks, what they may be told, and the phrases that answers share."""

import re
import shlex

from qyard.model.explanation import Reason
from qyard.model.request import OPERATOR, Caller
from qyard.model.state import State
from qyard.model.text import printable
from qyard.rules import access
from qyard.rules.views.fields import resources_for
from qyard.sched.scheduler import Scheduler

HIDDEN = "a resource that only operators see"
_MOST_LISTED = 5


class Asker:
    def __init__(self, state: State, caller: Caller, scheduler: Scheduler) -> None:
        self.state, self.caller, self.scheduler = state, caller, scheduler
        self.sees_resource = resources_for(state, caller).shows

    def sees_job(self, job_id: str) -> bool:
        job = self.state.jobs.get(job_id)
        return access.sees_all_jobs(self.state, self.caller) or (job is not None and job.owner == self.caller.as_owner)

    def may_change(self, owner: str) -> bool:
        return self.caller.as_owner == owner or self.caller.rank >= OPERATOR

    def job(self, job_id: str) -> str:
        return f"job {job_id}" if self.sees_job(job_id) else "another user's job"

    def visible(self, *job_ids: str) -> list[str]:
        return list(filter(self.sees_job, job_ids))

    def retold(self, text: str) -> str:
        """A message that was written for the log."""
        return text if all(map(self.sees_resource, re.findall(r"[\w-]+", text))) else f"it concerns {HIDDEN}"

    def when(self, time: float) -> str:
        """From now, since the asker's time zone may not be the server's."""
        seconds = int(time) - int(self.state.now)
        return f"in {span(seconds)}" if seconds > 0 else f"{span(-seconds)} ago"


def reason(cause: str, text: str, **details: object) -> Reason:
    return Reason(cause, printable(text), details)


def span(seconds: int) -> str:
    if seconds < 60:
        return f"{seconds} s"
    hours, minutes = divmod((seconds + 30) // 60, 60)
    parts = [(hours // 24, "d"), (hours % 24, "h")] if hours >= 48 else [(hours, "h"), (minutes, "min")]
    return " ".join(f"{count} {unit}" for count, unit in parts if count)


def listed(names: list[str]) -> str:
    more = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def command(*words: str) -> str:
    return shlex.join(words)
