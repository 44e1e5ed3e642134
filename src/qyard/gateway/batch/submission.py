"""A job on its way in: its attributes, then its script in pieces, then the word to commit it."""

import asyncio
import os
import time
from contextlib import closing

from qyard.client.ifl.calls import Call
from qyard.client.options import UsageError
from qyard.client.protocol import PAUSE_SECONDS, Change, ConnectionLost, Unreachable
from qyard.client.script import clean_script
from qyard.gateway.upstream import Upstream
from qyard.model import bounds, errors
from qyard.model.errors import PbsError
from qyard.model.variables import split_command

# How long a submission waits for a server that has gone. Clients wait for three hours.
_PATIENCE_SECONDS = 3600
# Each has the server or the MoM call qsub back.
_REFUSED = {
    "interactive": "interactive jobs cannot be submitted over the batch protocol: use qyard's own qsub",
    "block": "block=true cannot be used over the batch protocol: use qyard's own qsub",
}


class Submission:
    """libpbs reports success once it has an id, whatever it is told later.

    So everything but the script is checked before the id is given, and from then on a restart is waited out.
    """

    def __init__(self, upstream: Upstream, user: str, call: Call, site_defaults: str | None) -> None:
        self._upstream = upstream
        self._changes = [_as_qyard_has_it(change) for change in call.changes or []]
        self._options = call.options | {"key": os.urandom(16).hex()}
        self._defaults = {} if site_defaults is None else {"defaults": site_defaults}
        self._user = user
        self._script = bytearray()
        self.job_id = self._number = ""

    async def submit_at_once(self) -> str:
        """For a job without a script."""
        try:
            reply = await self._upstream.request("submit", None, self._options | self._defaults, self._changes)
        except ConnectionLost:
            return await self._submit_again(b"")
        return reply.values[0]

    async def name(self) -> None:
        options = self._options | self._defaults | {"script_follows": "1"}
        self.job_id, self._number = (await self._upstream.request("submit", None, options, self._changes)).values

    def add_script(self, piece: bytes) -> None:
        """One byte past the limit is kept, for the server to refuse the job and record why."""
        self._script += piece[: bounds.SCRIPT_BYTES + 1 - len(self._script)]

    async def commit(self) -> str:
        script = bytes(self._script)
        try:
            script = clean_script(script) if len(script) <= bounds.SCRIPT_BYTES else script
        except UsageError:
            pass  # Its job will fail where the user sees it, which a refusal would not.
        try:
            return (await self._upstream.request("script", data=script)).values[0]
        except PbsError as error:
            if not _server_has_changed(error):
                raise
        return await self._submit_again(script)

    async def _submit_again(self, script: bytes) -> str:
        """By the key, the server's successor tells whether it has the job already."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        options = self._options | ({"promised": "1"} if self._number else {})
        while time.monotonic() < deadline:
            try:
                if self._number:
                    await self._renew_promise()
                return (await self._upstream.request("submit", None, options, self._changes, script)).values[0]
            except PbsError as error:
                if not _server_has_changed(error):
                    raise
                await asyncio.sleep(PAUSE_SECONDS)
        raise PbsError(errors.SYSTEM, "the server went away before it answered, so the job may have been submitted")

    async def _renew_promise(self) -> None:
        with closing(Upstream(self._upstream.home)) as own:
            promise = {"user": self._user, "key": self._options["key"], "number": self._number}
            await own.request("renew_promise", None, promise)


def _server_has_changed(error: PbsError) -> bool:
    """One that has been restarted meanwhile expects no script, and knows of no promise."""
    return isinstance(error, Unreachable) or error.code == errors.UNKREQ


def _as_qyard_has_it(change: Change) -> Change:
    name, operation, text = change
    if name in _REFUSED:
        raise PbsError(errors.NOSUP, _REFUSED[name])
    if name == "Submit_arguments":
        return name, operation, " ".join(split_command("", text))
    return change
