"""One module for each command. Each has `main(arguments) -> int`, and the PBS commands a `COMMAND` table too."""

import os
import sys


def launch(command: str) -> None:
    """Run a command as its launcher script does."""
    try:
        module = __import__(f"qyard.commands.{command}", fromlist=["main"])
        status = module.main(sys.argv[1:])
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
    except BrokenPipeError:
        status = _die_of("SIGPIPE")
    except KeyboardInterrupt:
        status = _die_of("SIGINT")
    if "atexit" in sys.modules or "threading" in sys.modules:
        sys.exit(status)
    os._exit(status & 0xFF)  # Nothing waits for the interpreter's teardown, which outlasts a request.


def _die_of(name: str) -> int:
    """Silently, as a C program does, so that the shell stops its loop too."""
    import signal

    number = signal.Signals[name]
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    return 128 + number
