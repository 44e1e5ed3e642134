"""Reads sched_config and the files beside it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from qyard.model import values
from qyard.model.resources import Catalog
from qyard.model.text import printable
from qyard.sched.policy.formula import Formula
from qyard.sched.policy.hours import Hours
from qyard.sched.policy.shares import ShareTree

FILES = ("sched_config", "resource_group", "holidays", "dedicated_time")
NODE_PRIORITY = "sort_priority"
JOB_PRIORITY = "job_priority"
FAIRSHARE_PERC = "fairshare_perc"
ENTITIES = ("euser", "egroup", "Account_Name", "queue", "egroup:euser")

DEFAULT_CONFIG = """\
# The scheduler's policy. It is read again at SIGHUP, and each line that cannot be honoured is logged.
# A line is `name: value`, and may end with prime, non_prime or all. docs/scheduling.md describes every option.

# The first job that must wait is promised a start, and later jobs run only where they do not delay it.
strict_ordering: true ALL

# Let short and small jobs go ahead of others, for a limited time.
responsive: false ALL

by_queue: true ALL
round_robin: false ALL
preemptive_sched: true ALL
node_sort_key: "sort_priority HIGH" ALL

fair_share: false ALL
fairshare_entity: euser
fairshare_usage_res: cput
fairshare_decay_time: 24:00:00
fairshare_decay_factor: 0.5

