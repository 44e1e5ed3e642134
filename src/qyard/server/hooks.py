"""Runs the server's hooks, while the server goes on with other work."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any, Protocol

from qyard.home import Home
from qyard.hooks.events import Event, Verdict
from qyard.hooks.pool import Pool
from qyard.model import errors
from qyard.model.effects import JOB
from qyard.model.errors import PbsError
from qyard.model.hook import SERVER_EVENTS, Hook
from qyard.model.job import Job
from qyard.model.placement import Placement
from qyard.model.proposals import Start
from qyard.model.request import Caller
from qyard.model.state import State
from qyard.rules import hook_edits, proposals
from qyard.rules.cluster.hooks import own_resources
from qyard.rules.jobs import ids, qrun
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
        # The jobs, or arrays, whose resources the scheduler keeps until their hooks have decided.
        self._kept: set[str] = set()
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

    async def _vet_start(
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

    @asynccontextmanager
    async def _turn_to_place(self, proposed: Callable[[], Start]) -> AsyncIterator[None]:
        """Others wait for a quick verdict. After that they go on, and the scheduler keeps the job's resources for it.

        The caller has added to `scheduling.holds`, and this takes that back.
        """
        scheduling, holding, kept = self._server.scheduling, True, ""

        def let_go() -> None:
            nonlocal holding
            if holding:
                holding = False
                scheduling.holds -= 1
                self.placing.release()
            self._server.begin_turn()

        def step_aside() -> None:
            nonlocal kept
            if (start := proposed()).job not in self._kept:
                self._kept.add(kept := start.job)
                scheduling.scheduler.defer(start)
            let_go()

        try:
            await self.placing.acquire()
        except asyncio.CancelledError:
            scheduling.holds -= 1
            self._server.begin_turn()
            raise
        self._server.begin_turn()
        timer = asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, step_aside)
        try:
            yield
        finally:
            timer.cancel()
            if kept:
                self._kept.remove(kept)
                scheduling.scheduler.conclude(kept)
            let_go()

    async def vet_qrun(
        self, caller: Caller, job_id: str, place: Callable[[Job], Placement]
    ) -> tuple[Job, Placement, Job | None]:
        """As `_vet_start`. The job must be started before the next await."""
        state, placed = self._state, list[tuple[Job, object, Placement]]()

        def choose() -> tuple[Job, Placement]:
            """It is placed once, since the resources that are kept for it would seem taken a second time."""
            job = ids.find(state, job_id)
            qrun.check(state, caller, job)
            if not placed:
                placed.append((job, job.ask, place(job)))
            elif job.ask is not placed[0][1]:
                raise PbsError(errors.BADSTATE, "its resources were altered while its runjob hooks ran")
            return job, placed[0][2]

        def proposed() -> Start:
            job, _, placement = placed[0]
            return Start(job.id if job.index is None else job.array_id, placement)

        self._server.scheduling.holds += 1
        async with self._turn_to_place(proposed):
            return await self._vet_start(caller, choose)

    def _vet_later(self, start: Start) -> None:
        self._server.scheduling.holds += 1
        job = self._state.jobs.get(start.job)
        self._server.start_task(self._vet(start, job and job.ask))

    async def _vet(self, start: Start, placed_for: object) -> None:
        state = self._state

        def choose() -> tuple[Job, Placement]:
            job = state.jobs.get(start.job)
            if job is None or not job.wants_to_start or job.ask is not placed_for:
                raise PbsError(errors.BADSTATE)
            return ids.subjob(state, job, job.array.waiting[0][0]) if job.array else job, start.placement

        async with self._turn_to_place(lambda: start):
            try:
                *_, revision = await self._vet_start(Caller("Scheduler", state.name), choose, start.walltime)
                proposals.carry_out(state, start, revision)
            except PbsError as error:
                if error.code != errors.BADSTATE:
                    self._server.scheduling.scheduler.veto(start.job, str(error))

    async def tell(self, event: Event) -> None:
        """Nothing waits for these hooks, and nothing depends on their verdict."""
        if refusal := (await self._pool.run(event, insist=True)).refusal:
            self._log(JOB, "Hook", event.name, refusal)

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
