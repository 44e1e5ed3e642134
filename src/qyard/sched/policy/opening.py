"""When a queue's jobs may start, and by when they must end, given prime and dedicated time."""

from qyard.sched.policy.site import QueueView, Site
from qyard.sched.refusal import Cause

_MOST_CHANGES = 2000


class Opening:
    def __init__(self, site: Site, queue: QueueView) -> None:
        options, name = site.options, queue.name
        self._policy, self._hours = site.policy, site.policy.hours
        self._dedicated = name.startswith(options.dedicated_prefix)
        self._prime_only = name.startswith(options.primetime_prefix)
        self._non_prime_only = name.startswith(options.nonprimetime_prefix)
        special = self._dedicated or self._prime_only or self._non_prime_only
        timed = self._hours.week or self._hours.holidays or self._hours.dedicated
        self.always = bool(queue.reservation) or not (special or timed)

    def closed(self, time: int) -> Cause | None:
        if self.always:
            return None
        dedicated = self._hours.next_dedicated(time)
        if self._dedicated != bool(dedicated and dedicated[0] <= time):
            return Cause.DEDICATED
        if self._prime_only and not self._hours.is_prime(time):
            return Cause.PRIME_ONLY
        return Cause.NON_PRIME_ONLY if self._non_prime_only and self._hours.is_prime(time) else None

    def deadline(self, time: int) -> tuple[int, Cause] | None:
        """When a job that starts at this time must have ended."""
        if self.always:
            return None
        ends = []
        if dedicated := self._hours.next_dedicated(time):
            ends.append((dedicated[dedicated[0] <= time], Cause.CROSSES_DEDICATED))
        options = self._policy.options_at(time)
        exempt = options.prime_exempt_anytime_queues and not (self._prime_only or self._non_prime_only)
        if options.backfill_prime and not exempt and (change := self._hours.next_prime_change(time)):
            cause = Cause.CROSSES_INTO_PRIME if self._hours.is_prime(change) else Cause.CROSSES_OUT_OF_PRIME
            ends.append((change + self._policy.options_at(change).prime_spill, cause))
        return min(ends, key=lambda end: end[0], default=None)

    def refuses(self, time: int, duration: int) -> Cause | None:
        if cause := self.closed(time):
            return cause
        deadline = self.deadline(time)
        return deadline[1] if deadline and time + duration > deadline[0] else None

    def next_start(self, time: int, duration: int) -> int | None:
        """The first time from this one on at which such a job may start."""
        for _ in range(_MOST_CHANGES):
            if not self.refuses(time, duration):
                return time
            if (change := self._hours.next_change(time)) is None:
                break
            time = change
        return None
