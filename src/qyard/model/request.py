"""A request as every interface sends it, and who sent it. docs/protocol.md lists the verbs."""

from msgspec import Struct

USER, OPERATOR, MANAGER = range(3)

# An attribute's name (`Priority`, `Resource_List.ncpus`), an operation and a text.
Change = tuple[str, str, str]
SET, UNSET, ADD, TAKE = "=", "unset", "+=", "-="


class Caller(Struct, frozen=True, gc=False):
    user: str
    host: str
    rank: int = USER
    # Root on the server's host, or the user whose personal cluster this is.
    root: bool = False
    # Root on a host that acl_roots does not list. Root's jobs are not theirs.
    stranger: bool = False

    @property
    def as_owner(self) -> str:
        """The name on the jobs and reservations that are theirs."""
        return "" if self.stranger else self.user

    def __str__(self) -> str:
        return f"{self.user}@{self.host}"


class Request(Struct, gc=False):
    caller: Caller
    verb: str
    targets: list[str] = []
    options: dict[str, str] = {}
    changes: list[Change] = []
    data: bytes = b""
    # What hooks have set. It comes after `changes`, with a manager's rights.
    edits: list[Change] = []
    # The digest of `data`, if the store has it already.
    stored: str = ""
