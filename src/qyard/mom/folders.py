"""The MoM's part of PBS_HOME."""

import os

from qyard.home import MOM_CONFIG, MOM_LOGS, Home

PRIVATE = "mom_priv"
DEFINITIONS = "mom_priv/config.d"
SCRIPTS = "mom_priv/jobs"
KEEPER = "mom_priv/keeper"
CONTAINMENT = "mom_priv/containment"
ENVIRONMENT = "pbs_environment"
NODE_FILES = "aux"
SPOOL = "spool"

_MODES = {
    PRIVATE: 0o751,
    DEFINITIONS: 0o755,
    SCRIPTS: 0o711,
    KEEPER: 0o700,
    MOM_LOGS: 0o755,
    NODE_FILES: 0o711,
    SPOOL: 0o711,
    "undelivered": 0o755,
}


def prepare(home: Home) -> None:
    """Make what is missing."""
    for folder, mode in _MODES.items():
        os.makedirs(home.path(folder), mode, exist_ok=True)
    zone = f"TZ={os.environ['TZ']}\n" if "TZ" in os.environ else ""
    defaults = {
        MOM_CONFIG: "# One `$name value` on each line. SIGHUP makes the MoM read this again.\n",
        ENVIRONMENT: f"PATH=/usr/local/bin:/usr/bin:/bin\n{zone}",
    }
    for name, text in defaults.items():
        if not os.path.lexists(home.path(name)):
            replace(home.path(name), os.fsencode(text))


def replace(path: str, data: bytes) -> None:
    """Write a file so that no reader sees a part of it."""
    folder, name = os.path.split(path)
    with open(os.path.join(folder, f".{name}.{os.getpid()}"), "wb") as file:
        os.fchmod(file.fileno(), 0o644)
        file.write(data)
    os.rename(file.name, path)
