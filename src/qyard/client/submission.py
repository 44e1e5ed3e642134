"""Makes a job from qsub's options, a script's directives and the site's defaults, and gets it to the server once."""

import os
import time

from qyard.client import syntax
from qyard.client.connection import Connection
from qyard.client.job_options import HERE, QSUB, RESOURCE, Origin, attributes_of, blame
from qyard.client.options import Arguments, UsageError, illegal
from qyard.client.protocol import PAUSE_SECONDS, Change, ConnectionLost, Reply, Unreachable
from qyard.client.script import clean_script, directives
from qyard.client.watching import wait_for
from qyard.model import bounds, errors
from qyard.model.errors import PbsError
from qyard.model.variables import join_command, join_variables

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

RETRY_SECONDS = 60
_ORIGIN_VARIABLES = ("HOME", "LANG", "LOGNAME", "PATH", "MAIL", "SHELL", "TZ")
# Inside a job these describe that job, and -V must not hand them on to another.
_JOB_VARIABLES = (
    "PBS_O_",
    "PBS_ARRAY",
    "PBS_JOB",
    "PBS_NODE",
    "PBS_QUEUE",
    "PBS_TASKNUM",
    "PBS_ENVIRONMENT",
    "PBS_VNODENUM",
    "OMPI_MCA_orte_default_hostfile",
)


class Layer:
    """What one source asks for: the command line, the directives or the site's defaults."""

    def __init__(self, origin: Origin = HERE) -> None:
        self.origin = origin
        self.attributes: dict[str, str] = {}
        self.flags: dict[str, str] = {}
        self.directives: dict[str, str] = {}
        self.settings: dict[str, str] = {}
        self.variables: dict[str, str | None] = {}

    def take(self, arguments: Arguments, directive: str = "") -> None:
        """A repeated option keeps its last value. Among directives a repeated resource keeps its first."""
        self.settings |= arguments.last
        for option, value in arguments.given:
            if option.flag == "-v":
                self._take_variables(value)
            for name, text in attributes_of(option, value, self.origin):
                if name == "max_run_subjobs" and self.flags.get(name, option.flag) != option.flag:
                    raise UsageError("multiple max_run_subjobs values found")
                if not (directive and name.startswith(RESOURCE) and name in self.attributes):
                    self.attributes[name], self.flags[name], self.directives[name] = text, option.flag, directive

    def _take_variables(self, text: str) -> None:
        try:
            self.variables |= syntax.parse_variables(text)
        except ValueError as error:
            raise _no_environment(f"in -v, {error}") from None

    def take_line(self, line: str, *, is_directive: bool) -> None:
        try:
            arguments = QSUB.parse(syntax.split_words(line))
        except ValueError as error:
            raise UsageError(hint=str(error)) from None
        if arguments.operands:
            stray = arguments.operands[0]
            raise UsageError(hint=f"{stray!a} is not an option. Options start with a plain -, and spaces need quotes")
        self.take(arguments, line if is_directive else "")

    def overrule(self, weaker: "Layer") -> "Layer":
        both = Layer(self.origin)
        both.attributes = weaker.attributes | self.attributes
        both.flags = weaker.flags | self.flags
        both.directives = weaker.directives | self.directives
        both.settings = weaker.settings | self.settings
        both.variables = self.variables if "-v" in self.settings or self.variables else weaker.variables
        return both


