"""In a cluster: when a request whose answer was lost is sent again, and how long a host's MoM is waited for."""

import os
import time

from qyard.frame import WITH_RECEIPT
from qyard.home import Home

PAUSE_SECONDS = 0.1
_MOM_SECONDS = 30
_RESENDS = 3
# Well below the time for which the server keeps a receipt.
_RESEND_SECONDS = 300
_HARMLESS = ("status", "why", "token", "bearer", "revoke", "renew_promise")


class Resends:
    """`options` are those to send. `home` is None where a lost connection must stay lost."""

    def __init__(self, home: Home | None, verb: str, options: dict[str, str]) -> None:
        self.options = options
        self._left = 0
        if home and home.role:
            if verb in WITH_RECEIPT:
                self.options = options | {"once": os.urandom(16).hex()}
            keyed = verb == "submit" and options.get("key") and "block" not in options
            self._left = _RESENDS if keyed or verb in _HARMLESS or verb in WITH_RECEIPT else 0
        self._deadline = time.time() + _RESEND_SECONDS

    def take(self) -> bool:
        self._left -= 1
        return self._left >= 0 and time.time() < self._deadline


def awaits_mom(home: Home, error: OSError, since: float) -> bool:
    """Whether to try the socket again. One that refuses was left by a MoM, and `qyard down` leaves none."""
    return bool(home.role) and isinstance(error, ConnectionRefusedError) and time.monotonic() < since + _MOM_SECONDS
