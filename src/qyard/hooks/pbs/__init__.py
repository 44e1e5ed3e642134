"""The module that hooks import as `pbs`. docs/hooks.md is its reference. It works only inside a worker."""

import os
import sys
from typing import NoReturn

from qyard.hooks.events import Line
from qyard.hooks.pbs import constants, context, events, exceptions, texts
from qyard.hooks.pbs.attributes import pbs_resource
from qyard.hooks.pbs.objects import job, queue, resv, server, vnode
from qyard.hooks.pbs.quantities import duration, pbs_bool, size, size_to_kbytes, vnode_ntype, vnode_sharing, vnode_state
from qyard.hooks.pbs.texts import exec_vnode, pbs_env, place, select, vchunk
from qyard.model import effects, hook

# The worker sets these two for each run.
hook_config_filename: str | None = None
pbs_conf: dict[str, str] = {}
pbs_int, pbs_float, pbs_str, pbs_list, priority = int, float, str, list, int


def event() -> events._Event:
    return events.EVENT


def logmsg(level: int, message: object) -> None:
    always = effects.ERROR if level & constants.FORCE else 0
    classes = effects.SYSTEM | effects.ADMIN if level in constants.LOG_LEVELS.values() else level & ~constants.FORCE
    _log(classes | always, "", message)


def logjobmsg(job_id: object, message: object) -> None:
    _log(effects.JOB, str(job_id), message)


def _log(classes: int, job_id: str, message: object) -> None:
    for line in str(message).splitlines():
        context.send(Line(classes, job_id, line))


def get_hook_config_file() -> str | None:
    return hook_config_filename


def get_pbs_conf() -> dict[str, str]:
    home = context.run.home
    usual = {"PBS_EXEC": os.path.dirname(os.path.dirname(sys.executable)), "PBS_MOM_HOME": "", "PBS_TMPDIR": "/var/tmp"}
    usual |= {"PBS_CP": "/bin/cp", "PBS_ENVIRONMENT": home.path("pbs_environment")}
    return usual | home.settings | {"PBS_HOME": home.root}


def get_pbs_server_name() -> str:
    return context.run.home.server_name


def get_local_nodename() -> str:
    return context.run.home.host_name if context.run.event.name in hook.MOM_EVENTS else context.run.home.server_name


def get_local_host_name() -> str:
    return os.uname().nodename


def reboot(command: str = "/sbin/shutdown -r now") -> NoReturn:
    if context.run.event.name not in hook.MOM_EVENTS or context.run.as_user:
        raise exceptions.EventIncompatibleError("only a MoM's hook that runs as pbsadmin may reboot")
    context.run.verdict.reboot = command
    raise SystemExit(0)


__all__ = [
    "duration",
    "events",
    "exec_vnode",
    "job",
    "pbs_bool",
    "pbs_env",
    "pbs_resource",
    "place",
    "queue",
    "resv",
    "select",
    "server",
    "size",
    "size_to_kbytes",
    "vchunk",
    "vnode",
    "vnode_ntype",
    "vnode_sharing",
    "vnode_state",
]
_MADE = (
    {name: error for name, error in vars(exceptions).items() if name.endswith("Error")} | constants.ALL | texts.TYPES
)
globals().update(_MADE)
# For `from pbs import *`, which must not hide the built-in range.
__all__ += [name for name in (*_MADE, "event", "logmsg", "logjobmsg") if name != "range"]
