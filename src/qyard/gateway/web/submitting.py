"""Submits a job as qsub would for the caller: with directives and the site's defaults, and none of this process's."""

import os
import pwd

from qyard.client.job_options import Origin, stream_path
from qyard.client.submission import Layer, Submission
from qyard.gateway.web import translate
from qyard.gateway.web.calls import Call
from qyard.gateway.web.schemas import NewJob, Nothing
from qyard.model import errors
from qyard.model.errors import PbsError
from qyard.model.request import SET

_REFUSED = {"Variable_List": "give the job's variables in `env`", "block": "follow /events to hear of the job's end"}


class CallersOrigin(Origin):
    def __init__(self, user: str, job: NewJob) -> None:
        try:
            account = pwd.getpwnam(user)
            login = {"HOME": account.pw_dir, "SHELL": account.pw_shell}
        except KeyError:
            login = {}
        self._variables = login | {"LOGNAME": user} | job.env
        self._folder = job.workdir or login.get("HOME", "")
        if not os.path.isabs(self._folder):
            raise PbsError(errors.BADATVAL, "give `workdir`, as an absolute path")

    def variables(self) -> dict[str, str]:
        return self._variables

    def variable(self, name: str) -> str | None:
        return self._variables.get(name)

    def folder(self) -> str:
        return self._folder

    def is_folder(self, path: str) -> None:
        """This process may see what the caller may not."""


async def submit(call: Call, query: Nothing, job: NewJob) -> object:
    submission = Submission(_asked(call.bearer.user, job), job.script.encode(), "", job.command)
    while True:
        options, changes, script = submission.request()
        if any(name == "interactive" for name, _, _ in changes):
            raise PbsError(errors.NOSUP, "an interactive job needs a terminal: use qsub -I")
        try:
            (job_id,) = await call.ask("submit", [], options | ({"key": job.key} if job.key else {}), changes, script)
        except PbsError as error:
            if not submission.adapt_to(error):
                raise
        else:
            return {"id": job_id}


def _asked(user: str, job: NewJob) -> Layer:
    if bool(job.script) == bool(job.command):
        raise PbsError(errors.IVALREQ, "give either `script` or `command`")
    for name in _REFUSED.keys() & job.attributes.keys():
        raise PbsError(errors.BADATVAL, _REFUSED[name], attribute=name)
    if any(not name or "=" in name for name in job.env):
        raise PbsError(errors.BADATVAL, "a variable's name is not empty and has no =", attribute="Variable_List")
    asked = Layer(origin := CallersOrigin(user, job))
    asked.variables = dict(job.env)
    asked.settings = {"-q": job.queue} if job.queue else {}
    asked.attributes = {name: text for name, how, text in translate.changes(job.attributes) if how == SET}
    asked.attributes["block"] = "false"
    for name in asked.attributes.keys() & {"Output_Path", "Error_Path"}:
        asked.attributes[name] = stream_path(asked.attributes[name], origin)
    return asked
