"""A report as one HTML page, which loads nothing and runs nothing."""

import time
from collections.abc import Callable, Iterator
from html import escape

import numpy as np

from qyard.simulate import plots
from qyard.simulate.figures import SHORTEST_SECONDS, Column, Figures
from qyard.simulate.report import Report, time_text

_COLOURS = ("#2a7ab9", "#e08214", "#1b9e77", "#c2569c", "#7b6fd0", "#a6761d", "#56b4e9", "#d6452f")
_STYLE = """
:root { color-scheme: light dark; --faint: #8884; --soft: light-dark(#555, #aaa) }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1180px; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.4rem; overflow-wrap: anywhere } h2 { font-size: 1rem; margin: 0 0 .3rem }
p, li { color: var(--soft); overflow-wrap: anywhere } .table { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { text-align: right; padding: .35rem .7rem; border-bottom: 1px solid var(--faint) }
tr > :first-child { text-align: left } .key { font-size: .85rem; display: flex; flex-wrap: wrap; gap: 0 1rem }
i { display: inline-block; width: .75em; height: .75em; margin-right: .4em; border-radius: 2px; background: var(--c) }
main { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(460px, 100%), 1fr)); gap: 2rem }
main { margin: 2rem 0 }
text { font-size: 12px; fill: var(--soft) } .grid { stroke: var(--faint) } rect { fill: var(--c) }
polyline { fill: none; stroke: var(--c); stroke-width: 1.8; stroke-linejoin: round }
"""
_PERIODS = 60
_TIMES = (10, 60, 600, 3600, 6 * 3600, 86400, 7 * 86400, 60 * 86400)
_plain = "{:,g}".format
_percent = "{:g}%".format


def page(report: Report) -> str:
    headings, *rows = [[escape(cell) for cell in row] for row in report.rows()]
    marked = [f'<i class="s{number}"></i>{row[0]}' for number, row in enumerate(rows[: len(report.replays)])]
    for row, name in zip(rows, marked, strict=False):
        row[0] = name
    colours = "".join(f".s{number} {{ --c: {_COLOURS[number % len(_COLOURS)]} }}" for number in range(len(marked)))
    key = f'<div class="key">{_each("span", marked)}</div>'
    charts = [f"<h2>{title}</h2>{key}{svg}" for title, svg in _charts(report.replays)]
    notes = f"<h2>Notes</h2><ul>{_each('li', [escape(note) for note in report.notes])}</ul>" if report.notes else ""
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(report.title)}</title><style>{_STYLE}{colours}</style>
<h1>{escape(report.title)}</h1>
<div class="table"><table><tr>{_each("th", headings)}</tr>
{_each("tr", [_each("td", row) for row in rows])}</table></div>
<p>Slowdown is the mean of each job's wait and run time together, divided by its run time or by {SHORTEST_SECONDS}
seconds if that is more. At best it is 1.</p>
<main>{_each("section", charts)}</main>{notes}</html>
"""


def _each(tag: str, contents: list[str]) -> str:
    return "".join(f"<{tag}>{content}</{tag}>" for content in contents)


def _charts(replays: list[Figures]) -> Iterator[tuple[str, str]]:
    yield "Jobs that had started after a wait", _started_by(replays)
    lengths = [60, 600, 3600, 6 * 3600, 86400]
    names = [*[f"≤ {time_text(length)}" for length in lengths], "longer"]
    slowdowns = [_grouped(one.slowdown, one.seconds, lengths, np.mean) for one in replays]
    yield "Mean slowdown, by run time", plots.bars(slowdowns, names, "run time", _plain)
    widest = max(one.cpus.max() for one in replays)
    widths = [4**power for power in range(20) if 4 ** (power - 1) < max(1, widest)][-7:]
    names = [f"≤ {min(width, int(widest)):,}" for width in widths]
    for title, measure in (("Mean", np.mean), ("Longest", np.max)):
        waits = [_grouped(one.wait / 3600, one.cpus, widths, measure)[:-1] for one in replays]
        yield f"{title} wait, by width", plots.bars(waits, names, "CPUs", "{:,g} h".format)
    yield from _over_time(replays)


def _started_by(replays: list[Figures]) -> str:
    longest = max(600, *(one.wait.max() for one in replays))
    waits = np.geomspace(1, longest, 200)
    series = [(100 * np.searchsorted(np.sort(one.wait), waits, "right") / len(one.wait)).tolist() for one in replays]
    ticks = [(np.log(mark) / np.log(longest), time_text(mark)) for mark in (1, *_TIMES) if mark <= longest]
    return plots.lines(series, ticks, "wait", _percent, top=100)


def _grouped(values: Column, by: Column, limits: list[int], measure: Callable[[Column], float]) -> list[float]:
    """One number for those up to each limit, and one for the rest."""
    groups = np.searchsorted(limits, by)
    return [float(measure(some)) if len(some := values[groups == at]) else 0 for at in range(len(limits) + 1)]


def _over_time(replays: list[Figures]) -> Iterator[tuple[str, str]]:
    first = min(one.submitted.min() for one in replays)
    span = max(1, *(one.ended.max() - first for one in replays))
    times, period = np.linspace(first, first + span, _PERIODS + 1), span / _PERIODS
    form = "%b %Y" if span > 200 * 86400 else "%b %d" if span > 5 * 86400 else "%a %H:%M"
    ticks = [(part, time.strftime(form, time.localtime(first + part * span))) for part in (0.1, 0.3, 0.5, 0.7, 0.9)]
    axis = f"means over {time_text(period)}"
    busy = [(100 * np.diff(one.busy_seconds(times)) / period / one.outcome.cpus).tolist() for one in replays]
    yield "CPUs in use", plots.lines(busy, ticks, axis, _percent, top=100)
    waiting = [(np.diff(one.waiting_seconds(times)) / period).tolist() for one in replays]
    yield "Jobs waiting", plots.lines(waiting, ticks, axis, _plain)
