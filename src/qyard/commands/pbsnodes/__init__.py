"""Shows hosts and vnodes, and takes hosts out of service."""

from qyard.client import fields
from qyard.client.connection import Connection
from qyard.client.options import Arguments, Command, Option, UsageError
from qyard.client.protocol import Change, Refusal
from qyard.commands.pbsnodes.summary import jobs_on, write_summary
from qyard.commands.shared import listing
from qyard.commands.shared.console import complain, run, write
from qyard.model.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

COMMAND = Command(
    "pbsnodes",
    "Show hosts and vnodes, or take hosts out of service and back.",
    [
        "-a [-v] [-S [-j] [-L]] [-F json|dsv [-D DELIMITER]]",
        "[-H] [-S [-j] [-L]] [-F json|dsv [-D DELIMITER]] HOST...",
        "-v VNODE...",
        "-l",
        "[-o|-r] [-C COMMENT] HOST...",
    ],
    [
        Option("-a", "", "all hosts, each with its vnodes merged"),
        Option("-v", "", "vnodes, not hosts"),
        Option("-H", "", "each vnode of these hosts"),
        Option("-l", "", "the hosts that are down or offline"),
        Option("-S", "", "a table, one line for each"),
        Option("-j", "", "with -S, jobs and free resources"),
        Option("-L", "", "with -S, cut no value short"),
        *listing.FORMAT_OPTIONS,
        Option("-o", "", "mark offline: running jobs go on, and no more start"),
        Option("-r", "", "clear the offline mark"),
        Option("-c", "", "the same as -r"),
        Option("-C", "COMMENT", "set the comment"),
        Option("-s", "SERVER", "the server to ask"),
    ],
    usage_status=1,
)
_FAILED = 1
_OUT_OF_SERVICE = {"down", "offline", "state-unknown"}


def main(arguments: list[str]) -> int:
    return run(COMMAND, arguments, _act, error_status=_FAILED, hints=False)


def _act(arguments: Arguments) -> int:
    marks = arguments.among("orcC")
    if len(arguments.among("alorcH")) > 1 or (marks and arguments.among("alvHSF")):
        raise UsageError(hint="these options do not go together")
    if bool(arguments.operands) == bool(arguments.among("al")):
        raise UsageError
    connection = Connection(arguments.get("-s"))
    if marks:
        return _mark(connection, arguments)
    return _list_out_of_service(connection) if "-l" in arguments else _show(connection, arguments)


def _mark(connection: Connection, arguments: Arguments) -> int:
    changes: list[Change] = [("state", "+=" if letter == "o" else "-=", "offline") for letter in arguments.among("orc")]
    if "-C" in arguments:
        changes.append(("comment", "=" if arguments.get("-C") else "unset", arguments.get("-C")))
    refusals = connection.request_each("manage", arguments.operands, {"command": "set", "kind": "host"}, changes)
    for refusal in refusals:
        complain(f"Error marking node {refusal.target} - {refusal.message}", refusal.hint)
    return _FAILED if refusals else 0


def _list_out_of_service(connection: Connection) -> int:
    hosts: dict[str, list[tuple[str, str]]] = {}
    pages = connection.status("node", [], fields.columns(["resources_available.host", "state", "comment"]), _refused)
    for name, host, state, comment in fields.rows(pages, 4):
        hosts.setdefault(host or name, []).append((state, comment))
    for host, vnodes in hosts.items():
        if all(_OUT_OF_SERVICE.intersection(state.split(",")) for state, _ in vnodes):
            write(printable(f"{host:20} {vnodes[0][0]} {vnodes[0][1]}") + "\n")
    return 0


def _refused(refusal: Refusal) -> None:
    complain(f"Node: {refusal.target},  Error: {refusal.message}")


class _NodeJson(listing.JsonListing):
    def value(self, kind: str, name: str, text: str) -> str:
        if name == "jobs":
            return f"[{', '.join(map(listing.json_string, jobs_on(text)))}]"
        return super().value(kind, name, text)


def _show(connection: Connection, arguments: Arguments) -> int:
    delimiter = listing.delimiter_of(arguments)
    refusals: list[Refusal] = []
    names = _vnodes_of(connection, arguments.operands, refusals) if "-H" in arguments else arguments.operands
    kind = "node" if arguments.among("vH") else "host"

    def pages(options: dict[str, str]) -> "Iterator[list[str]]":
        if names or "-a" in arguments:
            yield from connection.status(kind, names, options, refusals.append)

    as_json = _NodeJson(connection.server_name, "nodes", dated=False)
    if "-S" in arguments:
        write_summary(connection, pages, arguments, as_json)
    elif arguments.get("-F") == "json":
        as_json.write(pages({}))
    elif arguments.get("-F") == "dsv":
        listing.write_delimited(pages({}), "Name=", delimiter, str)
    else:
        listing.write_text(pages({}), "", "     {} = {}\n".format, listing.date_text)
    for refusal in refusals:
        _refused(refusal)
    return _FAILED if refusals else 0


def _vnodes_of(connection: Connection, hosts: list[str], refusals: list[Refusal]) -> list[str]:
    where = fields.columns(["resources_available.host"])
    known = {name for row in fields.rows(connection.status("host", hosts, where, refusals.append), 2) for name in row}
    return [vnode for vnode, host in fields.rows(connection.status("node", [], where, _refused), 2) if host in known]