# Every resource that is defined is scheduled. This line is here for tools that add to it.
resources: "ncpus, mem, arch, host, vnode"
"""


class SortKey(NamedTuple):
    name: str
    high: bool
    basis: str = "total"


@dataclass(slots=True)
class Options:
    """The options in force in prime time, or outside it. Each has its name in sched_config."""

    strict_ordering: bool = True
    backfill: bool = True
    responsive: bool = False
    by_queue: bool = True
    round_robin: bool = False
    preemptive_sched: bool = True
    job_sort_key: tuple[SortKey, ...] = ()
    node_sort_key: tuple[SortKey, ...] = ()
    resource_unset_infinite: tuple[str, ...] = ()
    fair_share: bool = False
    fairshare_entity: str = "euser"
    fairshare_usage_res: str = "cput"
    fairshare_decay_time: int = 86400
    fairshare_decay_factor: float = 0.5
    fairshare_enforce_no_shares: bool = False
    unknown_shares: int = 0
    backfill_prime: bool = False
    prime_exempt_anytime_queues: bool = False
    prime_spill: int = 0
    primetime_prefix: str = "p_"
    nonprimetime_prefix: str = "np_"
    dedicated_prefix: str = "ded"


@dataclass(slots=True)
class Policy:
    prime: Options = field(default_factory=Options)
    non_prime: Options = field(default_factory=Options)
    hours: Hours = field(default_factory=Hours)
    shares: ShareTree = field(default_factory=ShareTree)
    # For each resource of a server_dyn_res line, the command that prints its amount.
    dynamic_resources: dict[str, str] = field(default_factory=dict)

    def options_at(self, time: int) -> Options:
        return self.prime if self.hours.is_prime(time) else self.non_prime


def read_policy(files: dict[str, list[str]], catalog: Catalog | None = None) -> tuple[Policy, list[str]]:
    """The policy in those of FILES that exist, and a complaint for each line that is not honoured.

    With a catalog, a line that names an unknown resource is reported too. It takes effect once the resource exists.
    """
    policy, complaints = Policy(), []
    readers: dict[str, Callable[[str], None]] = {
        "sched_config": lambda line: _read_option(policy, line, catalog),
        "resource_group": policy.shares.read_line,
        "holidays": policy.hours.read_holidays_line,
        "dedicated_time": policy.hours.read_dedicated_line,
    }
    for name, read in readers.items():
        for number, line in _meaningful(files.get(name, [])):
            try:
                read(line)
            except ValueError as error:
                complaints.append(printable(f"{name}:{number}: {error}"))
    for options in (policy.prime, policy.non_prime):
        options.node_sort_key = options.node_sort_key or (SortKey(NODE_PRIORITY, high=True),)
    policy.shares.finish(policy.prime.unknown_shares)
    return policy, complaints


def _meaningful(lines: list[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines, 1):
        if text := _COMMENT.sub(r"\1", line).strip():
            yield number, text


_COMMENT = re.compile(r'("[^"]*")|(?:^|\s)#.*')
_LINE = re.compile(r'(\w+)\s*:\s*(?:"([^"]*)"|([^"]*?))(?:\s+(all|none|prime|non[-_]?prime))?', re.IGNORECASE)


def _read_option(policy: Policy, line: str, catalog: Catalog | None) -> None:
    if not (match := _LINE.fullmatch(" ".join(line.split()) if '"' not in line else line)):
        raise ValueError('write an option as `name: value` or `name: "value"`, then perhaps prime, non_prime or all')
    name, text, period = match[1].lower(), (match[2] or match[3] or "").strip(), (match[4] or "all").lower()
    name = _OLD_NAMES.get(name, name)
    if name == "server_dyn_res":
        resources = [_read_dynamic(policy, text)]
    elif name in _PARSERS:
        resources = _set(policy, name, text, period)
    else:
        return _check_unused(name, text)
    for resource in resources:
        if catalog is not None and not (resource in catalog and catalog[resource].numeric):
            raise ValueError(f"{name}: {resource} is not a numeric resource")
    return None


def _set(policy: Policy, name: str, text: str, period: str) -> list[str]:
    """Returns the numeric resources that the line relies on."""
    try:
        value = _PARSERS[name](text)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    if period != "all" and name.startswith(("fairshare_", "unknown_shares")):
        raise ValueError(f"{name} cannot differ between prime and non-prime time")
    periods = {"all": [policy.prime, policy.non_prime], "prime": [policy.prime], "none": []}
    for options in periods.get(period, [policy.non_prime]):
        setattr(options, name, (*getattr(options, name), value) if isinstance(value, SortKey) else value)
    if isinstance(value, SortKey):
        return [] if value.name in (NODE_PRIORITY, JOB_PRIORITY, FAIRSHARE_PERC) else [value.name]
    return list(Formula(text).names) if name == "fairshare_usage_res" else []


def _read_dynamic(policy: Policy, text: str) -> str:
    resource, _, command = (part.strip() for part in text.partition("!"))
    if not (command and len(resource.split()) == 1):
        raise ValueError('write server_dyn_res: "RESOURCE !COMMAND"')
    policy.dynamic_resources[resource] = command
    return resource


def _check_unused(name: str, text: str) -> None:
    """Lines that ask for what is done anyway pass. All others are reported."""
    if name == "resources" or text.lower() in _AS_IT_IS.get(name, ()):
        return
    if name.startswith("preempt_"):
        raise ValueError(f'{name} is not read from this file: use qmgr -c "set sched {name} = ..."')
    raise ValueError(f"{name} is not honoured: {_NOT_HONOURED.get(name, 'there is no such option')}")


def _sort_key(text: str, bases: tuple[str, ...]) -> SortKey:
    name, direction, basis, *rest = [*text.split(), "", "", ""]
    if direction.upper() not in ("HIGH", "LOW") or basis.lower() not in ("", *bases) or any(rest):
        raise ValueError("write a resource, then HIGH or LOW" + (f", then perhaps {'|'.join(bases)}" if bases else ""))
    name = JOB_PRIORITY if name == NODE_PRIORITY and not bases else name
    return SortKey(name, direction.upper() == "HIGH", basis.lower() or "total")


def _entity(text: str) -> str:
    if not (found := [entity for entity in ENTITIES if entity.lower() == text.lower()]):
        raise ValueError(f"{text!r} is not one of {', '.join(ENTITIES)}")
    return found[0]


def _fraction(text: str) -> float:
    if not 0 < (value := values.parse_float(text)) < 1:
        raise ValueError(f"{text} is not between 0 and 1")
    return value


def _period(text: str) -> int:
    if not (seconds := values.parse_duration(text)):
        raise ValueError("it must be at least a second")
    return seconds


_PARSERS: dict[str, Callable[[str], object]] = {
    **{name: values.parse_boolean for name, kind in Options.__annotations__.items() if kind is bool},
    **dict.fromkeys(("primetime_prefix", "nonprimetime_prefix", "dedicated_prefix"), values.parse_line),
    "job_sort_key": lambda text: _sort_key(text, ()),
    "node_sort_key": lambda text: _sort_key(text, ("total", "assigned", "unused")),
    "resource_unset_infinite": lambda text: tuple(values.parse_words(text)),
    "fairshare_entity": _entity,
    "fairshare_usage_res": lambda text: Formula(text).text,
    "fairshare_decay_time": _period,
    "fairshare_decay_factor": _fraction,
    "unknown_shares": lambda text: values.parse_integer(text, 0),
    "prime_spill": values.parse_duration,
}
_OLD_NAMES = {"strict_fifo": "strict_ordering", "half_life": "fairshare_decay_time"}
_OFF = ("false", "f", "no", "n", "0")
_AS_IT_IS = {
    "smp_cluster_dist": ("pack",),
    "load_balancing": _OFF,
    "help_starving_jobs": _OFF,
    "provision_policy": ("aggressive_provision",),
}
_NOT_HONOURED = {
    "smp_cluster_dist": 'to spread jobs, use node_sort_key: "ncpus HIGH unused"',
    "load_balancing": "jobs are placed by what they ask for, not by load",
    "help_starving_jobs": "strict_ordering keeps jobs from starving",
    "max_starve": "strict_ordering keeps jobs from starving",
    "provision_policy": "vnodes are not provisioned",
    "peer_queue": "jobs are not taken from other servers",
    "mom_resources": "set a vnode's resources from an exechost_periodic hook",
    "log_filter": "the scheduler writes to the server's log",
}
