"""The options that pbs_rsub and pbs_ralter share."""

from qyard.client import syntax
from qyard.client.connection import Connection
from qyard.client.job_options import RESOURCE, blame
from qyard.client.options import Arguments, Option, UsageError, illegal
from qyard.model.errors import PbsError

OPTIONS = [
    Option("-R", "DATE", "the start, as [[[[CC]YY]MM]DD]hhmm[.SS]", "reserve_start"),
    Option("-E", "DATE", "the end", "reserve_end"),
    Option("-D", "DURATION", "the length, as [[hours:]minutes:]seconds", "reserve_duration"),
    Option("-N", "NAME", "the reservation's name", "Reserve_Name"),
    Option("-U", "[+|-]USER,...", "the users who may submit to it", "Authorized_Users"),
    Option("-G", "[+|-]GROUP,...", "the groups that may submit to it", "Authorized_Groups"),
    Option("-m", "EVENTS", "mail on a(bort), b(egin), c(onfirmation), e(nd), or n(ever)", "Mail_Points"),
    Option("-M", "ADDRESS,...", "who gets the mail", "Mail_Users"),
    Option("-q", "@SERVER", "the server to ask"),
]


class Booking:
    """The attributes that the options ask for."""

    def __init__(self, arguments: Arguments) -> None:
        self.values: dict[str, str] = {}
        self._flags: dict[str, str] = {}
        self._server = arguments.get("-q")
        for option, value in arguments.given:
            try:
                for name, text in _attributes_of(option, value):
                    self.values[name], self._flags[name] = text, option.flag
            except ValueError as error:
                raise illegal(option.flag + " time" * (option.flag in ("-R", "-E", "-I")), str(error)) from None

    def connect(self) -> Connection:
        queue, _, server = self._server.partition("@")
        if queue:
            raise UsageError('illegal -q value: format "@server"')
        return Connection(server)

    def send(self, connection: Connection, verb: str, targets: list[str], options: dict[str, str]) -> str:
        """The id and the answer."""
        try:
            reply = connection.request(
                verb, targets, options, [(name, "=", text) for name, text in self.values.items()]
            )
        except PbsError as error:
            raise blame(error, self._flags, self.values) or error from None
        return " ".join(reply.values)


def _attributes_of(option: Option, value: str) -> list[tuple[str, str]]:
    match option.flag:
        case "-l":
            return [(RESOURCE + name, text) for name, text in syntax.parse_pairs(value, lists=False)]
        case "-W" if not option.choices:
            return syntax.parse_pairs(value, lists=True)
        case "-R" | "-E":
            value = str(syntax.parse_date(value))
        case "-I" if not syntax.is_digits(value.removeprefix("-")):
            raise ValueError("-I takes a whole number of seconds")
    return [(option.attribute, value)] if option.attribute else []
