"""The points of a run at which its shepherd waits for the MoM to run hooks. A MoM that restarts finds it waiting."""

import os
from collections.abc import Callable
from typing import Any

from qyard.keeper.control.command import Command, as_input
from qyard.keeper.control.flock import Flock
from qyard.keeper.control.spawn import Program
from qyard.keeper.plan import Failure, Outcome, Payload, Plan


class Gates:
    def __init__(self, plan: Plan, flock: Flock, interrupted: Callable[[], bool]) -> None:
        self._flock = flock
        self._interrupted = interrupted
        self.events = plan.get("gates", [])
        self.answers: dict[str, dict[str, Any]] = {}

    def _wait(self, event: str, streams: tuple[int, ...] = (), **facts: object) -> dict[str, Any]:
        """The answer is empty if there is no such gate, or the run is called off."""
        flock = self._flock
        if event not in self.events or self._interrupted():
            return {}
        paths = [f"/proc/{os.getpid()}/fd/{descriptor}" for descriptor in streams]
        flock.report(b"gate", {"event": event, "streams": paths, **facts})
        flock.wait(lambda: event in self.answers or flock.forsaken or self._interrupted())
        flock.report(b"gate")
        return self.answers.get(event, {})

    def _before_start(
        self, event: str, environment: dict[str, str], /, *streams: int, **facts: object
    ) -> dict[str, Any]:
        answer = self._wait(event, streams, **facts)
        if "fate" in answer:
            raise Failure(answer["fate"], answer["note"])
        for name, value in answer.get("variables", {}).items():
            if value is None:
                environment.pop(name, None)
            else:
                environment[name] = value
        return answer

    def begin(self, payload: Payload) -> None:
        self._before_start("execjob_begin", payload["environment"])

    def launch(self, program: Program, is_script: bool) -> Program:
        """As in PBS, a script's program is a bare shell, and one put in its place is told on stdin to run it."""
        environment, streams, command = program.environment, (program.output, program.error), program.command
        self._before_start("execjob_prologue", environment, *streams)
        if "execjob_launch" not in self.events:
            return program
        words = [command.program, *([] if is_script else command.arguments)]
        answer = self._before_start("execjob_launch", environment, *streams, words=words, environment=environment)
        if answer.get("words", words) == words:
            return program
        path, *arguments = answer["words"]
        name = f"-{os.path.basename(path)}" if is_script else path
        script = as_input(command) if is_script else ""
        return program._replace(command=Command(path, arguments or [name], script))

    def epilogue(self, outcome: Outcome, *streams: int) -> None:
        if "fate" in (answer := self._wait("execjob_epilogue", streams, outcome=outcome)):
            outcome["fate"], outcome["note"] = answer["fate"], answer["note"]
