"""qstat's tables of queues and of the server."""

from qyard.client.options import Arguments
from qyard.commands.qstat.query import Query
from qyard.commands.shared.cells import brief_size, left, right
from qyard.commands.shared.console import write

_COUNTED = ("Queued", "Running", "Held", "Waiting", "Transit", "Exiting")
_QUEUES_HEAD = """\
Queue              Max   Tot Ena Str   Que   Run   Hld   Wat   Trn   Ext Type
---------------- ----- ----- --- --- ----- ----- ----- ----- ----- ----- ----
"""
_SERVER_HEAD = """\
Server             Max   Tot   Que   Run   Hld   Wat   Trn   Ext Status
---------------- ----- ----- ----- ----- ----- ----- ----- ----- -----------
"""
_LIMITS_HEAD = """\
Queue            Memory CPU Time Walltime Node   Run   Que   Lm  State
---------------- ------ -------- -------- ---- ----- ----- ----  -----
"""


def write_summary(query: Query, arguments: Arguments) -> None:
    if "-B" in arguments:
        lines = [_server_line(*row) for row in query.rows(["max_running", "total_jobs", "state_count", "server_state"])]
        write(_SERVER_HEAD + "".join(lines))
    elif arguments.among("qGM"):
        _write_limits(query, "gb" if "-G" in arguments else "mw" if "-M" in arguments else "")
    else:
        columns = ["max_running", "total_jobs", "state_count", "enabled", "started", "queue_type"]
        if lines := [_queue_line(*row) for row in query.rows(columns)]:
            write(_QUEUES_HEAD + "".join(lines))


def _counts(state_count: str) -> dict[str, int]:
    pairs = [pair.partition(":") for pair in state_count.split()]
    return dict.fromkeys(_COUNTED, 0) | {state: int(count) for state, _, count in pairs}


def _numbers(*numbers: str | int) -> str:
    return " ".join([f"{number or 0:>5}" for number in numbers])


def _by_state(state_count: str) -> str:
    return _numbers(*map(_counts(state_count).__getitem__, _COUNTED))


def _server_line(name: str, most: str, total: str, state_count: str, state: str) -> str:
    return f"{left(name, 16)} {_numbers(most, total)} {_by_state(state_count)} {state:10}\n"


def _queue_line(name: str, most: str, total: str, state_count: str, enabled: str, started: str, kind: str) -> str:
    kind = left(kind, 4) if kind else "not defined"
    switches = " ".join(["yes" if switch == "True" else " no" for switch in (enabled, started)])
    return f"{left(name, 16)} {_numbers(most, total)} {switches} {_by_state(state_count)} {kind}\n"


def _write_limits(query: Query, unit: str) -> None:
    limits = [f"resources_max.{resource}" for resource in ("mem", "cput", "walltime", "nodect")]
    lines, all_running, all_queued = [], 0, 0
    for row in query.rows([*limits, "max_running", "state_count", "enabled", "started"]):
        name, memory, cput, walltime, nodes, most, state_count, enabled, started = row
        counts = _counts(state_count)
        running, queued = counts["Running"], counts["Queued"] + counts["Held"] + counts["Waiting"]
        all_running, all_queued = all_running + running, all_queued + queued
        lines.append(
            f"{left(name, 16)} {brief_size(memory, unit) if memory else '--  ':>6} {cput[:8] or '--   ':>8} "
            f"{walltime[:8] or '--   ':>8} {right(nodes or '-- ', 4)} {_numbers(running, queued)} {most or '--':>4}   "
            f"{'E' if enabled == 'True' else 'D'} {'R' if started == 'True' else 'S'}\n"
        )
    if lines:
        totals = f"{'':47}----- -----\n{'':47}{_numbers(all_running, all_queued)}\n"
        write(f"\nserver: {query.server_name}\n\n{_LIMITS_HEAD}{''.join(lines)}{totals}")
