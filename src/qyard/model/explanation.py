"""The answer of `qyard why`. docs/why.md lists the causes and their details."""

from msgspec import Struct


class Reason(Struct):
    cause: str
    text: str
    details: dict[str, object] = {}


class Start(Struct):
    """`certainty` is "promised", "estimated", or "earliest" where more may yet come in the way."""

    time: int
    certainty: str


class Suggestion(Struct):
    """The smallest change that would start a job now: as a command, and as the resources that it sets."""

    command: str
    resources: dict[str, str]


class Explanation(Struct):
    id: str
    state: str
    summary: str
    reasons: list[Reason] = []
    start: Start | None = None
    suggestion: Suggestion | None = None
