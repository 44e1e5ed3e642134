"""Runs a job's hooks where its shepherd waits for them, and at its end."""

from collections.abc import Callable, Iterable
from typing import Any

from qyard.hooks.events import Program, Verdict
from qyard.keeper.plan import STATUSES, Outcome, Plan
from qyard.model.attributes.jobs import JOB
from qyard.model.hook import DELETE, JOB_EVENTS, Texts
from qyard.model.messages import HookEdits, Launch, Started, Usage
from qyard.model.placement import Share, by_vnode
from qyard.model.resources import Catalog
from qyard.model.variables import split_variables
from qyard.mom.hooks import HostHooks
from qyard.mom.log import ERROR, Log
from qyard.mom.runs.run import Run

BEGIN, PROLOGUE, LAUNCH, EPILOGUE, END = JOB_EVENTS
_USED = "resources_used."


def _describe(launch: Launch, server: str) -> Texts:
    texts = JOB.defaults | launch.attrs | {f"Resource_List.{name}": text for name, text in launch.resources.items()}
    texts |= {
        "Job_Name": launch.name,
        "queue": launch.queue,
        "server": server,
        "Output_Path": launch.output,
        "Error_Path": launch.error,
        "Variable_List": launch.variables,
        "exec_vnode": launch.exec_vnode,
    }
    if launch.index is not None:
        texts |= {"array_index": str(launch.index), "array_id": launch.array_id, "array_indices_submitted": ""}
    if launch.sister:
        texts["sister"] = "1"
    return texts | launch.for_hooks


