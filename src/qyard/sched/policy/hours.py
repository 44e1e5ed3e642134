"""Prime time and dedicated time, from the files `holidays` and `dedicated_time`. Times in them are local."""

import re
from bisect import bisect_right, insort
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY = 24 * 60
# Times from here on stand for "after the jobs that have no walltime", and have no date.
_LAST_DATE = 1 << 36


@dataclass(slots=True)
class Hours:
    # For each day of the week that has a line: the minutes at which prime and non-prime time begin.
    week: dict[int, tuple[int, int]] = field(default_factory=dict)
    holidays: set[int] = field(default_factory=set)
    dedicated: list[tuple[int, int]] = field(default_factory=list)
    # The last answer of `next_prime_change`, and the time that it was for.
    _known: tuple[int, int | None] = field(default=(_LAST_DATE, None), compare=False)

    def read_holidays_line(self, line: str) -> None:
        first, *rest = line.lower().split()
        if first.startswith(("*", "holidayfile_version")) or first == "year":
            return
        if first.isdecimal() and 1 <= int(first) <= 366:
            self.holidays.add(int(first))
        elif first == "weekday" and len(rest) == 2:
            self.week = dict.fromkeys(range(5), _starts(*rest)) | self.week
        elif first in _DAYS and len(rest) == 2:
            self.week[_DAYS.index(first)] = _starts(*rest)
        else:
            raise ValueError("write a day with its prime and non-prime start, or a holiday's day of the year")

    def read_dedicated_line(self, line: str) -> None:
        if len(words := line.split()) != 4:
            raise ValueError("write MM/DD/YYYY HH:MM MM/DD/YYYY HH:MM")
        if set("".join(words)) <= set("0/:"):
            return
        start, end = _moment(*words[:2]), _moment(*words[2:])
        if end <= start:
            raise ValueError("the end is not after the start")
        for other in [period for period in self.dedicated if period[0] <= end and start <= period[1]]:
            self.dedicated.remove(other)
            start, end = min(start, other[0]), max(end, other[1])
        insort(self.dedicated, (start, end))

    def is_prime(self, when: int) -> bool:
        if not (self.week or self.holidays) or when >= _LAST_DATE:
            return True
        moment = datetime.fromtimestamp(when)
        if moment.timetuple().tm_yday in self.holidays:
            return False
        prime, non_prime = self.week.get(moment.weekday(), (0, _DAY))
        minute = moment.hour * 60 + moment.minute
        return prime <= minute < non_prime if prime <= non_prime else not non_prime <= minute < prime

    def next_prime_change(self, when: int) -> int | None:
        if not (self.week or self.holidays) or when >= _LAST_DATE:
            return None
        since, change = self._known
        if not since <= when < (change or since + 86400):
            self._known = since, change = when, self._find_prime_change(when)
        return change

    def _find_prime_change(self, when: int) -> int | None:
        prime, today = self.is_prime(when), date.fromtimestamp(when)
        for day in (today + timedelta(days) for days in range(370)):
            for minute in sorted({0, *self.week.get(day.weekday(), ())} - {_DAY}):
                moment = int(datetime.combine(day, time(*divmod(minute, 60))).timestamp())
                if moment > when and self.is_prime(moment) != prime:
                    return moment
        return None

    def next_dedicated(self, when: int) -> tuple[int, int] | None:
        """The dedicated time that is under way, or else the next."""
        at = bisect_right(self.dedicated, when, key=lambda period: period[1])
        return self.dedicated[at] if at < len(self.dedicated) else None

    def next_change(self, when: int) -> int | None:
        moments = [self.next_prime_change(when), *(self.next_dedicated(when) or ())]
        return min([moment for moment in moments if moment and moment > when], default=None)


def _starts(prime: str, non_prime: str) -> tuple[int, int]:
    if prime == "all" or non_prime == "none":
        return 0, _DAY
    if prime == "none" or non_prime == "all":
        return 0, 0
    return _minute(prime), _minute(non_prime)


def _minute(text: str) -> int:
    if not (match := re.fullmatch(r"([01]?[0-9]|2[0-3]):?([0-5][0-9])|24:?00", text)):
        raise ValueError(f"{text!r} is not HHMM, all or none")
    return int(match[1]) * 60 + int(match[2]) if match[1] else _DAY


def _moment(day: str, clock: str) -> int:
    year = "%y" if len(day.rpartition("/")[2]) == 2 else "%Y"
    try:
        return int(datetime.strptime(f"{day} {clock}", f"%m/%d/{year} %H:%M").timestamp())
    except ValueError:
        raise ValueError(f"{day} {clock} is not a time of the form MM/DD/YYYY HH:MM") from None
