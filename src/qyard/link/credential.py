"""What makes a host a member of a cluster, and the subjects that it may use at the broker."""

import msgspec

from qyard.home import CREDENTIAL, HEAD, Home

EVERYONE = "all"
FROM_ANYONE = "from.*.*"


class Credential(msgspec.Struct, omit_defaults=True):
    cluster: str
    host: str
    role: str
    brokers: list[str]
    password: str
    # The certificate that the broker's must be signed by, as PEM. Empty means the system's authorities.
    authority: str
    # Only heads have these: libpq's connection string, the signer of its certificate, and the folder that they share.
    database: str = ""
    database_authority: str = ""
    shared: str = ""

    @property
    def user(self) -> str:
        return f"{self.host}@{self.cluster}"


def read_credential(path: str) -> Credential:
    """Raises OSError or ValueError."""
    with open(path, encoding="utf-8-sig") as file:
        return msgspec.json.decode(file.read(), type=Credential)


def own_credential(home: Home) -> Credential:
    """Raises OSError."""
    try:
        return read_credential(home.path(CREDENTIAL))
    except ValueError as error:
        raise OSError(f"{home.path(CREDENTIAL)} is damaged, so join again: {error}") from None


def subject_to(host: str) -> str:
    return f"to.{_token(host)}"


def subject_from(host: str, role: str) -> str:
    return f"from.{_token(host)}.{role}"


def sender(subject: str) -> tuple[str, str]:
    """The host and its role. The broker lets each host publish only under its own, so these are proven."""
    _, token, role = subject.split(".")
    return token.replace("/", "."), role


def permissions(host: str, role: str) -> dict[str, list[str]]:
    publish, subscribe = [subject_from(host, role)], [subject_to(host), EVERYONE]
    if role == HEAD:
        return {"publish": [*publish, "to.*", EVERYONE], "subscribe": [*subscribe, FROM_ANYONE]}
    return {"publish": publish, "subscribe": subscribe}


def _token(host: str) -> str:
    """A dot would split the name."""
    return host.replace(".", "/")
