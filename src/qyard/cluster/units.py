"""systemd units for the parts that a host runs."""

import os
import pwd

from qyard.daemon import process
from qyard.home import SERVICE_LOCKS, Home

_UNIT = """\
[Unit]
Description=qyard {part}
Wants=network-online.target
After=network-online.target remote-fs.target nss-user-lookup.target{after}
StartLimitIntervalSec=0

[Service]
ExecStart={command}
ExecReload=/bin/kill -HUP $MAINPID
Restart=on-failure
RestartSec=1
LimitNOFILE=524288
{more}
[Install]
WantedBy=multi-user.target
"""
_MORE = {
    "database": "KillMode=mixed\nKillSignal=SIGINT\n",
    "mom": "# The keeper and the jobs outlive the MoM.\nKillMode=process\nOOMPolicy=continue\nTasksMax=infinity\n"
    "Delegate=yes\nLimitMEMLOCK=infinity\n",
}


def texts(home: Home, parts: list[str]) -> dict[str, str]:
    """By file name."""
    user = f"User={pwd.getpwuid(owner).pw_name}\n" if (owner := os.stat(home.conf_file).st_uid) else ""
    units: dict[str, str] = {}
    for part in parts:
        module, *options = ("qyard.cluster.services", part) if part in SERVICE_LOCKS else (f"qyard.{part}",)
        words = process.command(module, home, *options)
        after, more = "".join(f" {name}" for name in units), user + _MORE.get(part, "")
        command = " ".join(map(_quoted, words))
        units[f"qyard-{part}.service"] = _UNIT.format(part=part, after=after, command=command, more=more)
    return units


def _quoted(word: str) -> str:
    return '"' + word.translate(str.maketrans({"\\": "\\\\", '"': '\\"', "%": "%%", "$": "$$"})) + '"'
