"""One run from its first file to its last, as its shepherd goes through it."""

import errno
import os
from typing import Any

from qyard.keeper.control import account, command, processes, room
from qyard.keeper.control.cgroups import Cgroup
from qyard.keeper.control.flock import Flock
from qyard.keeper.control.meter import Meter
from qyard.keeper.control.spawn import CANNOT_EXECUTE, PER_PROCESS, Held, Program, spawn
from qyard.keeper.plan import STATUSES, Failure, Fate, Outcome, Payload, Plan, cause, outcome_of
from qyard.keeper.remote.conduit import Packet, unpack
from qyard.keeper.remote.tasks import Tasks
from qyard.keeper.runs.hook_gates import Gates
from qyard.keeper.runs.remains import Remains
from qyard.keeper.runs.script import Script
from qyard.keeper.runs.site_scripts import Site
from qyard.keeper.storage.files import Files, unlink
from qyard.keeper.storage.slates import Slates
from qyard.keeper.storage.staging import Staging
from qyard.keeper.storage.streams import Streams

_NOT_BEGUN = ("unstarted", "failed", "stagein", "retry", "refused", "hook_rerun")
_SHORTAGES = (errno.EAGAIN, errno.ENOMEM, errno.ENFILE, errno.EMFILE)


class Life:
    def __init__(self, run: bytes, plan: Plan, flock: Flock, cgroup: Cgroup | None, slates: Slates) -> None:
        flock.begin(run, self._obey)
        os.umask(plan["umask"])
        self._plan = plan
        self._flock = flock
        self._slates = slates
        self._meter = Meter(plan, flock, cgroup)
        self._outcome = outcome_of("", "")
        self._gates = Gates(plan, flock, self._interrupted)
        self._script: Script | None = None
        self._streams: Streams | None = None
        self._tasks: Tasks | None = None
        # Orders that came before the script began.
        self._deferred: list[tuple[bytes, Any]] = []
        self._called_off: Failure | None = None
        self._go = self._discarded = self._over = self._exiting = self._epilogue_due = False

    def _equip(self) -> None:
        owner = account.look_up(self._plan["user"], self._plan["group"])
        self._files = Files(self._plan, owner, self._flock, self._slow, self._interrupted)
        self._streams = self._make_streams()
        self._staging = Staging(self._files)
        self._site = Site(self._files, self._streams, self._flock) if "site" in self._plan else None
        self._outcome["jobdir"] = self._files.jobdir

    def _make_streams(self) -> Streams:
        return Streams(self._files)

    def _make_script(self) -> Script:
        assert self._streams
        return Script(self._plan, self._outcome, self._flock, self._meter, self._streams)

    def live(self, payload: Payload) -> Outcome:
        try:
            self._equip()
            self._execute(self._gates.launch(self._prepare(payload), is_script=not payload["command"]))
        except Failure as failure:
            self._fail(self._called_off or failure)
        except OSError as error:
            self._fail(
                Failure("lost", f"the node failed: {cause(error)}") if self._script else Failure("retry", cause(error))
            )
        return self._finish()

    def mourn(self, remains: Remains, folder: str) -> Outcome:
        """Finish a run that another shepherd began."""
        self._over = self._exiting = True
        self._slates.scratch.discard()
        if will := remains.will(folder, lambda: self._discarded):
            return will
        remains.kill_orphans()
        self._outcome = remains.outcome()
        self._epilogue_due = bool(self._outcome["session"]) and not remains.had_epilogue
        try:
            self._equip()
            assert self._streams
            self._streams.reopen()
        except (Failure, OSError) as error:
            self._epilogue_due = False
            self._flock.report(b"log", f"cannot reach the job's output: {cause(error)}")
        return self._finish()

    def _prepare(self, payload: Payload) -> Program:
        plan, files, streams, slates = self._plan, self._files, self._streams, self._slates
        assert streams
        try:
            self._gates.begin(payload)
        finally:
            with files.account.acting():
                streams.open_direct(keep=plan["rerun"])
            streams.open_spooled()
        room.require_space(os.path.dirname(plan["tmpdir"]))
        streams.require_space()
        slates.scratch.make(plan["tmpdir"], files.account)
        if "sandbox" in plan:
            self._make_sandbox()
        slates.nodes.install(plan["node_file"], payload["nodes"].encode(), files.account)
        if words := payload["command"]:
            start = command.Command(words[0], words)
        else:
            script = command.clean_script(payload["script"])
            slates.script.install(plan["script_file"], script, files.account)
            start = command.for_script(script, plan["script_file"], payload, files.account.shell)
        self._staging.stage_in()
        environment = payload["environment"] | files.account.variables()
        environment["PBS_JOBDIR"] = files.jobdir
        directory = os.path.join(files.jobdir, "" if "sandbox" in plan else environment.get("PBS_O_INITDIR", ""))
        return Program(start, environment, directory.rstrip("/") or "/", streams.output, streams.error, files.account)

    def _make_sandbox(self) -> None:
        if os.path.isabs(self._plan["sandbox"]):
            room.require_space(os.path.dirname(self._files.jobdir))
        try:
            with self._files.account.acting():
                os.mkdir(self._files.jobdir, 0o700)
        except OSError as error:
            raise Failure("failed", f"cannot make its sandbox: {cause(error)}") from None

    def _execute(self, program: Program) -> None:
        flock, meter = self._flock, self._meter
        if not self._start(program):
            return
        self._program = program
        script = self._script = self._make_script()
        meter.born()
        for verb, order in self._deferred:
            self._obey(verb, order)
        script.watch()
        self._over = True
        if not flock.childless or flock.guests:
            self._slow()
            script.await_stragglers()
            flock.cull()
        meter.stop()

    def _start(self, program: Program) -> bool:
        if "allocation" in self._plan or not PER_PROCESS.isdisjoint(self._plan["limits"]):
            self._start_held(program)
            return True
        return self._start_at_once(program)

    def _start_at_once(self, program: Program) -> bool:
        self._prologue()
        self._meter.confine()
        try:
            self._outcome["session"] = self._flock.adopt(spawn(program))
        except (OSError, ValueError) as error:
            if isinstance(error, OSError) and error.errno in _SHORTAGES:
                raise Failure("retry", f"cannot start a process as {self._plan['user']}: {error.strerror}") from None
            assert self._streams
            self._outcome["status"], self._outcome["note"] = CANNOT_EXECUTE, program.complaint(error)
            self._streams.tell(self._outcome["note"])
            return False
        return True

    def _start_held(self, program: Program) -> None:
        self._meter.confine()
        held = Held(program, self._plan["limits"])
        self._outcome["session"] = self._flock.adopt(held.pid)
        ready = False
        try:
            self._meter.step_out()
            if "allocation" in self._plan:
                self._flock.report(b"held", {"session": held.pid, "start": processes.start_of(held.pid)})
                self._flock.wait(lambda: self._go or self._called_off)
            self._prologue()
            ready = True
        finally:
            held.release(ready)

    def _prologue(self) -> None:
        self._flock.wait(bool, 0)
        if self._site and not self._called_off:
            self._meter.step_out()
            self._epilogue_due = True
            self._site.prologue(self._interrupted)
        if self._called_off:
            raise self._called_off

    def _fail(self, failure: Failure) -> None:
        self._outcome["fate"], self._outcome["note"] = failure.fate, str(failure)
        if self._streams and str(failure) and failure.fate in ("unstarted", "failed"):
            self._streams.tell(f"=>> PBS: job not started: {failure}")

    def _finish(self) -> Outcome:
        outcome, flock = self._outcome, self._flock
        self._over = True
        flock.cull()
        if self._tasks:
            self._tasks.close()
        if self._script or not outcome["used"]:
            outcome["used"] = self._meter.used()
        if self._streams is None:
            return outcome
        if self._script and "execjob_epilogue" in self._gates.events:
            self._slow()
            self._gates.epilogue(outcome, self._streams.output, self._streams.error)
        if self._site and self._epilogue_due:
            self._slow()
            self._site.epilogue(outcome, STATUSES.get(outcome["fate"], outcome["status"]))
        if "allocation" in self._plan or self._epilogue_due:
            self._slow()
            flock.report(b"vacated")
        self._hand_back(self._streams)
        flock.cull()
        return outcome

    def _hand_back(self, streams: Streams) -> None:
        outcome, fate = self._outcome, self._outcome["fate"]
        again = fate == "rerun" or (fate == "lost" and self._plan["rerunnable"])
        final = not (again or self._discarded or fate in _NOT_BEGUN)
        unsaved = self._staging.stage_out() if final else []
        undelivered = streams.deliver(succeeded=not (fate or outcome["status"] or unsaved), wanted=not self._discarded)
        if not self._discarded:  # By now the job may be running elsewhere, with these very files.
            self._staging.remove_copies()
        self._clear(keep_sandbox=bool(unsaved))
        outcome["delivered"] = not (unsaved or undelivered) if final else None
        outcome["note"] = "; ".join(filter(None, [outcome["note"], *unsaved, *undelivered]))

    def _clear(self, keep_sandbox: bool) -> None:
        plan, files = self._plan, self._files
        unlink(plan["script_file"])
        unlink(plan["node_file"])
        if not self._slates.scratch.keep(plan["tmpdir"], files.account):
            files.remove(plan["tmpdir"])
        if "sandbox" in plan and not keep_sandbox:
            files.remove(files.jobdir)

    def _slow(self) -> None:
        """Before a step that may take a while."""
        self._meter.step_out()
        if self._over and not self._exiting:
            self._exiting = True
            self._outcome["used"] = self._meter.used()
            self._flock.report(b"exiting", self._outcome)

    def _interrupted(self) -> bool:
        return self._discarded or (self._called_off is not None and not self._over)

    def _obey(self, verb: bytes, order: Any) -> None:
        if verb == b"kill":
            self._discarded |= order["discard"]
            self._terminate(order["delay"], "rerun" if order["rerun"] else "", "")
        elif verb == b"forsaken":
            self._terminate(0, "lost", "the keeper of its node was killed")
        elif verb == b"go":
            self._go = True
            if order:
                self._called_off = self._called_off or Failure(order["fate"], order["note"])
        elif verb == b"pass":
            self._gates.answers[order["event"]] = order
        elif verb == b"packet":
            self._hear(unpack(*order))
        elif verb == b"nodes" and self._script and not self._over:
            self._slates.nodes.install(self._plan["node_file"], order.encode(), self._files.account)
        elif verb == b"tell":
            if self._streams:
                self._streams.tell(**order)
        else:
            if verb == b"amend":
                self._meter.amend(order)
            if self._script:
                self._script.obey(verb, order)
            else:
                self._deferred.append((verb, order))

    def _hear(self, packet: Packet) -> None:
        if self._script:
            self._tasks = self._tasks or Tasks(self._flock, self._meter, self._program)
            self._tasks.hear(packet, welcome=not self._over)

    def _terminate(self, delay: float, fate: Fate, note: str) -> None:
        if self._script:
            self._script.terminate(delay, fate)
            if note and self._outcome["fate"] == fate:
                self._outcome["note"] = note
        elif not self._called_off:
            # A job that has not begun can start elsewhere, even if it is not rerunnable.
            self._called_off = Failure("retry" if fate == "lost" else fate or "unstarted", note)
