import os

from qyard.client.connection import find_home
from qyard.client.options import Arguments, Command, Option, UsageError
from qyard.commands.shared.admin import parts
from qyard.commands.shared.console import complain, run, write, write_bytes
from qyard.daemon import process
from qyard.home import MOM_LOCK, Home
from qyard.keeper import wire
from qyard.mom import config, definitions, folders

COMMAND = Command(
    "pbs_mom",
    "Start this host's MoM and return, or manage its extra configuration files.",
    ["[-m] [-N] [-p]", "-s insert NAME FILE", "-s remove NAME", "-s show NAME", "-s list"],
    [
        Option("-m", "", "only pretend to run jobs, each for its walltime"),
        Option("-N", "", "stay in the foreground, as an init system wants"),
        Option("-p", "", "take over the jobs that are running, which is always done"),
        Option("-s", "ACTION", "insert, remove, show or list", choices=("insert", "remove", "show", "list")),
    ],
)
_OPERANDS = {"": [], "list": [], "show": ["NAME"], "remove": ["NAME"], "insert": ["NAME", "FILE"]}


def main(arguments: list[str]) -> int:
    return run(COMMAND, arguments, _perform, error_status=1)


def _perform(arguments: Arguments) -> int:
    action, operands = arguments.get("-s"), arguments.operands
    if len(operands) > len(wanted := _OPERANDS[action]):
        raise UsageError(f"unexpected argument {operands[len(wanted)]!r}")
    if len(operands) < len(wanted):
        raise UsageError(f"-s {action} needs {' and '.join(wanted)}")
    home = find_home()
    try:
        if action == "insert":
            _insert(home, _path(home, operands[0]), operands[1])
        elif action == "remove":
            os.unlink(_path(home, operands[0]))
        elif action == "show":
            with open(_path(home, operands[0]), "rb") as file:
                write_bytes(file.read())
        elif action == "list":
            write("".join(f"{name}\n" for name in definitions.names(home)))
        else:
            _start(home, arguments)
    except definitions.ConfigError as error:
        raise UsageError(str(error), status=1) from None
    return 0


def _start(home: Home, arguments: Arguments) -> None:
    options = ["-m"] if "-m" in arguments else []
    if options and not process.holder(home.path(MOM_LOCK)) and process.holder(home.path(folders.KEEPER, wire.LOCK)):
        raise UsageError("real jobs are running here, and a mock MoM would have them run again", status=1)
    parts.start_one("qyard.mom", home, *options, detach="-N" not in arguments)


def _path(home: Home, name: str) -> str:
    if not name or "/" in name or name.startswith((".", "PBS")) or not name.isprintable():
        raise UsageError(f"{name!r} cannot be a file's name here", "it may not hold / or start with . or PBS", status=1)
    return home.path(folders.DEFINITIONS, name)


def _insert(home: Home, path: str, source: str) -> None:
    """What is stored is checked first, or it would keep the MoM from starting."""
    if os.path.lexists(path):
        raise UsageError(f"{path} already exists", "take it out first, with -s remove", status=1)
    with open(source, "rb") as file:
        data = file.read()
    # A pipe can be read only once.
    with open(os.memfd_create("definitions"), "wb", buffering=0) as copy:
        copy.write(data)
        trial = config.Config()
        config.apply_lines(source, definitions.significant_lines(f"/proc/self/fd/{copy.fileno()}"), trial)
    for warning in trial.warnings:
        complain(f"pbs_mom: {warning}")
    folders.prepare(home)
    folders.replace(path, data)
