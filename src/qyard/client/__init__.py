"""Talks to a cluster from Python. docs/python.md is the guide.

The commands import modules of this package, and must start fast, so its own names are loaded on first use.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from qyard.client.exceptions import (
        ConnectionLost,
        Denied,
        InvalidRequest,
        NotAllowed,
        NotFound,
        PbsError,
        Unreachable,
        WrongState,
    )
    from qyard.client.typed.api import Client
    from qyard.client.typed.records import Job, JobState, Node, Queue, Reservation, Server
    from qyard.client.typed.values import Size
    from qyard.model.explanation import Explanation

__all__ = [
    "Client",
    "ConnectionLost",
    "Denied",
    "Explanation",
    "InvalidRequest",
    "Job",
    "JobState",
    "Node",
    "NotAllowed",
    "NotFound",
    "PbsError",
    "Queue",
    "Reservation",
    "Server",
    "Size",
    "Unreachable",
    "WrongState",
]


def __getattr__(name: str) -> object:
    if name in __all__:
        from qyard.client import exceptions
        from qyard.client.typed import api, records, values

        for module in (api, exceptions, records, values):
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
