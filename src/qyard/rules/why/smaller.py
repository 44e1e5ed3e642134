"""Finds the smallest change to a job's request with which it would start now."""

from typing import NamedTuple

from qyard.model import values
from qyard.model.ask import Ask, join_select, split_select
from qyard.model.attributes.jobs import JOB
from qyard.model.errors import PbsError
from qyard.model.explanation import Suggestion
from qyard.model.job import Job
from qyard.model.request import SET
from qyard.model.resources import BUILT_IN, Resource
from qyard.model.shared import share
from qyard.model.text import printable
from qyard.rules import asking
from qyard.rules.jobs import gates, runone
from qyard.rules.why.asker import Asker, command
from qyard.sched.calendar import first_true
from qyard.sched.explain import Inquiry

_COUNT, _PLACE = "", "place"
_MOST_KNOBS = 12
# Each try reads the whole select again, and nobody would retype a longer one.
_LONGEST_SELECT = 2000
# Stands for no walltime, so that the longest to be suggested for such a job is a week.
_ENDLESS_MINUTES = 7 * 24 * 60 + 2
_MEGABYTE = 1 << 20


class _Knob(NamedTuple):
    """Something that can be turned down from `full` to `least`: job-wide, or in one part of the select."""

    part: int | None
    name: str
    least: int
    full: int
    # For one that is only on or off: how much of the request counts as left without it.
    worth: float = 0.0


Turned = dict[_Knob, int]


def suggest(asker: Asker, job: Job, inquiry: Inquiry) -> Suggestion | None:
    """One thing is turned down if that will do, the one that loses least. Otherwise as few as may be."""
    if not asker.may_change(job.owner) or runone.has_begun(job):
        return None
    if len(job.ask["select"]) > _LONGEST_SELECT:
        return None
    search = _Search(asker, job, inquiry)
    with inquiry.first_in_line():
        singles = [turned for knob in search.knobs if (turned := search.raised({knob: knob.least}))]
        best = max(singles, key=_left) if singles else search.raised({knob: knob.least for knob in search.knobs})
    if not best:
        return None
    texts = search.texts(best)
    line = command("qalter", *[word for name, text in texts.items() for word in ("-l", f"{name}={text}")], job.id)
    return Suggestion(line, texts) if printable(line) == line else None


def _left(turned: Turned) -> float:
    ((knob, value),) = turned.items()
    return knob.worth or value / knob.full


