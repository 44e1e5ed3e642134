"""What a run goes through between the keeper's last word and the report of its end."""

from collections.abc import Callable

from qyard.keeper.plan import Outcome
from qyard.model.messages import Ended
from qyard.mom.host import Host
from qyard.mom.runs.health import Health, is_suspect
from qyard.mom.runs.job_hooks import JobHooks
from qyard.mom.runs.run import Run, report_of


class Closing:
    def __init__(self, host: Host, health: Health, hooks: JobHooks, ended: Callable[[Run, Ended], None]) -> None:
        self._host = host
        self._log = host.log
        self._health = health
        self._hooks = hooks
        self._ended = ended

    def conclude(self, run: Run) -> None:
        """An allocation is released as soon as the run has vacated it, which may be before it has an outcome."""
        outcome = run.outcome
        if "allocation" in run.plan or (outcome and (is_suspect(outcome) or self._hooks.await_end(run))):
            run.then(lambda: self._take_steps(run))
        elif outcome:
            self._report(run, outcome, node_fault=False)

    async def _take_steps(self, run: Run) -> None:
        if "allocation" in run.plan and not run.memo.get("released"):
            await self._host.allocator.release(run)
            run.remember(released=True)
        if not (outcome := run.outcome) or isinstance(run.report, Ended):
            return
        if trouble := is_suspect(outcome) and await self._health.examine():
            outcome["fate"], outcome["note"] = "retry", f"{self._host.home.host_name} is out of service: {trouble}"
        if self._hooks.await_end(run):
            await self._hooks.close(run, outcome)
        self._report(run, outcome, bool(trouble))

    def _report(self, run: Run, outcome: Outcome, node_fault: bool) -> None:
        if run.memo:
            outcome.update(run.memo.get("closed", {}))
            outcome["used"] = run.used(outcome["used"])
        if outcome["session"] and run.report is None:
            self._log.job(run.job, f"Started, pid = {outcome['session']}")
        run.report = ended = report_of(run.job, run.number, outcome, node_fault)
        if ended.note:
            self._log.job(run.job, ended.note)
        used = " ".join(f"{name}={ended.used[name]}" for name in ("walltime", "cput", "mem") if name in ended.used)
        self._log.job(run.job, f"Terminated, Exit_status={ended.exit_status} {used}")
        self._ended(run, ended)
