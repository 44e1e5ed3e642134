"""Takes the node out of service while it has no room for a job, so that it does not swallow the queue."""

import asyncio
import os
from collections.abc import Callable

from qyard.keeper.plan import Outcome
from qyard.model.codec import encode
from qyard.model.messages import Fitness, Report
from qyard.mom import folders
from qyard.mom.host import Host
from qyard.mom.log import ERROR
from qyard.mom.runs.custody import Custody

_ANSWER_SECONDS = 30
_PAUSE_SECONDS = 1, 10


def is_suspect(outcome: Outcome) -> bool:
    """Whether the job failed to begin in a way that a lack of room can cause."""
    fate = outcome["fate"]
    return fate in ("retry", "failed", "stagein") or (fate == "hook_rerun" and not outcome["session"])


class Health:
    """The keeper does the looking, since its limits are the ones that jobs meet."""

    def __init__(self, host: Host, custody: Custody, send: Callable[[Report], None]) -> None:
        self._host = host
        self._custody = custody
        self._send = send
        self.trouble = ""
        self._answer: asyncio.Future[str] | None = None
        self._watch: asyncio.Task[None] | None = None

    async def examine(self) -> str:
        """What would stop any job, or nothing. The server has been told by the time that it returns."""
        if (answer := self._answer) is None:
            answer = self._answer = asyncio.get_running_loop().create_future()
            self._custody.send(b"examine", b"-", encode(self._paths()))
        await asyncio.wait([answer], timeout=_ANSWER_SECONDS)
        self._note(answer.result() if answer.done() else "the check of its disks hangs")
        return self.trouble

    def _paths(self) -> tuple[list[str], list[str], str]:
        root, config = os.path.abspath(self._host.home.root), self._host.config
        own = [f"{root}/{name}" for name in (folders.KEEPER, folders.SCRIPTS, folders.NODE_FILES, folders.SPOOL)]
        return (
            own,
            list(filter(os.path.isabs, (config.tmpdir, config.jobdir_root))),
            f"{root}/{folders.PRIVATE}/prologue",
        )

    def hear(self, trouble: str) -> None:
        if self._answer:
            self._answer.set_result(trouble)
            self._answer = None

    def _note(self, trouble: str) -> None:
        if trouble != self.trouble:
            self.trouble = trouble
            self._host.log.mom(f"out of service: {trouble}" if trouble else "back in service", ERROR)
            self._send(Fitness(trouble))
        if trouble and (self._watch is None or self._watch.done()):
            self._watch = asyncio.create_task(self._await_room())

    async def _await_room(self) -> None:
        pause, longest = _PAUSE_SECONDS
        while self.trouble:
            await asyncio.sleep(pause)
            await self.examine()
            pause = min(pause + 1, longest)

    def close(self) -> None:
        if self._watch:
            self._watch.cancel()
