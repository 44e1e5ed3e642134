"""Passes the server's orders to the keeper, and the keeper's news to the server. It lasts as long as one keeper."""

import asyncio
import binascii
from collections.abc import Callable
from typing import Any

from qyard.keeper.plan import Failure, outcome_of
from qyard.model import errors
from qyard.model.codec import encode
from qyard.model.messages import (
    AboutRun,
    Amend,
    Discard,
    Done,
    Ended,
    Exiting,
    Kill,
    Launch,
    NodeFile,
    Packet,
    Pause,
    Report,
    Signal,
    Started,
    Tell,
    Usage,
)
from qyard.mom.hardware.seating import Seating
from qyard.mom.host import Host
from qyard.mom.log import ERROR
from qyard.mom.plans.planning import TIMES, limits_of
from qyard.mom.plans.roles import node_file
from qyard.mom.runs.closing import Closing
from qyard.mom.runs.custody import Custody
from qyard.mom.runs.health import Health
from qyard.mom.runs.job_hooks import JobHooks
from qyard.mom.runs.run import Run, key_of, report_of


class Runner:
    def __init__(self, host: Host, send: Callable[[Report], None]) -> None:
        self._host = host
        self._log = host.log
        self._send = send
        self._runs: dict[bytes, Run] = {}
        self._seating = Seating(host.cpus, host.gpus.offered if host.gpus else [])
        self._pins = False
        self._hooks = JobHooks(host.hooks, host.log, host.home.server_name, self._runs.values)
        self.custody = Custody(self._hear)
        self._health = Health(host, self.custody, send)
        self._closing = Closing(host, self._health, self._hooks, self._ended)
        # Done when the keeper has told of every run.
        self.ready = asyncio.get_running_loop().create_future()

    def runs(self) -> dict[tuple[str, int], Report | None]:
        return {(run.job, run.number): run.report for run in self._runs.values()}

    @property
    def trouble(self) -> str:
        return self._health.trouble

    @property
    def busy(self) -> bool:
        return any(run.outcome is None for run in self._runs.values())

    def close(self) -> None:
        self.custody.close()
        self._health.close()
        for run in self._runs.values():
            if run.step:
                run.step.cancel()

    def obey(self, order: AboutRun) -> None:
        run = self._runs.get(key := key_of(order.job, order.run))
        if isinstance(order, Launch):
            if run is None:
                self._launch(key, order)
            elif run.discarded:  # A server that was restored from a backup has used the number again.
                self._send(report_of(order.job, order.run, outcome_of("retry", "an earlier run is still ending")))
            elif run.report:
                self._send(run.report)
        elif isinstance(order, Signal | Pause | Tell):
            self._answer(run, order)
        elif isinstance(order, Packet):
            if run:
                run.order(b"packet", [order.stream, order.kind, order.number, order.seen, order.data])
            self._done(order.ticket)
        elif run is None:
            return
        elif isinstance(order, Discard):
            self._discard(run)
        elif isinstance(order, Kill):
            self._log.job(run.job, "kill_job")
            run.order(b"kill", {"delay": order.delay, "rerun": order.rerun, "discard": False})
        elif isinstance(order, NodeFile):
            run.order(b"nodes", node_file(order))
        elif isinstance(order, Amend):
            limits = limits_of(order.resources)
            run.order(b"amend", {name: limits.get(name) for name in TIMES})

    def _launch(self, key: bytes, launch: Launch) -> None:
        host = self._host
        try:
            plan = host.planner.plan(launch, self._seating, self._pins)
            payload = host.planner.payload(launch, plan)
            if host.config.alps_client and not launch.sister and (request := host.allocator.request(launch)):
                plan["allocation"] = request
        except (Failure, ValueError) as error:
            self._log.job(launch.job, f"not started: {error}", ERROR)
            fate = error.fate if isinstance(error, Failure) else "unstarted"
            self._send(report_of(launch.job, launch.run, outcome_of(fate, str(error))))
            return
        self._hooks.prepare(launch, plan)
        run = self._runs[key] = Run(key, plan, self.custody)
        self._seating.take(*run.seats)
        self.custody.send(b"launch", key, b"%s\t%s" % (encode(plan), encode(payload)))

    def _discard(self, run: Run) -> None:
        if isinstance(run.report, Ended):
            del self._runs[run.key]
            run.order(b"forget")
        else:
            self._log.job(run.job, "discarded, as the server no longer wants this run")
            run.discarded = True
            run.order(b"kill", {"delay": 0, "rerun": False, "discard": True})

    def _answer(self, run: Run | None, order: Signal | Pause | Tell) -> None:
        if run is None or isinstance(run.report, Exiting | Ended):
            self._done(order.ticket, errors.BADSTATE, "the job's script has ended")
            return
        if isinstance(order, Signal):
            self._log.job(run.job, f"signal job with {order.signal}")
            run.order(b"signal", order.signal)
        elif isinstance(order, Tell):
            run.order(b"tell", {"text": order.text, "output": order.output, "error": order.error})
        elif "allocation" in run.plan:
            run.then(lambda: self._switch(run, order))
            return
        else:
            self._pause(run, order.paused)
        self._done(order.ticket)

    def _done(self, ticket: int, code: int = 0, hint: str = "") -> None:
        if ticket:
            self._send(Done(ticket, code, hint))

    def _pause(self, run: Run, paused: bool) -> None:
        if paused != run.paused and run.outcome is None:
            self._log.job(run.job, "suspended" if paused else "resumed")
            self._seating.give_back(*run.seats)
            cpus = None if paused else self._seating.choose_cpus(run.plan["seats"], run.plan["gpus"])
            run.order(b"pause", {"paused": paused, "cpus": cpus})
            run.remember(paused=paused, cpus=cpus)
            self._seating.take(*run.seats)

    def _hear(self, verb: bytes, key: bytes, body: Any) -> None:
        if (run := self._runs.get(key)) and verb == b"packet":
            stream, kind, number, seen, data = body
            self._send(Packet(run.job, run.number, stream, kind, number, seen, binascii.a2b_base64(data)))
        elif run:
            self._follow(run, verb, body)
            if self.ready.done():
                self._advance(run, verb)
        elif verb == b"plan":
            run = self._runs[key] = Run(key, body, self.custody)
        elif verb == b"log":
            self._log.mom(body, ERROR)
        elif verb == b"fitness":
            self._health.hear(body)
        elif verb == b"hello":
            self._pins = body["pins"]
            self._host.note_containment(body["containment"])
        elif verb == b"ready":
            self._take_over()

    def _take_over(self) -> None:
        for run in self._runs.values():
            if run.outcome is None:
                self._log.job(run.job, "recovered from the keeper")
                self._seating.take(*run.seats)
            if run.gate and run.outcome is None:
                self._advance(run, b"gate")
            elif run.held_session and run.report is None and run.outcome is None:
                self._advance(run, b"held")
            elif run.vacated or run.outcome:
                self._closing.conclude(run)
        self.ready.set_result(None)

    def _follow(self, run: Run, verb: bytes, body: Any) -> None:
        """Take note of a line from the keeper, which may be an old one."""
        if verb == b"ended":
            run.outcome, run.gate = body, None
        elif verb == b"gate":
            run.gate = body
        elif verb == b"started":
            run.report = Started(run.job, run.number, body["session"], body["jobdir"], run.used(body["used"]))
        elif verb == b"usage" and isinstance(run.report, Started):
            run.report.used = run.used(body["used"])
        elif verb == b"exiting":
            run.report = Exiting(run.job, run.number)
        elif verb == b"vacated":
            run.vacated = True
        elif verb == b"held":
            run.held_session = body["session"]
        elif verb == b"memo":
            run.memo = body
        elif verb == b"log":
            self._log.job(run.job, body, ERROR)

    def _advance(self, run: Run, verb: bytes) -> None:
        """Act on it."""
        if verb == b"ended":
            self._seating.give_back(*run.seats)
            self._closing.conclude(run)
        elif verb == b"vacated":
            self._closing.conclude(run)
        elif verb == b"gate" and (gate := run.gate):
            run.then(lambda: self._hooks.open_gate(run, gate))
        elif verb == b"held":
            run.then(lambda: self._allocate(run))
        elif verb == b"usage" and isinstance(run.report, Started):
            self._send(Usage(run.job, run.number, run.report.used))
        elif verb in (b"started", b"exiting") and run.report:
            if isinstance(run.report, Started):
                self._log.job(run.job, f"Started, pid = {run.report.session}")
            self._send(run.report)

    def _ended(self, run: Run, report: Ended) -> None:
        if run.discarded:
            self._discard(run)
        else:
            self._send(report)

    async def _allocate(self, run: Run) -> None:
        try:
            await self._host.allocator.allocate(run, run.plan["allocation"], run.held_session)
        except Failure as failure:
            run.order(b"go", {"fate": failure.fate, "note": str(failure)})
        else:
            run.order(b"go")

    async def _switch(self, run: Run, order: Pause) -> None:
        try:
            if order.paused != run.paused:
                await self._host.allocator.switch(run, order.paused)
        except errors.PbsError as error:
            self._done(order.ticket, error.code, error.hint)
        else:
            self._pause(run, order.paused)
            self._done(order.ticket)
