"""`qyard restore`: go back to a backup."""

import os
import time

from qyard import home as paths
from qyard.client.options import Arguments, Command, UsageError
from qyard.commands.qyard.backup import one_folder
from qyard.commands.shared.admin import homes, membership, parts
from qyard.commands.shared.console import write
from qyard.daemon import process
from qyard.home import Home

COMMAND = Command(
    "qyard restore",
    "Go back to what `qyard backup` saved, restarting this host's server and MoM.\n"
    "Jobs that were submitted or started since are stopped. What is replaced is kept.",
    ["[--home DIR] FOLDER"],
    [homes.HOME],
)
_MOST_LISTED = 20


def perform(arguments: Arguments) -> int:
    from qyard.backup import CONF
    from qyard.backup.restoring import Restoration, new_conf

    folder, conf_file = one_folder(arguments), homes.conf_file(arguments)
    if not all(os.path.isfile(os.path.join(folder, name)) for name in (CONF, paths.STORE)):
        raise UsageError(f"{folder} is not a backup", "name a folder that `qyard backup` made", status=1)
    os.umask(0o022)
    if not os.path.exists(conf_file):
        new_conf(conf_file, folder)
    homes.require_head(home := homes.make(conf_file))
    with membership.wording():
        _start_database(home)
        restoration = Restoration(home, folder)
        running = parts.running(home)
        parts.stop(home, [name for name in running if name in ("server", "mom")])
        lock = process.hold_lock(home.path(paths.SERVER_LOCK))
        first, held = restoration.perform()
        os.close(lock)
    write(f"Restored {home.server_name} as of {time.ctime(restoration.taken)}. Job ids go on from {first}.\n")
    write(f"What it replaced is in {restoration.aside}\n")
    if held:
        named = " ".join(held[:_MOST_LISTED]) + " ..." * (len(held) > _MOST_LISTED)
        write(f"Held, as they may have run or been deleted since ({len(held)}): {named}\n")
    if running:
        parts.start_missing(home)
    else:
        write("`qyard up` starts it.\n")
    return 0


def _start_database(home: Home) -> None:
    if "database" in parts.own(home) and "database" not in parts.running(home):
        from qyard.cluster import services

        services.start(home, "database")
