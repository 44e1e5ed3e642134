"""Runs the `server_dyn_res` programs of sched_config, which say how many licences and the like are free."""

import asyncio
import contextlib
import logging
import os
import signal

from qyard.model.state import State
from qyard.model.values import Amount

_log = logging.getLogger("server_dyn_res")


async def measure(state: State, commands: dict[str, str]) -> dict[str, Amount]:
    """A program that fails, hangs or prints nonsense counts as 0."""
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
