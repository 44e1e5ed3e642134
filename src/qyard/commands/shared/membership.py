"""What `qyard cluster`, `join` and `doctor` share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from qyard.client.options import Arguments, Option, UsageError
from qyard.cluster import SetupError
from qyard.commands.shared import homes
from qyard.daemon.process import StartError
from qyard.home import Home
from qyard.store.database import StoreError

NO_START = Option("--no-start", "", "only write the settings, and leave the start to systemd or `qyard up`")


def require_extra() -> None:
    if not all(find_spec(name) for name in ("nats", "psycopg", "cryptography")):
        raise UsageError(
            "a cluster of several hosts needs more libraries",
            "in qyard's checkout, run: pip install '.[cluster]'",
            status=1,
        )


@contextmanager
def wording() -> Iterator[None]:
    try:
        yield
    except (SetupError, StoreError, StartError) as error:
        raise UsageError(str(error), getattr(error, "hint", ""), status=1) from None


def existing_home(arguments: Arguments) -> Home:
    conf_file = homes.conf_file(arguments, operands=True)
    try:
        home = Home(conf_file) if "--home" in arguments or os.path.exists(conf_file) else Home.find()
    except FileNotFoundError:
        hint = "`qyard up`, `qyard cluster init` or `qyard join` makes one, and --home names one elsewhere"
        raise UsageError(f"there is no cluster in {os.path.dirname(conf_file)}", hint, status=1) from None
    if os.path.exists(home.path("datastore")):
        raise UsageError(f"{home.root} is an OpenPBS home", "name qyard's with --home", status=1)
    if os.getuid() not in (0, os.stat(home.conf_file).st_uid):
        raise UsageError(f"{home.root} belongs to another user", "run this as that user, or as root", status=1)
    return home
