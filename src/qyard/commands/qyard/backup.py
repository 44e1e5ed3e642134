"""`qyard backup`: copy the store, the configuration and the accounting log, while the cluster runs."""

import os

from qyard.client.options import Arguments, Command, UsageError
from qyard.commands.shared.admin import homes, membership
from qyard.commands.shared.console import write

COMMAND = Command(
    "qyard backup",
    "Copy the store, the configuration and the accounting log to a new folder. The cluster goes on meanwhile.",
    ["[--home DIR] FOLDER"],
    [homes.HOME],
)


def perform(arguments: Arguments) -> int:
    from qyard.backup.saving import save

    folder = one_folder(arguments)
    homes.require_head(home := homes.existing(arguments))
    if os.path.lexists(folder):
        raise UsageError(f"{folder} exists", "name a new folder", status=1)
    if not os.path.isdir(parent := os.path.dirname(folder)):
        raise UsageError(f"there is no folder {parent}", status=1)
    with membership.wording():
        jobs = save(home, folder)
    write(f"Saved {home.server_name} in {folder}. Live jobs: {jobs}\n")
    return 0


def one_folder(arguments: Arguments) -> str:
    if len(arguments.operands) != 1:
        raise UsageError("name one folder")
    return os.path.abspath(arguments.operands[0])
