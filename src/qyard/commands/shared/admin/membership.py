"""What the commands about a cluster of several hosts share."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from qyard.client.options import Option, UsageError
from qyard.cluster import SetupError
from qyard.daemon.process import StartError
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
