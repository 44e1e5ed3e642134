"""`python -m qyard.hooks.execution CONF_FILE FOLDER`: a worker, which runs the hooks that its daemon sends it.

The server's events run in this process, which is quick. A MoM's run in a fork, which may become the job's user.
"""

import ctypes
import faulthandler
import grp
import linecache
import os
import pwd
import signal
import socket
import sys
import threading
import traceback
from types import CodeType

from qyard.home import Home
from qyard.hooks import pbs
from qyard.hooks.events import HEADER, Call, Event, Line, Verdict, failure, framed
from qyard.hooks.pbs import context
from qyard.model.attributes.hooks import NEEDS_EVENT
from qyard.model.codec import Decoder
from qyard.model.effects import ERROR
from qyard.model.hook import MOM_EVENTS, Hook
from qyard.model.resources import Catalog

_PR_SET_PDEATHSIG = 1
# A fork's exit status once it has sent its verdict.
_ANSWERED = 113
_CONFIG_VARIABLE = "PBS_HOOK_CONFIG_FILE"
_prctl = ctypes.CDLL(None).prctl


class Executor:
    def __init__(self, conf_file: str, folder: str) -> None:
        self._channel = socket.socket(fileno=os.dup(0))
        self._sending = threading.Lock()
        with open(os.devnull) as null:
            os.dup2(null.fileno(), 0)
        self._folder = folder
        self._scratch = os.path.join(folder, "tmp")
        os.makedirs(self._scratch, 0o750, exist_ok=True)
        os.chmod(folder, 0o700)  # Configuration files often hold passwords.
        self._hooks: dict[str, Hook] = {}
        self._code: dict[str, CodeType] = {}
        self._home, context.send = Home(conf_file), self._send
        os.environ["PBS_CONF_FILE"] = conf_file
        sys.modules["pbs"] = pbs
        self._clean = _Surroundings()

    def serve(self) -> None:
        decode, calls = Decoder[Call](Call).decode, self._channel.makefile("rb")
        while header := calls.read(HEADER):
            call = decode(calls.read(int.from_bytes(header)))
            if call.resources is not None:
                context.catalog = Catalog()
                context.catalog.update({resource.name: resource for resource in call.resources})
            if call.hook:
                self._install(call.hook)
            if call.event.name in MOM_EVENTS:
                self._run_forked(self._hooks[call.name], call.event)
            else:
                verdict = self._run(self._hooks[call.name], call.event)
                verdict.spoiled = not self._clean.restore()
                self._send(verdict)

    def _send(self, message: Line | Verdict) -> None:
        with self._sending:
            self._channel.sendall(framed(message))

    def _config_path(self, hook: Hook) -> str:
        return os.path.join(self._folder, f"{hook.name}.CF")

    def _install(self, hook: Hook) -> None:
        self._hooks[hook.name] = hook
        name = f"{hook.name}.PY"
        self._code[hook.name] = compile(hook.script, name, "exec", dont_inherit=True)
        linecache.cache[name] = len(hook.script), None, hook.script.decode(errors="replace").splitlines(True), name
        if hook.config:
            with open(draft := f"{self._config_path(hook)}.{os.getpid()}", "wb") as file:
                file.write(hook.config)
            os.rename(draft, self._config_path(hook))

    def _run_forked(self, hook: Hook, event: Event) -> None:
        if not (pid := os.fork()):
            try:
                self._send(self._run(hook, event))
                os._exit(_ANSWERED)
            finally:
                traceback.print_exc()
                os._exit(1)
        # At an alarm, the fork needs the time to print its traceback.
        signal.signal(signal.SIGTERM, lambda *_: None)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        if status < 0:
            if -status != signal.SIGKILL:
                signal.signal(-status, signal.SIG_DFL)
            signal.raise_signal(-status)
        if status != _ANSWERED:
            os._exit(status)

    def _run(self, hook: Hook, event: Event) -> Verdict:
        pid = os.getpid()
        run = context.run = context.Run(self._home, hook, event)
        try:
            os.chdir(self._scratch)
            self._equip(run)
            try:
                # Hooks test for this name to tell a run by PBS from one by hand.
                exec(self._code[hook.name], {"__name__": "builtins", "pbs": pbs})
            except SystemExit:
                pass
            return pbs.events.verdict_of(run)
        except BaseException as error:
            self._complain(hook, event, error)
            return failure(hook.name)
        finally:
            if os.getpid() != pid:  # The hook forked, and its child came back here.
                os._exit(0)

    def _equip(self, run: context.Run) -> None:
        config = self._config_path(run.hook) if run.hook.config else None
        if run.hook.settings["user"] == "pbsuser" and run.event.name in NEEDS_EVENT["pbsuser"]:
            run.as_user = True
            _become_user(run.event)
            if config:
                os.write(copy := os.memfd_create("config"), run.hook.config)
                config = f"/proc/self/fd/{copy}"
        if run.event.name in MOM_EVENTS:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            _die_with_parent()
        if config:
            os.environ[_CONFIG_VARIABLE] = config
        pbs.hook_config_filename, pbs.pbs_conf = config, pbs.get_pbs_conf()
        faulthandler.register(signal.SIGTERM, 2, chain=True)

    def _complain(self, hook: Hook, event: Event, error: BaseException) -> None:
        own_frames = error.__traceback__ and error.__traceback__.tb_next
        text = "".join(traceback.format_exception(type(error), error, own_frames))
        for line in (f"{event.name} hook '{hook.name}' encountered an exception", *text.splitlines()):
            self._send(Line(ERROR, "", line))


