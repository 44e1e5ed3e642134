"""One request to `apbasil`, and its answer."""

import asyncio
import os
import signal
from collections.abc import Callable
from xml.etree.ElementTree import Element, ParseError, fromstring, tostring

from qyard.mom.config import Config
from qyard.mom.log import DEBUG, DEBUG2, SYSTEM, Log

_VERSIONS = ("1.4", "1.3", "1.2", "1.1")


class BasilError(Exception):
    def __init__(self, transient: bool, source: str, message: str) -> None:
        super().__init__(message)
        self.transient = transient
        self.source = source


class Unreadable(BasilError):
    """What came back is no answer at all."""

    def __init__(self, message: str) -> None:
        super().__init__(False, "PARSER", message)


def number(element: Element | None, name: str, default: int | None = None) -> int:
    """An attribute of a part of an answer."""
    text = None if element is None else element.get(name, None if default is None else str(default))
    if text is None or not text.strip().isdecimal():
        raise Unreadable(f"the answer lacks a number for {name}")
    return int(text)


class Basil:
    def __init__(self, config: Callable[[], Config], log: Log) -> None:
        self._config = config
        self._log = log
        self.version = ""

    async def negotiate(self) -> None:
        for version in _VERSIONS:
            try:
                answer = await self._exchange(Element("BasilRequest", protocol=version, method="QUERY", type="ENGINE"))
            except BasilError as error:
                if error.transient:
                    raise
                continue
            if any(version in engine.get("basil_support", "").split(",") for engine in answer.iter("Engine")):
                self.version = version
                self._log.write(DEBUG, "Node", "alps_engine_query", f"The basilversion is set to {version}")
                return
        self._log.write(DEBUG, "Node", "alps_engine_query", "No BASIL versions are understood.")
        raise Unreadable("No BASIL versions are understood.")

    async def ask(self, method: str, *content: Element, **attributes: str) -> Element:
        """The ResponseData of a success. Raises BasilError."""
        if not self.version:
            await self.negotiate()
        request = Element("BasilRequest", {"protocol": self.version, "method": method} | attributes)
        request.extend(content)
        return await self._exchange(request)

    async def _exchange(self, request: Element) -> Element:
        text = tostring(request, encoding="unicode")
        self._log.write(DEBUG2, "Node", "alps_request", f"Sending ALPS request: {text}")
        try:
            output = await self._run(f'<?xml version="1.0"?>\n{text}\n'.encode())
            return await asyncio.to_thread(_parse, output) if len(output) > 100_000 else _parse(output)
        except BasilError as error:
            kind = "TRANSIENT" if error.transient else "PERMANENT"
            self._log.write(SYSTEM, "Node", "alps_request_parent", f"{kind} BASIL error from {error.source}: {error}")
            raise

    async def _run(self, request: bytes) -> bytes:
        config, pipe = self._config(), asyncio.subprocess.PIPE
        if not config.alps_client:
            raise BasilError(True, "SYSTEM", "No alps_client specified in MOM configuration file.")
        try:
            client = await asyncio.create_subprocess_exec(
                config.alps_client, stdin=pipe, stdout=pipe, stderr=asyncio.subprocess.DEVNULL, start_new_session=True
            )
        except OSError as error:
            raise BasilError(True, "SYSTEM", f"cannot run {config.alps_client}: {error.strerror}") from None
        answered = False
        try:
            output, _ = await asyncio.wait_for(client.communicate(request), config.alps_client_timeout)
            answered = True
        except TimeoutError:
            raise BasilError(
                True, "SYSTEM", f"apbasil timed out after {config.alps_client_timeout:g} seconds"
            ) from None
        except (ConnectionError, RuntimeError):  # uvloop raises the latter on writing to a closed pipe
            raise Unreadable("apbasil did not read the request") from None
        finally:
            if not answered:
                _kill_group(client.pid)
        if client.returncode:
            self._log.write(SYSTEM, "Node", "alps_request", "BASIL query process exited abnormally.")
        return output


def _kill_group(pid: int) -> None:
    try:
        os.killpg(pid, signal.SIGKILL)
    except (ProcessLookupError, PermissionError):
        pass


def _parse(output: bytes) -> Element:
    try:
        data = fromstring(output.lstrip()).find("ResponseData")
    except (ParseError, LookupError, ValueError) as error:
        raise Unreadable(f"the answer is not XML: {error}") from None
    if data is None or data.get("status") not in ("SUCCESS", "FAILURE"):
        raise Unreadable("the answer has no ResponseData with a status")
    if data.get("status") == "FAILURE":
        said = [f"{message.get('severity')}: {(message.text or '').strip()}" for message in data.iter("Message")]
        raise BasilError(data.get("error_class") == "TRANSIENT", data.get("error_source", "UNKNOWN"), "; ".join(said))
    return data
