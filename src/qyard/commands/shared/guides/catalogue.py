"""Finds every command's table."""

import os
from importlib import import_module

from qyard import commands
from qyard.client.options import Command
from qyard.commands import qyard


def programs() -> list[str]:
    """The names of all that is installed in `bin`."""
    names = (entry.removesuffix(".py") for entry in os.listdir(commands.__path__[0]))
    return sorted(name for name in names if name.isidentifier() and name[0] != "_" and name != "shared")


def table(program: str) -> Command:
    """Of any program but `qyard`, where each subcommand has its own."""
    command: Command = import_module(f"qyard.commands.{program}").COMMAND
    return command


def pbs_commands() -> list[Command]:
    return [table(name) for name in programs() if name != "qyard"]


def subcommands() -> list[Command]:
    return [qyard.load(name).COMMAND for name in qyard.subcommands()]