class _Search:
    def __init__(self, asker: Asker, job: Job, inquiry: Inquiry) -> None:
        self._state, self._rank, self._job, self._inquiry = asker.state, asker.caller.rank, job, inquiry
        self._select = split_select(job.ask["select"])
        self._length = "min_walltime" if "min_walltime" in job.ask else "walltime"
        self.knobs = [knob for knob in self._all_knobs() if knob.least < knob.full and self._may_turn(knob)]
        del self.knobs[_MOST_KNOBS:]

    def _all_knobs(self) -> list[_Knob]:
        """Those that are best kept whole come first."""
        ask, catalog, knobs = self._job.ask, self._state.catalog, []
        for part, (count, texts) in enumerate(self._select):
            for resource, text in [(catalog.need(name), text) for name, text in texts.items()]:
                if resource.used_on_vnode:
                    knobs.append(_Knob(part, resource.name, 1, _steps(resource, text)))
                elif resource.name not in ("mpiprocs", "ompthreads"):
                    knobs.append(_Knob(part, resource.name, 0, 1, worth=0.5))
            knobs.append(_Knob(part, _COUNT, 1, count))
        for name in ask.totals:
            # A site's own resource needs no flag to be counted by server_dyn_res, or under a limit.
            counted = name in ask.at_server or name not in BUILT_IN
            if counted and name in self._job.given and not catalog[name].in_chunk:
                knobs.append(_Knob(None, name, 1, _steps(catalog[name], ask[name])))
        seconds = int(ask.totals.get(self._length, 60 * _ENDLESS_MINUTES))
        knobs.append(_Knob(None, self._length, 1, -(-seconds // 60)))
        return knobs + [_Knob(None, _PLACE, 0, 1, worth=0.9)] * (ask["place"] != "free")

    def _may_turn(self, knob: _Knob) -> bool:
        """The asker must be allowed to type it, which also keeps what is invisible out of the command."""
        try:
            texts = self.texts({knob: knob.least})
            changes = [(f"Resource_List.{name}", SET, text) for name, text in texts.items()]
            JOB.apply({}, changes, self._rank, self._state.catalog)
            if knob.part is not None:
                asking.check_rights(self._state, self._job.ask["select"], self._rank)
        except PbsError:
            return False
        return True

    def raised(self, turned: Turned) -> Turned | None:
        """If it starts so, each knob in turn goes back up as far as it still does."""
        if not (turned and self._starts(turned)):
            return None
        for knob in list(turned):
            over = first_true(lambda n: not self._starts(turned | {knob: n}), knob.least + 1, knob.full + 1, knob.full)  # noqa: B023
            turned[knob] = over[0] - 1
            if turned[knob] == knob.full:
                del turned[knob]
            elif knob.name == self._length:
                # The gap shrinks while the user reads this.
                turned[knob] = max(1, turned[knob] - 1)
        return turned if turned and self._is_allowed(turned) else None

    def _starts(self, turned: Turned) -> bool:
        return (ask := self._ask(turned)) is not None and self._inquiry.would_start(ask)

    def _is_allowed(self, turned: Turned) -> bool:
        try:
            if ask := self._ask(turned):
                gates.check_size(self._state, self._state.queues[self._job.queue], ask)
        except PbsError:
            return False
        return ask is not None and self._inquiry.would_start(ask)

    def _ask(self, turned: Turned) -> Ask | None:
        state, given, texts = self._state, dict(self._job.given), self.texts(turned)
        if "select" in texts:
            given = {name: text for name, text in given.items() if name != "nodes" and not state.catalog[name].in_chunk}
        try:
            return asking.build(state, state.queues[self._job.queue], share(dict(sorted((given | texts).items()))))
        except PbsError:
            return None

    def texts(self, turned: Turned) -> dict[str, str]:
        """The resources that qalter must set."""
        job, catalog, texts = self._job, self._state.catalog, {}
        turned = {knob: value for knob, value in turned.items() if value < knob.full}
        if any(knob.part is not None for knob in turned):
            texts["select"] = join_select([self._part(part, turned) for part in range(len(self._select))])
            if "nodes" in job.given:
                texts[_PLACE] = job.ask[_PLACE]
        for knob, value in turned.items():
            if knob.name == self._length:
                texts[knob.name] = values.duration_text(60 * value)
            elif knob.part is None:
                texts[knob.name] = "free" if knob.name == _PLACE else _text(catalog[knob.name], value)
        return texts

    def _part(self, part: int, turned: Turned) -> tuple[int, dict[str, str]]:
        catalog, (count, typed) = self._state.catalog, self._select[part]
        texts = {catalog.need(name).name: text for name, text in typed.items()}
        for knob, value in [(knob, value) for knob, value in turned.items() if knob.part == part]:
            if knob.name == _COUNT:
                count = value
            elif knob.worth:
                del texts[knob.name]
            else:
                texts[knob.name] = _text(catalog[knob.name], value)
                for name in ("mpiprocs", "ompthreads") if knob.name == "ncpus" else ():
                    texts |= {name: str(min(value, int(texts[name])))} if name in texts else {}
        return count, texts


def _steps(resource: Resource, text: str) -> int:
    return -int(-resource.amount(resource.canonical(text)) // (_MEGABYTE if resource.type == "size" else 1))


def _text(resource: Resource, steps: int) -> str:
    return values.short_size_text(steps * _MEGABYTE) if resource.type == "size" else resource.text(steps)