class _Surroundings:
    """What a run may change beside its globals, and the next must not find changed."""

    def __init__(self) -> None:
        self._environment = dict(os.environ)
        # Comparing the raw variables is a hundred times quicker than comparing os.environ.
        self._raw: dict[bytes, bytes] = vars(os.environ)["_data"]
        self._raw_before = self._raw.copy()
        self._streams = sys.stdout, sys.stderr
        self._path = sys.path.copy()
        self._module = vars(pbs).copy()
        self._ids = os.getresuid(), os.getresgid()
        os.umask(umask := os.umask(0))
        self._umask = umask

    def restore(self) -> bool:
        """Returns whether that was possible."""
        if self._raw != self._raw_before:
            for name in os.environ.keys() - self._environment.keys():
                del os.environ[name]
            os.environ.update(self._environment)
        sys.path[:] = self._path
        sys.stdout, sys.stderr = self._streams
        for name in vars(pbs).keys() - self._module.keys() if len(vars(pbs)) != len(self._module) else ():
            delattr(pbs, name)
        vars(pbs).update(self._module)
        os.umask(self._umask)
        signal.alarm(0)
        return self._ids == (os.getresuid(), os.getresgid()) and not (sys.stdout.closed or sys.stderr.closed)


def _become_user(event: Event) -> None:
    (job,) = event.objects["job"].values()
    account = pwd.getpwnam(job["euser"])
    event.streams = [os.path.realpath(path) for path in event.streams]
    if os.geteuid() == 0:
        os.initgroups(account.pw_name, account.pw_gid)
        group = job.get("egroup") or str(account.pw_gid)
        os.setgid(int(group) if group.isdecimal() else grp.getgrnam(group).gr_gid)
        os.setuid(account.pw_uid)
    os.environ.update(HOME=account.pw_dir, USER=account.pw_name, LOGNAME=account.pw_name)
    os.chdir(account.pw_dir if os.access(account.pw_dir, os.X_OK) else "/")


def _die_with_parent() -> None:
    _prctl(_PR_SET_PDEATHSIG, *map(ctypes.c_ulong, (signal.SIGKILL, 0, 0, 0)))


if __name__ == "__main__":
    _die_with_parent()
    faulthandler.enable()
    executor = Executor(*sys.argv[1:])
    del sys.argv[1:]
    executor.serve()
    os._exit(0)
