"""The files of mom_priv/config.d, which `pbs_mom -s` manages. Those that start `$configversion 2` define vnodes."""

import os
import re

from qyard.home import Home, read_lines
from qyard.mom.folders import DEFINITIONS

Vnodes = dict[str, dict[str, str]]
Lines = list[tuple[int, str]]

_DEFINITION = re.compile(r"([^\s:]+)\s*:\s*([A-Za-z0-9][\w.-]*)\s*=\s*(\S.*)")
_COMMENT = re.compile(r"(^|\s)#.*")


class ConfigError(Exception):
    """The text names the file and line."""


def names(home: Home) -> list[str]:
    """In the order in which they are read."""
    folder = home.path(DEFINITIONS)
    listed = os.listdir(folder) if os.path.isdir(folder) else []
    return sorted((name for name in listed if name[0] != "."), key=lambda name: (not name.startswith("PBS"), name))


def significant_lines(path: str) -> Lines:
    """With their numbers, and without comments."""
    texts = ((_COMMENT.sub("", text) if "#" in text else text).strip() for text in read_lines(path))
    return [(number, text) for number, text in enumerate(texts, 1) if text]


def defines_vnodes(lines: Lines) -> bool:
    return bool(lines) and lines[0][1].lower().split() == ["$configversion", "2"]


def add_vnodes(path: str, lines: Lines, vnodes: Vnodes) -> None:
    for number, text in lines[1:]:
        if not (match := _DEFINITION.fullmatch(text)):
            raise ConfigError(f"{path}[{number}] {text!r} is not of the form VNODE: ATTRIBUTE = VALUE")
        vnode, attribute, value = match.groups()
        vnodes.setdefault(vnode, {})[attribute] = value.strip('"')
