"""This MoM's hooks: it runs those about the host, and tells the server what any of them has set."""

import asyncio
import subprocess
from collections.abc import Callable

from qyard.home import Home
from qyard.hooks.events import Event, Objects, Verdict, merged
from qyard.hooks.pool import Pool
from qyard.model.attributes.hooks import NEEDS_EVENT
from qyard.model.hook import Hook, Texts
from qyard.model.messages import HookEdits, HookSet, Report
from qyard.mom.log import ERROR, Log

_FOLDER = "mom_priv/hooks"
_PATIENCE_SECONDS = 0.1
# For a server that is away. The oldest go first.
_MOST_UNSENT = 1000
_MAY_OFFLINE = NEEDS_EVENT["offline_vnodes"]


class HostHooks:
    def __init__(self, home: Home, log: Log) -> None:
        self._name = home.host_name
        self._log = log
        self.pool = Pool(home, home.path(_FOLDER), log.write, _PATIENCE_SECONDS)
        # The vnodes as the MoM has found them, and the resources that hooks have given them since.
        self.inventory: dict[str, Texts] = {}
        self._offered: Objects = {}
        # Set once the server has sent the hooks, and those for the start have run.
        self.ready = asyncio.Event()
        self.offlined_at_start = False
        # Describes the running jobs, and gives what takes a periodic hook's verdict on them.
        self.survey_jobs: Callable[[], tuple[dict[str, Texts], Callable[[Verdict], HookEdits]]]
        self._send: Callable[[Report], None] | None = None
        self._unsent: list[HookEdits] = []
        self._startup: asyncio.Task[None] | None = None

    def linked(self, send: Callable[[Report], None] | None) -> None:
        self._send = send
        while send and self._unsent:
            send(self._unsent.pop(0))

    def send(self, report: Report) -> None:
        if self._send:
            self._send(report)

    def configure(self, order: HookSet) -> None:
        self.pool.configure(order.hooks, order.resources)
        self.pool.repeat("exechost_periodic", self._periodic, at_once=True)
        if self._startup is None and not self.ready.is_set():
            self.start_up()

    def start_up(self) -> None:
        if "exechost_startup" not in self.pool.by_event:
            self.ready.set()
        elif self._startup is None or self._startup.done():
            self._startup = asyncio.create_task(self._start_up())

    def reread(self) -> None:
        if self.ready.is_set():
            self.pool.refresh()
            self.start_up()

    async def _start_up(self) -> None:
        hooks = self.pool.by_event.get("exechost_startup", [])
        verdict = await self.pool.run(self.event("exechost_startup", self.vnodes()))
        clears = any("clear_vnodes_upon_recovery" in hook.fail_actions for hook in hooks)
        report = self.take("exechost_startup", verdict, HookEdits(recovered=clears and not verdict.failed))
        offlined = any(texts.get("state") == "offline" for texts in report.vnodes.values())
        self.offlined_at_start = offlined or bool(report.failed)
        self.ready.set()

    async def _periodic(self, hook: Hook) -> None:
        await self.ready.wait()
        jobs, judge = self.survey_jobs()
        verdict = await self.pool.run_one(hook, self.event("exechost_periodic", self.vnodes(), job_list=jobs))
        self.take("exechost_periodic", verdict, judge(verdict))

    def vnodes(self) -> dict[str, Texts]:
        return merged({"vnode_list": self.inventory}, self._offered)["vnode_list"]

    def event(self, name: str, vnodes: dict[str, Texts], **members: dict[str, Texts]) -> Event:
        return Event(name, "pbs_mom", self._name, {"vnode_list": vnodes, **members})

    def take(self, event: str, verdict: Verdict, report: HookEdits) -> HookEdits:
        """Add the verdict's word on the host to a report, and send that."""
        if verdict.refusal and event.startswith("exechost"):
            self._log.write(ERROR, "Hook", event, verdict.refusal)
        report.vnodes, report.types = verdict.edits.get("vnode_list", {}), verdict.types
        offered = {
            name: {key: text for key, text in texts.items() if "." in key} for name, texts in report.vnodes.items()
        }
        self._offered = merged(self._offered, {"vnode_list": offered})
        for hook in self.pool.by_event.get(event, ()):
            if hook.name == verdict.failed and "offline_vnodes" in hook.fail_actions and event in _MAY_OFFLINE:
                report.failed = hook.name
        if report != HookEdits():
            self._unsent = [*self._unsent[-_MOST_UNSENT:], report]
            self.linked(self._send)
        if verdict.reboot:
            self._log.mom(f"a hook requested for host to be rebooted: {verdict.reboot}", ERROR)
            # A moment later, so that the server has heard what the hook set.
            asyncio.get_running_loop().call_later(1, lambda: subprocess.Popen(verdict.reboot, shell=True))
        return report
