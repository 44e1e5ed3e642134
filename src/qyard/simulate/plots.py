"""Line and bar charts as SVG. Series number N has the class `sN`, which the page gives a colour."""

import math
from collections.abc import Callable, Iterable, Sequence
from html import escape

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 560, 290, 58, 536, 12, 244
Label = Callable[[float], str]
# Each is a place along the axis, from 0 to 1, and its text.
Ticks = Iterable[tuple[float, str]]


def lines(series: Sequence[Sequence[float]], ticks: Ticks, axis: str, label: Label, top: float = 0) -> str:
    """The values of a series are spread evenly along the axis."""
    top, parts = _frame(top or max(map(max, series)), label, ticks, axis)
    for number, values in enumerate(series):
        points = " ".join(f"{_x(at / (len(values) - 1)):.1f},{_y(value / top):.1f}" for at, value in enumerate(values))
        parts.append(f'<polyline class="s{number}" points="{points}"/>')
    return _svg(parts)


def bars(series: Sequence[Sequence[float]], groups: Sequence[str], axis: str, label: Label) -> str:
    ticks = [((at + 0.5) / len(groups), group) for at, group in enumerate(groups)]
    top, parts = _frame(max(map(max, series)), label, ticks, axis)
    width = 0.76 * (_RIGHT - _LEFT) / len(groups) / len(series)
    for number, values in enumerate(series):
        for at, value in enumerate(values):
            x, y = _x((at + 0.12) / len(groups)) + number * width, _y(value / top)
            box = f'x="{x:.1f}" y="{y:.1f}" width="{0.92 * width:.1f}" height="{_BOTTOM - y:.1f}"'
            parts.append(f'<rect class="s{number}" {box}><title>{escape(label(round(value, 1)))}</title></rect>')
    return _svg(parts)


def _x(part: float) -> float:
    return _LEFT + part * (_RIGHT - _LEFT)


def _y(part: float) -> float:
    return _BOTTOM - part * (_BOTTOM - _TOP)


def _frame(most: float, label: Label, ticks: Ticks, axis: str) -> tuple[float, list[str]]:
    """The value at the top, and the grid with its labels."""
    most = most or 1
    power = 10.0 ** math.floor(math.log10(most / 5))
    step = next(factor * power for factor in (1, 2, 5, 10, 20) if 5 * factor * power >= most)
    steps = math.ceil(round(most / step, 9))
    parts = [_text(_x(0.5), _HEIGHT - 6, axis, "middle")]
    for count in range(steps + 1):
        y = _y(count / steps)
        parts.append(f'<path class="grid" d="M{_LEFT} {y:.1f}H{_RIGHT}"/>')
        parts.append(_text(_LEFT - 8, y + 4, label(count * step), "end"))
    return steps * step, parts + [_text(_x(part), _BOTTOM + 18, text, "middle") for part, text in ticks]


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _svg(parts: list[str]) -> str:
    return f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img">{"".join(parts)}</svg>'
