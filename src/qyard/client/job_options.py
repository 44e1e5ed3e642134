"""The options of qsub and qalter, and the job attributes that they stand for."""

import os

from qyard.client import syntax
from qyard.client.options import Command, Option, UsageError, illegal
from qyard.model import bounds, errors
from qyard.model.errors import PbsError

RESOURCE = "Resource_List."

JOB_OPTIONS = [
    Option("-a", "DATE", "start no earlier than [[[[CC]YY]MM]DD]hhmm[.SS]", "Execution_Time"),
    Option("-A", "ACCOUNT", "the account to charge", "Account_Name"),
    Option("-c", "n|u", "no checkpoints; qyard takes none, so other values are refused", "Checkpoint"),
    Option("-e", "PATH", "the file or folder for standard error", "Error_Path"),
    Option("-j", "oe|eo|n", "join both streams in the output file (oe) or the error file (eo)", "Join_Path"),
    Option("-k", "STREAMS", "keep o, e or both in the home folder; with d, write straight to the file", "Keep_Files"),
    Option("-l", "NAME=VALUE,...", "resources, such as select=2:ncpus=4:mem=8gb,walltime=1:00:00"),
    Option("-m", "EVENTS", "mail on a(bort), b(egin), e(nd), for subjobs too (j), or n(ever)", "Mail_Points"),
    Option("-M", "ADDRESS,...", "who gets the mail", "Mail_Users"),
    Option("-N", "NAME", "the job's name", "Job_Name"),
    Option("-o", "PATH", "the file or folder for standard output", "Output_Path"),
    Option("-p", "PRIORITY", "from -1024 to 1023", "Priority"),
    Option("-P", "PROJECT", "the job's project", "project"),
    Option("-r", "y|n", "whether the job may be run again", "Rerunable", choices=("y", "n")),
    Option("-R", "STREAMS", "remove o, e or both if the job succeeds", "Remove_Files"),
    Option("-S", "SHELL", "the program that runs the script", "Shell_Path_List"),
    Option("-u", "USER", "the user to run as", "User_List"),
    Option("-W", "NAME=VALUE,...", "other attributes, such as depend=afterok:7, block=true or umask=027"),
]

QSUB = Command(
    "qsub",
    "Submit a job. The script comes from standard input if none is named.",
    ["[OPTION...] [SCRIPT]", "[OPTION...] -- PROGRAM [ARGUMENT...]"],
    [
        *JOB_OPTIONS,
        Option("-C", "PREFIX", "what starts a directive, in place of #PBS; empty for no directives"),
        Option("-f", "", "stay in the foreground, as qsub always does"),
        Option("-h", "", "hold the job until qrls", "Hold_Types"),
        Option("-J", "INDICES[%MAX]", "an array, such as 1-100, 0-90:10 or 3,9,20-30; at most MAX run at once"),
        Option("-q", "QUEUE", "the queue, or a reservation's"),
        Option("-v", "NAME[=VALUE],...", "variables for the job; a bare name takes its present value"),
        Option("-V", "", "pass the whole environment to the job"),
        Option("-z", "", "do not print the job's id"),
        Option("-d", "FOLDER", "start the job in this folder (Torque)"),
        Option("-t", "INDICES[%MAX]", "the same as -J (Torque)"),
        Option("-w", "FOLDER", "the value of PBS_O_WORKDIR (Torque)"),
        Option("-I", "", "make this terminal the job's; of a script, only the directives count", "interactive"),
        Option("-X", "", "qyard does not forward X11", refused=True),
    ],
)

_NEVER_EMPTY = ("-e", "-o", "-M", "-N", "-S", "-u", "-j", "-k", "-m", "-p", "-R", "-h")


class Origin:
    """Where a job is submitted from: this process. A gateway puts its caller's in its place."""

    def variables(self) -> dict[str, str]:
        return dict(os.environ)

    def variable(self, name: str) -> str | None:
        return os.environ.get(name)

    def folder(self) -> str:
        return working_folder()

    def is_folder(self, path: str) -> bool | None:
        """None if there is no telling."""
        return os.path.isdir(path)


HERE = Origin()


def attributes_of(option: Option, value: str, origin: Origin = HERE) -> list[tuple[str, str]]:
    """The job attributes that one option sets. Only their form is checked here: values are the server's to judge."""
    try:
        return _attributes_of(option, value, origin)
    except ValueError as error:
        raise illegal(option.flag, str(error)) from None


def _attributes_of(option: Option, value: str, origin: Origin) -> list[tuple[str, str]]:
    if option.value and not value and option.flag in _NEVER_EMPTY:
        raise ValueError("the value is empty")
    match option.flag:
        case "-l":
            return [(RESOURCE + name, text) for name, text in syntax.parse_pairs(value, lists=False)]
        case "-W":
            return syntax.parse_pairs(value, lists=True)
        case "-J" | "-t":
            indices, percent, limit = value.partition("%")
            if not indices or (percent and not limit):
                raise ValueError("write FIRST-LAST[:STEP][%MAX], or a list of such ranges")
            return [("array_indices_submitted", indices), *[("max_run_subjobs", limit)] * len(percent)]
        case "-c" if value not in ("n", "u"):
            raise ValueError("qyard does not checkpoint jobs")
        case "-a":
            value = str(syntax.parse_date(value))
        case "-o" | "-e":
            value = stream_path(value, origin)
        case "-r":
            value = str(value == "y")
        case "-I":
            value = "True"
        case "-h":
            value = value or "u"
    return [(option.attribute, value)] if option.attribute else []


def working_folder() -> str:
    """As the user's shell names it, since a path through a link may be the one that other hosts know."""
    try:
        named = os.environ.get("PWD", "")
        if named.startswith("/") and os.path.exists(named) and os.path.samefile(named, "."):
            return named
        return os.getcwd()
    except OSError as error:
        raise UsageError("cannot find the current directory", str(error.strerror), status=3) from None


def stream_path(path: str, origin: Origin = HERE) -> str:
    """[HOST:]PATH. Without a host the path is made absolute, and ends in a slash if it is a folder."""
    host, colon, _ = path.partition(":")
    if colon and "/" not in host:
        return path
    if not path.startswith("/"):
        path = os.path.join(origin.folder(), path)
    return os.path.join(path, "") if origin.is_folder(path) else path


def blame(error: PbsError, flags: dict[str, str], values: dict[str, str]) -> UsageError | None:
    """The refusal of a value as a complaint about the option that gave it, where PBS words it so."""
    flag = flags.get(error.attribute)
    if not flag or flag == "-l":
        return None
    if error.attribute == "Job_Name" and len(values["Job_Name"]) > bounds.JOB_NAME_LENGTH:
        return UsageError("Job name is too long", error.hint)
    return illegal(flag, error.hint) if error.message == errors.TEXTS[errors.BADATVAL] else None
