"""`qyard cluster`: found a cluster of several hosts, and say which belong to it.

The work is imported where it is done, since `qyard --help` must do without the `cluster` extra.
"""

import os
import socket
from collections.abc import Callable
from contextlib import suppress

from qyard.client.connection import Connection
from qyard.client.options import Arguments, Command, Option, UsageError, illegal
from qyard.client.protocol import Unreachable
from qyard.cluster import SetupError, files, units
from qyard.commands.shared.admin import homes, membership, parts
from qyard.commands.shared.console import write
from qyard.home import COMPUTE, HEAD, LOGIN, Home

COMMAND = Command(
    "qyard cluster",
    "Found a cluster of several hosts, and say which belong to it. `init` keeps all of a one-machine installation.",
    [
        "init [--address NAME] [--broker URL] [--database URL] [--shared DIR] [--run-jobs]",
        "add [--login | --standby] [--output DIR] HOST...",
        "remove HOST...",
        "list",
        "share DIR",
        "renew",
        "units [--output DIR]",
    ],
    [
        Option("--address", "NAME", "the name or address at which other hosts reach this one"),
        Option("--broker", "URL", "the site's NATS, as tls://HOST:PORT[,...], in place of one that runs here"),
        Option("--broker-ca", "FILE", "the authority that signed its certificate, if the system does not trust it"),
        Option("--broker-port", "PORT", "for the broker that runs here: 4222 unless given"),
        Option("--database", "URL", "an empty database of the site's PostgreSQL, in place of one that runs here"),
        Option("--database-port", "PORT", "for the database that runs here: 15007 unless given"),
        Option("--shared", "DIR", "a folder that all heads mount, for the accounting log and sched_priv"),
        Option("--run-jobs", "", "the head runs jobs too, as it goes on doing if it did before"),
        Option("--login", "", "the hosts take commands and run no jobs"),
        Option("--standby", "", "the hosts run a server that takes over when the leader is lost"),
        Option("--output", "DIR", "where to write: by default credentials go here and units to /etc/systemd/system"),
        membership.NO_START,
        homes.HOME,
    ],
)
_INIT_OPTIONS = "address broker broker-ca broker-port database database-port shared run-jobs no-start"


def perform(arguments: Arguments) -> int:
    name = arguments.operands.pop(0) if arguments.operands else ""
    if name not in _ACTIONS:
        raise UsageError(f"unknown action {name!r}" if name else "", f"choose from {', '.join(_ACTIONS)}")
    action, options, operand = _ACTIONS[name]
    if stray := next((flag for flag in arguments.last if flag[2:] not in ("home", *options.split())), None):
        raise UsageError(f"{stray} does not go with {name}")
    if bool(operand) != bool(arguments.operands) or (len(arguments.operands) > 1 and "..." not in operand):
        raise UsageError(f"{name} takes {operand or 'no arguments'}")
    if name != "units":
        membership.require_extra()
    os.umask(0o022)
    with membership.wording():
        action(arguments)
    return 0


def _init(arguments: Arguments) -> None:
    from qyard import home as paths
    from qyard.cluster import certificates, founding, joining, roster

    for own, site in (("--broker-port", "--broker"), ("--database-port", "--database")):
        if own in arguments and site in arguments:
            raise UsageError(f"{own} does not go with {site}, whose address has the port")
    if "--broker-ca" in arguments and "--broker" not in arguments:
        raise UsageError("--broker-ca goes with --broker")
    authority = files.read(arguments.get("--broker-ca")) if "--broker-ca" in arguments else ""
    try:
        if "--broker-ca" in arguments:
            certificates.expiry(authority)
    except ValueError:
        raise illegal("--broker-ca", "that file holds no certificate in PEM form") from None
    if ":" not in (address := arguments.get("--address") or socket.getfqdn()):
        roster.check_name(address)
    ports = arguments.number("--broker-port", 4222, 1, 65535), arguments.number("--database-port", 15007, 1, 65535)
    if (home := homes.make(homes.conf_file(arguments))).role:
        raise SetupError(f"{home.root} is part of the cluster {home.server_name} already")
    runs_jobs = "--run-jobs" in arguments or os.path.exists(home.path(paths.STORE))
    brokers = arguments.get("--broker").replace(",", " ").split()
    plan = founding.Plan(address, *ports, runs_jobs, brokers, authority, arguments.get("--database"))
    founding.check(home, plan)
    if shared := "--shared" in arguments and os.path.abspath(arguments.get("--shared")):
        joining.check_unused(shared)
    home = _while_stopped(home, list(parts.running(home)), lambda: founding.found(home, plan))
    if shared:
        home = joining.share(home, shared)
    _note_site_broker(home)
    if "--no-start" in arguments:
        parts.stop(home, list(parts.running(home)))
        homes.advertise(home)
    else:
        parts.start_missing(home, patient=not brokers)
        homes.announce(home)
    write("`qyard cluster add HOST` makes a credential for each further host.\n")