class Submission:
    """Raises UsageError for what is wrong with the options, and PbsError for what else the server refuses."""

    def __init__(self, asked: Layer, script: bytes, script_path: str, command: list[str]) -> None:
        self._asked = asked
        self._script = clean_script(script)
        self._implied = {"Job_Name": _name_from(script_path)} | (join_command(command) if command else {})
        self.key = os.urandom(16).hex()
        self.job_id = ""
        self._apply("")

    def _apply(self, defaults: str) -> None:
        origin = self._asked.origin
        site, in_script = Layer(origin), Layer(origin)
        try:
            site.take_line(defaults, is_directive=False)
        except UsageError as error:
            raise UsageError("the server's default_qsub_arguments are not valid", str(error), status=2) from None
        usual = origin.variable("PBS_DPREFIX")
        prefix = (site.settings | self._asked.settings).get("-C", "#PBS" if usual is None else usual)
        for directive in directives(self._script, prefix):
            try:
                in_script.take_line(directive, is_directive=True)
            except UsageError as error:
                raise _in_directive(error, directive) from None
        self._defaults = defaults
        self._job = self._asked.overrule(in_script).overrule(site)
        attributes = self._job.attributes
        self.is_interactive = _is_true("interactive", attributes.get("interactive", "false"))
        self.blocks = _is_true("block", attributes.pop("block", "false")) and not self.is_interactive
        self.asks_for_rerun = attributes.get("Rerunable") == "True"
        if self.is_interactive and "array_indices_submitted" in attributes:
            raise UsageError("interactive and array job submission cannot be used together")
        self.is_quiet = "-z" in self._job.settings
        _check_array(self._job.attributes)

    def send(self, connection: Connection, on_accepted: "Callable[[str], object] | None" = None) -> list[str]:
        """Submit, and for a job that blocks wait too and return the values of `wait`."""

        def accepted(values: list[str]) -> None:
            self.job_id = values[0]
            if on_accepted:
                on_accepted(self.job_id)

        try:
            reply = self._send_until_answered(connection, accepted)
        except Unreachable:
            if not self.job_id:
                raise
            return wait_for(connection, self.job_id)
        if not self.job_id:
            accepted(reply.values)
        return reply.values

    def _send_until_answered(self, connection: Connection, on_note: "Callable[[list[str]], None]") -> Reply:
        """If the server dies meanwhile, the key lets its successor tell whether it has the job already."""
        deadline = None
        while True:
            try:
                return connection.request("submit", [], *self.request(connection.local), on_note=on_note)
            except Unreachable as error:
                if self.job_id or (deadline is None and not isinstance(error, ConnectionLost)):
                    raise
                deadline = deadline or time.monotonic() + RETRY_SECONDS
                if time.monotonic() > deadline:
                    cause = "The server went away before it answered, so the job may have been submitted"
                    raise ConnectionLost(connection.server_name, cause) from None
                time.sleep(PAUSE_SECONDS)
            except PbsError as error:
                if not self.adapt_to(error):
                    raise self._reworded(error) from None

    def adapt_to(self, error: PbsError) -> bool:
        """Whether the refusal only told of the site's defaults, so that the request is worth making again."""
        if error.code != errors.FORCE_QSUB_UPDATE or error.hint == self._defaults:
            return False
        self._apply(error.hint)
        return True

    def request(self, local: "Callable[[str], str]" = str) -> tuple[dict[str, str], list[Change], bytes]:
        """The options, changes and data of `submit`. `local` takes the server's name off a queue's."""
        options = {"key": self.key, "defaults": self._defaults}
        if queue := local(self._job.settings.get("-q", "")):
            options["queue"] = queue
        if self.blocks:
            options["block"] = "1"
        attributes = self._implied | self._job.attributes | {"Variable_List": join_variables(_environment(self._job))}
        changes = [(name, "=", value) for name, value in attributes.items() if value or name.startswith(RESOURCE)]
        return options, changes, b"" if self.is_interactive else self._script

    def _reworded(self, error: PbsError) -> Exception:
        if (complaint := blame(error, self._job.flags, self._job.attributes)) is None:
            return error
        directive = self._job.directives.get(error.attribute)
        return _in_directive(complaint, directive) if directive else complaint


class DirectiveError(UsageError):
    directive = ""


def _in_directive(cause: UsageError, directive: str) -> DirectiveError:
    error = DirectiveError(cause.message, cause.hint, status=1)
    error.directive = directive
    error.args = (f"in the directive {directive!r}: {cause}",)
    return error


def _name_from(script_path: str) -> str:
    name = os.path.basename(script_path)[: bounds.JOB_NAME_LENGTH] or "STDIN"
    return "".join([letter if letter in "-_+." or (letter.isalnum() and letter.isascii()) else "_" for letter in name])


def _is_true(name: str, text: str) -> bool:
    if text.lower() not in ("true", "t", "yes", "y", "1", "false", "f", "no", "n", "0"):
        raise illegal("-W", f"{name} is true or false")
    return text[0] in "tTyY1"


def _check_array(attributes: dict[str, str]) -> None:
    if "array_indices_submitted" not in attributes:
        if "j" in attributes.get("Mail_Points", ""):
            raise UsageError("mail option 'j' can not be used without array job", status=1)
    elif attributes.get("Rerunable") == "False":
        raise UsageError(" cannot submit non-rerunable Array Job", status=2)


def _environment(job: Layer) -> dict[str, str]:
    origin = job.origin
    variables = {"PBS_O_" + name: text for name in _ORIGIN_VARIABLES if (text := origin.variable(name)) is not None}
    here = origin.folder()
    variables["PBS_O_WORKDIR"] = here
    variables["PBS_O_SYSTEM"] = os.uname().sysname
    for flag, names in (("-d", ("PBS_O_WORKDIR", "PBS_O_INITDIR")), ("-w", ("PBS_O_WORKDIR",))):
        if flag in job.settings:
            folder = os.path.normpath(os.path.join(here, job.settings[flag]))
            if origin.is_folder(folder) is False:
                raise illegal(flag, f"{folder} is not a folder")
            variables |= dict.fromkeys(names, folder)
    if "-V" in job.settings:
        variables |= {name: value for name, value in origin.variables().items() if not name.startswith(_JOB_VARIABLES)}
    for name, value in job.variables.items():
        if value is None and (value := origin.variable(name)) is None:
            raise _no_environment(
                f"-v names {name!r}, which is not set. A value with a comma needs quotes: \"A='1,2'\""
            )
        variables[name] = value
    return variables


def _no_environment(cause: str) -> UsageError:
    return UsageError("cannot send environment with the job", cause, status=1)
