"""What a handler answers through."""

from typing import Protocol

from qyard.model.errors import PbsError


class Reply(Protocol):
    # Whether the connection was lost on the way to a command's host, so that the command may still be there.
    cut_off: bool

    def send(self, fields: list[str], data: bytes = b"") -> None:
        """The frame leaves once the state that it tells of is durable."""

    def send_rows(self, joined: str) -> None: ...

    async def receive(self) -> tuple[list[str], bytes]:
        """The client's next frame."""

    async def give_way(self) -> None:
        """Let this turn end, and wait for the user's next."""

    async def breathe(self) -> None:
        """Give way, and wait until the client has read most of what was sent."""


def failure(target: str, error: PbsError) -> list[str]:
    return ["fail", target, *refusal(error)[1:]]


def refusal(error: PbsError) -> list[str]:
    return ["error", str(error.code), error.message, error.hint, error.attribute]
