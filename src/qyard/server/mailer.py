"""Hands mail to the `mailer` program, one message at a time and off the server's loop."""

import asyncio
import logging
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from email.message import EmailMessage

from qyard.model.effects import Mail

_SECONDS = 60
_log = logging.getLogger("mail")


def send(program: str, sender: str, mail: Mail) -> str:
    """Returns what went wrong, if anything. Every address was checked when it was set, and none starts with a dash."""
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = sender, ", ".join(mail.recipients), mail.subject
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(mail.body, cte="8bit")
    try:
        command = [program, "-f", sender, *mail.recipients]
        subprocess.run(command, input=bytes(message), capture_output=True, timeout=_SECONDS, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        return f"{mail.subject} was not sent: {error}"
    return ""


class Mailer:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._missing = ""

    def post(self, program: str, sender: str, mail: Mail) -> None:
        if os.path.exists(program):
            sending = asyncio.get_running_loop().run_in_executor(self._thread, send, program, sender, mail)
            sending.add_done_callback(_report)
        elif program != self._missing:
            self._missing = program
            _log.error("No mail is sent, as the server's mailer, %s, does not exist", program)

    async def drain(self, patience: float) -> None:
        await asyncio.wait([asyncio.get_running_loop().run_in_executor(self._thread, int)], timeout=patience)


def _report(sending: asyncio.Future[str]) -> None:
    if not sending.cancelled() and (trouble := sending.result()):
        _log.error("%s", trouble)
