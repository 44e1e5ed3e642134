"""Hands mail to the `mailer` program, one message at a time and off the server's loop."""

import asyncio
import logging
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from email.message import EmailMessage
from subprocess import DEVNULL

from qyard.model.effects import Mail
from qyard.model.state import State

_SECONDS = 60
# The pauses between tries, which come to about a day.
_RETRY_SECONDS = [4**power for power in range(9)]
_log = logging.getLogger("mail")


def send(program: str, sender: str, mail: Mail) -> None:
    """Every address was checked when it was set, and none starts with a dash."""
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = sender, ", ".join(mail.recipients), mail.subject
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(mail.body, cte="8bit")
    command = [program, "-f", sender, *mail.recipients]
    # A pipe would be held open by a mailer that delivers in the background, which would then seem to hang.
    subprocess.run(command, input=bytes(message), stdout=DEVNULL, stderr=DEVNULL, timeout=_SECONDS, check=True)


def _may_pass(error: Exception) -> bool:
    """A RuntimeError is that of a thread for which there is no room."""
    if isinstance(error, subprocess.CalledProcessError):
        return error.returncode == os.EX_TEMPFAIL or error.returncode < 0
    return isinstance(error, OSError | RuntimeError | subprocess.TimeoutExpired)


class Mailer:
    def __init__(self, state: State) -> None:
        self._state = state
        self._thread = ThreadPoolExecutor(1)
        self._missing = ""

    def exists(self) -> bool:
        if os.path.exists(program := self._state.server.text("mailer")):
            return True
        if program != self._missing:
            self._missing = program
            _log.error("No mail is sent, as the server's mailer, %s, does not exist", program)
        return False

    async def post(self, mail: Mail, tries: int) -> int:
        """Returns the seconds until its next try, or 0 if it is sent or given up."""
        try:
            program, sender = map(self._state.server.text, ("mailer", "mail_from"))
            await asyncio.wrap_future(self._thread.submit(send, program, sender, mail))
        except Exception as error:
            pause = _RETRY_SECONDS[tries] if tries < len(_RETRY_SECONDS) and _may_pass(error) else 0
            _log.error("%s was not sent%s: %s", mail.subject, " yet" if pause else "", error)
            return pause
        return 0