def _while_stopped(home: Home, running: list[str], change: Callable[[], Home]) -> Home:
    """Running jobs go on. If the change fails, the parts are started again."""
    parts.stop(home, running)
    try:
        return change()
    except Exception:
        if running:
            parts.start_missing(Home(home.conf_file))
        raise


def _note_site_broker(home: Home) -> None:
    if "broker" not in parts.own(home):
        path = home.path("broker/account.conf")
        write(f"This takes effect once the site's broker has {path} in its `accounts` block, and is reloaded.\n")


def _add(arguments: Arguments) -> None:
    from qyard.cluster import members

    if "--login" in arguments and "--standby" in arguments:
        raise UsageError("--login does not go with --standby")
    home = homes.existing(arguments)
    role = LOGIN if "--login" in arguments else HEAD if "--standby" in arguments else COMPUTE
    if not os.path.isdir(folder := arguments.get("--output", ".")):
        raise illegal("--output", f"{folder} is not a folder")
    written = members.add(home, arguments.operands, role, folder)
    write("".join(f"{os.path.normpath(path)}\n" for path in written))
    write("Each is a secret. Copy it to its host, run `qyard join FILE` there, and delete it.\n")
    _note_site_broker(home)


def _remove(arguments: Arguments) -> None:
    from qyard.cluster import members

    for head in members.remove(home := homes.existing(arguments), arguments.operands):
        write(f"{head} knows the password of the site's database: change it.\n")
    write("Removed. Any vnodes stay, down, until `qmgr -c 'delete node NAME'`.\n")
    _note_site_broker(home)
    _revoke_tokens(home, arguments.operands)


def _revoke_tokens(home: Home, hosts: list[str]) -> None:
    with suppress(Unreachable):
        if parts.has_leader(home):
            Connection(home=home, patient=False).request("revoke", hosts)
            return
    hint = f"once one does, run `qyard token --revoke {' '.join('@' + host for host in hosts)}`"
    raise UsageError("no server answers, so web tokens that were made there are still good", hint, status=1)


def _list(arguments: Arguments) -> None:
    from qyard.cluster import roster

    with roster.opened(homes.existing(arguments)) as hosts:
        write("".join(f"{member.role:9}{name}\n" for name, member in hosts.hosts.items()))


def _share(arguments: Arguments) -> None:
    from qyard.cluster import joining, roster

    home, shared = homes.existing(arguments), os.path.abspath(arguments.operands[0])
    with roster.opened(home) as hosts:
        if sum(member.role == HEAD for member in hosts.hosts.values()) > 1:
            raise SetupError(f"the heads share {home.settings['QYARD_SHARED']}", "remove the standbys first")
        joining.check_unused(shared)
        running = [name for name in parts.running(home) if name == "server"]
        home = _while_stopped(home, running, lambda: joining.share(home, shared))
        if running:
            parts.start_missing(home)


def _renew(arguments: Arguments) -> None:
    from qyard.cluster import founding, roster

    with roster.opened(home := homes.existing(arguments)) as hosts:
        if not (services := home.settings.get("QYARD_SERVICES", "").split()):
            raise SetupError("the broker and the database are the site's, and so are their certificates")
        founding.certify(home, services, hosts.address)
    write("Renewed. The hosts' credentials stay as they are.\n")


def _units(arguments: Arguments) -> None:
    home, folder = homes.existing(arguments), arguments.get("--output", "/etc/systemd/system")
    texts = units.texts(home, parts.own(home))
    for name, text in texts.items():
        files.write(os.path.join(folder, name), text, 0o644)
    homes.advertise(files.set_in_conf(home.conf_file, {"QYARD_UNITS": os.path.abspath(folder)}))
    write(f"Written to {folder}. To hand over: qyard down && systemctl enable --now {' '.join(texts)}\n")


# Each with its options and its operands.
_ACTIONS: dict[str, tuple[Callable[[Arguments], None], str, str]] = {
    "init": (_init, _INIT_OPTIONS, ""),
    "add": (_add, "login standby output", "HOST..."),
    "remove": (_remove, "", "HOST..."),
    "list": (_list, "", ""),
    "share": (_share, "", "DIR"),
    "renew": (_renew, "", ""),
    "units": (_units, "output", ""),
}
