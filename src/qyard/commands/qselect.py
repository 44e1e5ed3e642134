from qyard.client import fields, syntax
from qyard.client.connection import Connection
from qyard.client.options import Arguments, Command, Option, UsageError, illegal
from qyard.client.protocol import Change, Refusal
from qyard.commands.shared.console import run, write
from qyard.commands.shared.targets import switches
from qyard.model import errors
from qyard.model.errors import PbsError

_STATES = "BEFHMQRSTUWX"
_OPERATIONS = ("eq", "ne", "lt", "le", "gt", "ge")
_TIMES = {
    "a": "Execution_Time",
    "c": "ctime",
    "e": "etime",
    "g": "eligible_time",
    "m": "mtime",
    "q": "qtime",
    "s": "stime",
    "t": "estimated.start_time",
}

COMMAND = Command(
    "qselect",
    "List the jobs that meet every condition. OP is .eq. .ne. .lt. .le. .gt. or .ge.",
    ["[OPTION...]"],
    [
        Option("-a", "[OP]DATE", "by the time given to qsub -a", "Execution_Time"),
        Option("-A", "ACCOUNT", "by account", "Account_Name"),
        Option("-c", "[OP]INTERVAL", "qyard does not checkpoint jobs", refused=True),
        Option("-h", "TYPES", "with exactly these holds", "Hold_Types"),
        Option("-H", "", "finished jobs only"),
        Option("-J", "", "arrays only; with -T, their subjobs only"),
        Option("-l", "NAME OP VALUE,...", "by resources, such as ncpus.ge.4"),
        Option("-N", "NAME", "by name", "Job_Name"),
        Option("-p", "[OP]PRIORITY", "by priority", "Priority"),
        Option("-P", "PROJECT", "by project", "project"),
        Option("-q", "QUEUE", "in this queue"),
        Option("-r", "y|n", "rerunnable or not", "Rerunable", choices=("y", "n")),
        Option("-s", "STATES", f"in any of these states, of {_STATES}", "job_state"),
        Option("-t", "WHICH[OP]DATE", "by a time: " + ", ".join([f"{key} {name}" for key, name in _TIMES.items()])),
        Option("-T", "", "subjobs in place of their arrays"),
        Option("-u", "USER,...", "by owner", "User_List"),
        Option("-x", "", "finished jobs too"),
    ],
)


def main(arguments: list[str]) -> int:
    return run(COMMAND, arguments, _select)


def _select(arguments: Arguments) -> int:
    if arguments.operands:
        raise UsageError
    conditions = [("job_state", "eq", "FM")] if "-H" in arguments else []
    for option, value in arguments.given:
        try:
            conditions += _conditions(option, value)
        except ValueError as error:
            raise illegal(option.flag, str(error)) from None
    connection = Connection()
    queue = connection.local(arguments.get("-q"))
    options = fields.columns(["job_state"]) | switches(history=bool(arguments.among("xH")), subjobs="-T" in arguments)
    for page in connection.status("job", [queue] if queue else [], options, _refuse, conditions):
        jobs = page[::2]
        if "-J" in arguments:
            jobs = [job for job in jobs if "[" in job]
        if "-T" in arguments:
            jobs = [job for job in jobs if "[]" not in job]
        write("\n".join([*jobs, ""]))
    return 0


def _refuse(refusal: Refusal) -> None:
    raise PbsError(errors.UNKQUE, message="Unknown queue destination") if refusal.code == errors.UNKQUE else refusal


def _conditions(option: Option, value: str) -> list[Change]:
    match option.flag:
        case "-l":
            return [_resource_condition(item) for item in syntax.split_commas(value)]
        case "-a":
            return [_time_condition(option.attribute, value)]
        case "-t" if value[:1] in _TIMES:
            return [_time_condition(_TIMES[value[0]], value[1:])]
        case "-t":
            raise ValueError(f"start with one of the letters {''.join(_TIMES)}")
        case "-p":
            return [(option.attribute, *_comparison(value))]
        case "-s" if not value or value.strip(_STATES):
            raise ValueError(f"the states are {_STATES}")
        case "-r":
            value = str(value == "y")
    return [(option.attribute, "eq", value)] if option.attribute else []


def _comparison(text: str) -> tuple[str, str]:
    if not text.startswith("."):
        return "eq", text
    if text[1:3].lower() not in _OPERATIONS or text[3:4] != "." or not text[4:]:
        raise ValueError(f"{text!r} is not a comparison, such as .ge.4")
    return text[1:3].lower(), text[4:]


def _resource_condition(text: str) -> Change:
    name, dot, comparison = text.strip().partition(".")
    if not name or not dot:
        raise ValueError(f"{text!r} is not a comparison, such as ncpus.ge.4")
    operation, value = _comparison(dot + comparison)
    return f"Resource_List.{name}", operation, syntax.unquote(value)


def _time_condition(attribute: str, text: str) -> Change:
    operation, value = _comparison(text)
    if attribute != "eligible_time":
        value = str(syntax.parse_date(value, ahead=attribute in ("Execution_Time", "estimated.start_time")))
    return attribute, operation, value
