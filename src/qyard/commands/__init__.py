"""One module for each command. Each has `main(arguments) -> int`."""

import sys


def launch(command: str) -> None:
    """Run a command as its launcher script does."""
    module = __import__(f"qyard.commands.{command}", fromlist=["main"])
    sys.exit(module.main(sys.argv[1:]))
