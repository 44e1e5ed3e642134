"""Runs the server's hooks, while the server goes on with other work."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, Protocol

from qyard.home import Home
from qyard.hooks.events import Event, Verdict
from qyard.hooks.pool import Pool
from qyard.model import errors
from qyard.model.effects import JOB, Over
from qyard.model.errors import PbsError
from qyard.model.hook import SERVER_EVENTS, Hook
from qyard.model.job import Job
from qyard.model.placement import Placement
from qyard.model.proposals import Start
from qyard.model.request import Caller
from qyard.model.state import State
from qyard.rules import hook_edits, proposals
from qyard.rules.cluster.hooks import own_resources
from qyard.rules.jobs import ids
from qyard.server import hook_events
from qyard.server.scheduling import Scheduling

_FOLDER = "server_priv/hooks"
_PATIENCE_SECONDS = 0.25
_MOST_TRIES = 10


class Host(Protocol):
    """The part of the server that hooks need."""

    home: Home
    state: State
    scheduling: Scheduling

    def begin_turn(self) -> None: ...

    def start_task(self, work: Coroutine[Any, Any, None]) -> None: ...


class Hooks:
    def __init__(self, server: Host) -> None:
        self._server = server
        self._state = server.state
        self._pool = Pool(server.home, server.home.path(_FOLDER), self._log, _PATIENCE_SECONDS)
        # Held from the choice of a job's vnodes until it starts or the scheduler keeps them, lest another take them.
        self.placing = asyncio.Lock()
        server.scheduling.vet = self._vet_later

    def configure(self) -> None:
        hooks = [hook for hook in self._state.hooks.values() if not set(hook.events).isdisjoint(SERVER_EVENTS)]
        self._pool.configure(hooks, own_resources(self._state))
        self._pool.repeat("periodic", self._periodic, at_once=False)

    def close(self) -> None:
        self._pool.close()

    def _log(self, level: int, kind: str, name: str, text: str) -> None:
        self._server.begin_turn()
        self._state.log(level, kind, name, text)

    async def ask(self, event: Event) -> Verdict:
        verdict = await self._pool.run(event)
        self._server.begin_turn()
        return verdict

    async def ask_about(self, describe: Callable[[], Event]) -> Verdict:
        """The verdict on an object as it is on return. `describe` raises PbsError once the request cannot be met."""
        event = describe()
        for _ in range(_MOST_TRIES):
            verdict, before = await self.ask(event), event
            event = describe()
            if verdict.failed or hook_events.gist(event) == hook_events.gist(before):
                return verdict
        raise PbsError(errors.RESCUNAV, f"it changed each time that its {event.name} hooks ran")

    async def vet_start(
        self, caller: Caller, choose: Callable[[], tuple[Job, Placement]], walltime: int | None = None
    ) -> tuple[Job, Placement, Job | None]:
        """What `choose` last gave, and the job as the runjob hooks revised it. Raises PbsError if they refuse."""
        state, chosen = self._state, []

        def describe() -> Event:
            chosen.append(choose())
            return hook_events.runjob(state, caller, *chosen[-1], walltime)

        verdict = await self.ask_about(describe)
        job, placement = chosen[-1]
        hook_edits.edit_vnodes(state, verdict.edits.get("vnode_list", {}))
        if verdict.refusal:
            state.log(JOB, "Job", job.id, f"Not started: {verdict.refusal}")
            hook_edits.edit_job(state, job, verdict.edits_of("job"))
        return job, placement, hook_edits.revised_for_start(state, job, accepted(verdict).edits_of("job"))

    def _vet_later(self, start: Start) -> None:
        self._server.scheduling.holds += 1
        job = self._state.jobs.get(start.job)
        self._server.start_task(self._vet(start, job and job.ask))

    async def _vet(self, start: Start, placed_for: object) -> None:
        """The pass waits for a quick verdict. After that it goes on, and keeps the job's resources for it."""
        scheduling = self._server.scheduling
        try:
            async with self.placing:
                deciding = asyncio.create_task(self._decide(start, placed_for))
                if not (await asyncio.wait([deciding], timeout=_PATIENCE_SECONDS))[0]:
                    scheduling.scheduler.defer(start)
        finally:
            scheduling.holds -= 1
            self._server.begin_turn()
        await deciding

    async def _decide(self, start: Start, placed_for: object) -> None:
        state, scheduling = self._state, self._server.scheduling

        def choose() -> tuple[Job, Placement]:
            job = state.jobs.get(start.job)
            if job is None or not job.wants_to_start or job.ask is not placed_for:
                raise PbsError(errors.BADSTATE)
            return ids.subjob(state, job, job.array.waiting[0][0]) if job.array else job, start.placement

        try:
            *_, revision = await self.vet_start(Caller("Scheduler", state.name), choose, start.walltime)
            proposals.carry_out(state, start, revision)
        except PbsError as error:
            if error.code != errors.BADSTATE:
                scheduling.scheduler.veto(start.job, str(error))
        finally:
            scheduling.scheduler.conclude(start.job)
            self._server.begin_turn()

    def tell(self, over: Over) -> None:
        """Nothing waits for these hooks, and nothing depends on their verdict."""
        event = hook_events.ended(self._state, over.subject)
        self._server.start_task(self._tell(event))

    async def _tell(self, event: Event) -> None:
        if refusal := (await self.ask(event)).refusal:
            self._state.log(JOB, "Hook", event.name, refusal)

    async def _periodic(self, hook: Hook) -> None:
        verdict = await self._pool.run_one(hook, Event("periodic"))
        self._server.begin_turn()
        if verdict.refusal:
            self._state.log(JOB, "Hook", hook.name, verdict.refusal)
        hook_edits.edit_vnodes(self._state, verdict.edits.get("vnode_list", {}))


def accepted(verdict: Verdict) -> Verdict:
    if verdict.refusal:
        raise PbsError(errors.HOOKERROR, message=verdict.refusal)
    return verdict
