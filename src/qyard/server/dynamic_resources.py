"""Runs the `server_dyn_res` programs of sched_config, which say how many licences and the like are free."""

import asyncio
import contextlib
import logging
import os
import signal
from collections.abc import Callable

from qyard.model.job import BEGUN, QUEUED, SUSPENDED
from qyard.model.state import State
from qyard.model.values import Amount
from qyard.server.scheduling import Scheduling

_PAUSE_SECONDS = 2.0
_log = logging.getLogger("server_dyn_res")


class DynamicResources:
    """The programs are run only while jobs wait. A job that comes after a lull must not start on the old answer."""

    def __init__(self, state: State, scheduling: Scheduling, begin_turn: Callable[[], None]) -> None:
        self._state = state
        self._scheduling = scheduling
        self._begin_turn = begin_turn
        self._outdated = True
        # Set while the scheduler is held for a fresh answer.
        self._awaited = asyncio.Event()

    def before_pass(self) -> None:
        if (names := self._scheduling.policy.dynamic_resources) and self._outdated and not self._awaited.is_set():
            jobs = self._state.news.jobs.values()
            if any(job.wants_to_start and not job.ask.totals.keys().isdisjoint(names) for job in jobs):
                self._scheduling.holds += 1
                self._awaited.set()

    async def keep_measuring(self) -> None:
        while True:
            commands = self._scheduling.policy.dynamic_resources
            waiting = self._awaited.is_set() or any(self._state.counts[one] for one in (QUEUED, BEGUN, SUSPENDED))
            if commands and waiting:
                amounts = await _measure_all(self._state, commands)
                self._begin_turn()
                self._scheduling.scheduler.supply(amounts)
            self._outdated = not (commands and waiting)
            if self._awaited.is_set():
                self._awaited.clear()
                self._scheduling.holds -= 1
                self._begin_turn()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._awaited.wait(), _PAUSE_SECONDS)


async def _measure_all(state: State, commands: dict[str, str]) -> dict[str, Amount]:
    """A program that hangs or prints no amount counts as 0."""
    amounts = await asyncio.gather(*(_measure(state, name, command) for name, command in commands.items()))
    return dict(zip(commands, amounts, strict=True))


async def _measure(state: State, name: str, command: str) -> Amount:
    try:
        printed = await _run(command, state.sched.number("server_dyn_res_alarm") or None)
        if (resource := state.catalog.get(name)) is None or not resource.numeric:
            raise ValueError("there is no such numeric resource")
        return resource.amount(resource.canonical(printed.strip().partition("\n")[0]))
    except (OSError, ValueError) as error:
        _log.error("%s counts as 0: %s", name, str(error) or "its program ran past server_dyn_res_alarm")
        return 0


async def _run(command: str, patience: float | None) -> str:
    """The command is the administrator's own line from sched_config, so a shell reads it."""
    pipe, null = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    program = await asyncio.create_subprocess_shell(command, stdin=null, stdout=pipe, start_new_session=True)
    try:
        printed, _ = await asyncio.wait_for(program.communicate(), patience)
    finally:
        if program.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(program.pid, signal.SIGKILL)
    return printed.decode(errors="replace")
