"""Reads mom_priv/config, the files beside it, and pbs_environment."""

import os
import re
import stat
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from qyard.home import MOM_CONFIG, Home, read_lines
from qyard.model.values import parse_boolean, parse_float
from qyard.mom import definitions, folders
from qyard.mom.definitions import ConfigError, Lines, Vnodes
from qyard.mom.log import DEFAULT_EVENTS

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_LAST_SYSTEM_UID = 999


@dataclass
class Config:
    """A field that a directive sets has the directive's name."""

    logevent: int = DEFAULT_EVENTS
    tmpdir: str = "/var/tmp"
    # Empty for the owner's home.
    jobdir_root: str = ""
    prologalarm: float = 30
    min_check_poll: float = 1
    max_check_poll: float = 120
    # Host pattern, path there, path here.
    usecp: list[tuple[str, str, str]] = field(default_factory=list)
    reject_root_scripts: bool = False
    alps_client: str = ""
    alps_client_timeout: float = 60
    alps_release_wait_time: float = 0.4
    alps_release_jitter: float = 0.12
    alps_release_timeout: int = 600
    alps_confirm_switch_timeout: int = 35
    alps_confirm_empty_timeout: int = 10
    vnode_per_numa_node: bool = False

    vnodes: Vnodes = field(default_factory=dict)
    environment: dict[str, str] = field(default_factory=dict)
    # For the log: each directive that was set with its value, and each line that has no effect.
    settings: list[tuple[str, str]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def _seconds_or_zero(text: str) -> float:
    """As in OpenPBS, text after the number is ignored."""
    if (value := parse_float(match[0] if (match := _NUMBER.match(text)) else text)) < 0:
        raise ValueError("it must not be negative")
    return value


def _seconds(text: str) -> float:
    if not (value := _seconds_or_zero(text)):
        raise ValueError("it must be above 0")
    return value


def _mask(text: str) -> int:
    try:
        return int(text, 8 if text.isdigit() and text[0] == "0" else 0)
    except ValueError:
        raise ValueError("it must be a whole number") from None


def _whole_seconds(text: str) -> int:
    if (value := _mask(text)) <= 0:
        raise ValueError("it must be above 0")
    return value


def _switch(text: str) -> bool:
    return parse_boolean({"on": "true", "off": "false"}.get(text.lower(), text))


def _folder(text: str) -> str:
    if not (os.path.isabs(text) and os.path.isdir(text)):
        raise ValueError("it must be the absolute path of a directory")
    return text


def _jobdir_root(text: str) -> str:
    path = re.sub(r"\s+shared$", "", text)
    return "" if path == "PBS_USER_HOME" else _folder(path)


def _trusted_program(text: str) -> str:
    if not (os.path.isabs(text) and os.path.isfile(text)):
        raise ValueError("it must be the absolute path of a file")
    about = os.stat(text)
    if _LAST_SYSTEM_UID < about.st_uid != os.geteuid() or about.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise ValueError("the file must belong to a system account, and nobody else may write to it")
    return text


def _usecp(text: str) -> tuple[str, str, str]:
    if not (match := re.fullmatch(r"([^\s:]+):(/\S*)\s+(/\S*)", text)):
        raise ValueError("write HOST:/PATH /LOCAL_PATH")
    return match[1].lower(), match[2].rstrip("/"), match[3].rstrip("/")


_PARSERS: dict[str, Callable[[str], Any]] = {
    "logevent": _mask,
    "tmpdir": _folder,
    "jobdir_root": _jobdir_root,
    "prologalarm": _seconds,
    "min_check_poll": _seconds,
    "max_check_poll": _seconds,
    "usecp": _usecp,
    "reject_root_scripts": _switch,
    "alps_client": _trusted_program,
    "alps_client_timeout": _seconds,
    "alps_release_wait_time": _seconds,
    "alps_release_jitter": _seconds_or_zero,
    "alps_release_timeout": _whole_seconds,
    "alps_confirm_switch_timeout": _whole_seconds,
    "alps_confirm_empty_timeout": _whole_seconds,
    "vnode_per_numa_node": _switch,
}
# Lines that ask for what is done anyway.
_ALWAYS = re.compile(r"\$(enforce\s+mem|vnodedef_additive\s+(0|f|false|n|no|off))", re.IGNORECASE)


def apply_lines(path: str, lines: Lines, config: Config) -> None:
    """Raises ConfigError."""
    if definitions.defines_vnodes(lines):
        definitions.add_vnodes(path, lines, config.vnodes)
    else:
        _apply_directives(path, lines, config)


def _apply_directives(path: str, lines: Lines, config: Config) -> None:
    for number, text in lines:
        word, *rest = text.split(None, 1)
        name, value = word.lower().removeprefix("$"), "".join(rest).strip('"')
        if word[0] != "$" or name not in _PARSERS:
            if not _ALWAYS.fullmatch(text):
                config.warnings.append(f'{path}[{number}] "{text}" is not supported and has no effect')
            continue
        try:
            if not value:
                raise ValueError("No value specified")
            parsed = _PARSERS[name](value)
        except ValueError as error:
            raise ConfigError(f'{path}[{number}] command "{text}" failed: bad value "{value}": {error}') from None
        setattr(config, name, [*config.usecp, parsed] if name == "usecp" else parsed)
        config.settings.append((name, f"{parsed:f}" if isinstance(parsed, float) else value))


def _apply_environment(path: str, config: Config) -> None:
    """A name without a value takes the MoM's own."""
    for number, text in enumerate(map(str.strip, read_lines(path)), 1):
        name, equals, value = (part.strip() for part in text.partition("="))
        if not text or text[0] == "#":
            continue
        if not name.isidentifier() or "\0" in value:
            raise ConfigError(f"{path}[{number}] {text!r} is not of the form NAME=VALUE")
        if equals or name in os.environ:
            config.environment[name] = value if equals else os.environ[name]


def load(home: Home) -> Config:
    """Raises ConfigError."""
    config = Config()
    try:
        for path in [
            home.path(MOM_CONFIG),
            *(home.path(folders.DEFINITIONS, name) for name in definitions.names(home)),
        ]:
            apply_lines(path, definitions.significant_lines(path), config)
        _apply_environment(home.path(folders.ENVIRONMENT), config)
    except OSError as error:
        raise ConfigError(f"{error.filename}: {error.strerror}") from None
    return config
