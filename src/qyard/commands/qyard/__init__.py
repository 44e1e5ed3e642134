"""`qyard SUBCOMMAND`. Each module here is a subcommand, with a `COMMAND` table and `perform(arguments) -> int`."""

import os
from importlib import import_module
from keyword import iskeyword
from types import ModuleType

from qyard import __version__
from qyard.commands.shared.console import complain, run, write

SUMMARY = "Run and look after a PBS-compatible cluster."


def subcommands() -> list[str]:
    names = (entry.removesuffix(".py").removesuffix("_") for entry in os.listdir(os.path.dirname(__file__)))
    return sorted(name for name in names if not name.startswith("_"))


def load(name: str) -> ModuleType:
    """A module cannot have a keyword's name, so that of `import` is `import_`."""
    return import_module(f"{__name__}.{name}{'_' * iskeyword(name)}")


def main(arguments: list[str]) -> int:
    name = arguments[0] if arguments else "--help"
    if name == "--version":
        write(f"qyard {__version__}\n")
    elif name in ("--help", "-h", "help"):
        rows = [f"  {one:12}{load(one).COMMAND.brief}\n" for one in subcommands()]
        write(f"usage: qyard SUBCOMMAND [--help]\n\n{SUMMARY}\n\n{''.join(rows)}")
    elif name in subcommands():
        return run(load(name).COMMAND, arguments[1:], load(name).perform, error_status=1)
    else:
        complain(f"qyard: unknown subcommand {name!r}", f"choose from {', '.join(subcommands())}")
        return 2
    return 0