class JobHooks:
    def __init__(self, hooks: HostHooks, log: Log, server: str, runs: Callable[[], Iterable[Run]]) -> None:
        self._hooks = hooks
        self._log = log
        self._server = server
        self._runs = runs
        hooks.survey_jobs = self._survey

    def prepare(self, launch: Launch, plan: Plan) -> None:
        hooked, early = self._hooks.pool.by_event, not self._hooks.ready.is_set()
        if hooked:
            plan["gates"] = [event for event in JOB_EVENTS if event in hooked or (early and event == BEGIN)]
            if launch.sister and LAUNCH in hooked:
                plan["gates"].remove(LAUNCH)
            plan["description"] = _describe(launch, self._server)
            plan["assigned"] = self._assigned(launch)

    def _assigned(self, launch: Launch) -> dict[str, Texts]:
        catalog = Catalog() | {resource.name: resource for resource in self._hooks.pool.resources}
        placement = [[Share(*share) for share in chunk.vnodes.items()] for chunk in launch.chunks]
        return {
            vnode: {
                f"resources_assigned.{name}": catalog[name].text(n) for name, n in amounts.items() if name in catalog
            }
            for vnode, amounts in by_vnode(placement).items()
        }

    def _texts(self, run: Run, outcome: Outcome | None = None) -> Texts:
        texts = {"euser": run.plan["user"], "job_state": "E" if outcome else "R"} | run.plan.get("description", {})
        used: dict[str, str] = {}
        if outcome:
            status = STATUSES.get(outcome["fate"], outcome["status"])
            texts |= {"Exit_status": str(status), "session_id": str(outcome["session"]), "jobdir": outcome["jobdir"]}
            used = outcome["used"]
        elif isinstance(run.report, Started):
            texts |= {"session_id": str(run.report.session), "jobdir": run.report.jobdir, "substate": "42"}
            used = run.report.used
        edits: Texts = run.memo.get("edits", {})
        return texts | edits | {_USED + name: text for name, text in run.used(used).items()}

    def _vnodes(self, run: Run) -> dict[str, Texts]:
        """The host's own vnode, and the job's on this host, with what it has of them as resources_assigned."""
        here = self._hooks.vnodes()
        assigned = {name: taken for name, taken in run.plan.get("assigned", {}).items() if name in here}
        return {name: here[name] | assigned.get(name, {}) for name in (next(iter(here)), *assigned)}

    def _keep(self, run: Run, edits: Texts, report: HookEdits) -> HookEdits:
        """resources_used goes to the server with the run's reports, and the rest in this one."""
        used = {key.removeprefix(_USED): text for key, text in edits.items() if key.startswith(_USED)}
        rest = {key: text for key, text in edits.items() if not key.startswith(_USED)}
        if edits:
            run.remember(used=run.memo.get("used", {}) | used, edits=run.memo.get("edits", {}) | rest)
        if rest:
            report.runs[run.job], report.jobs[run.job] = run.number, rest
        if used and isinstance(run.report, Started):
            run.report.used = run.used(run.report.used)
            self._hooks.send(Usage(run.job, run.number, run.report.used))
        return report

    def _survey(self) -> tuple[dict[str, Texts], Callable[[Verdict], HookEdits]]:
        runs = {run.job: run for run in self._runs() if run.outcome is None and not run.discarded}

        def judge(verdict: Verdict) -> HookEdits:
            report = HookEdits(runs={job: runs[job].number for job in verdict.fates}, fates=verdict.fates)
            for job, edits in verdict.edits.get("job_list", {}).items():
                if job in runs and runs[job].outcome is None:
                    self._keep(runs[job], edits, report)
            return report

        return {job: self._texts(run) for job, run in runs.items()}, judge

    async def _run(self, run: Run, gate: dict[str, Any]) -> Verdict:
        texts = self._texts(run, gate.get("outcome"))
        event = self._hooks.event(gate["event"], self._vnodes(run), job={run.job: texts})
        event.streams = gate.get("streams", [])
        if words := gate.get("words"):
            event.program = Program(words[0], words[1:], gate["environment"])
        verdict = await self._hooks.pool.run(event)
        if verdict.refusal:
            self._log.job(run.job, f"{event.name}: {verdict.refusal}")
        self._hooks.take(event.name, verdict, self._keep(run, verdict.edits_of("job"), HookEdits()))
        return verdict

    async def open_gate(self, run: Run, gate: dict[str, Any]) -> None:
        early = not self._hooks.ready.is_set()
        await self._hooks.ready.wait()
        if run.gate is not gate:
            return
        if gate["event"] == EPILOGUE:
            answer = await self._epilogue(run, gate)
        elif early and self._hooks.offlined_at_start and gate["event"] == BEGIN:
            answer = {"fate": "retry", "note": "an exechost_startup hook has taken the node offline"}
        else:
            answer = await self._before_start(run, gate)
        run.order(b"pass", {"event": gate["event"], **answer})

    async def _before_start(self, run: Run, gate: dict[str, Any]) -> dict[str, Any]:
        before = self._texts(run).get("Variable_List", "")
        verdict = await self._run(run, gate)
        fate = verdict.fates.get(run.job)
        if fate or verdict.refusal:
            ends = fate == DELETE or (not fate and gate["event"] == LAUNCH)
            note = verdict.refusal or f"an {gate['event']} hook asked for its {fate}"
            return {"fate": "refused" if ends else "hook_rerun", "note": note}
        after = verdict.edits_of("job").get("Variable_List", before)
        variables = _difference(split_variables(before), split_variables(after))
        if (program := verdict.program) is None:
            return {"variables": variables}
        variables |= _difference(gate["environment"], program.environment)
        return {"variables": variables, "words": [program.path, *program.arguments]}

    async def _epilogue(self, run: Run, gate: dict[str, Any]) -> dict[str, Any]:
        verdict, answer = await self._run(run, gate), {}
        fate, note = verdict.fates.get(run.job), verdict.refusal
        if fate == DELETE or (not fate and note and not verdict.failed):
            answer = {"fate": "hook_delete", "note": note or "an execjob_epilogue hook deleted it"}
        elif fate and run.plan["rerunnable"]:
            answer = {"fate": "hook_rerun", "note": note or "an execjob_epilogue hook asked for its rerun"}
        elif fate:
            self._log.job(run.job, "a hook asked for its rerun, but it is not rerunnable", ERROR)
        run.remember(epilogue=True)
        return answer

    def await_end(self, run: Run) -> bool:
        """Whether hooks may have yet to hear of the run's end."""
        hooked = self._hooks.pool.by_event
        return ("gates" in run.plan or END in hooked or EPILOGUE in hooked) and "closed" not in run.memo

    async def close(self, run: Run, outcome: Outcome) -> None:
        """A run that began before there was an epilogue hook gets it now, after its files."""
        await self._hooks.ready.wait()
        if not self.await_end(run):
            return
        answer = {}
        if outcome["session"] and "epilogue" not in run.memo and EPILOGUE in self._hooks.pool.by_event:
            answer = await self._epilogue(run, {"event": EPILOGUE, "outcome": outcome})
        await self._run(run, {"event": END, "outcome": outcome})
        run.remember(closed=answer)


def _difference(before: dict[str, str], after: dict[str, str]) -> dict[str, str | None]:
    return {name: after.get(name) for name in before | after if before.get(name) != after.get(name)}
