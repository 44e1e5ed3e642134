"""The indices of a job array, kept as ranges so that a million cost no more than one."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise

from qyard.model import bounds

# first, last, step. A list of them is in order and none reaches into the next.
Span = tuple[int, int, int]
Indices = list[Span]

_PART = re.compile(r"([0-9]{1,10})(?:-([0-9]{1,10})(?::([0-9]{1,10}))?)?")


def parse(text: str) -> Indices:
    """Read `3,9,20-30:2`. Raises ValueError."""
    spans = []
    for part in text.split(","):
        if not (match := _PART.fullmatch(part.strip())):
            raise ValueError(f"{part!r} is not an index, FIRST-LAST or FIRST-LAST:STEP")
        first, last, step = int(match[1]), int(match[2] or match[1]), int(match[3] or 1)
        if last < first or not step:
            raise ValueError(f"{part!r} must run upwards, in steps of 1 or more")
        if last > bounds.ARRAY_INDEX:
            raise ValueError(f"the highest index allowed is {bounds.ARRAY_INDEX}")
        spans.append((first, last - (last - first) % step, step))
    spans.sort()
    for before, after in pairwise(spans):
        if after[0] <= before[1]:
            raise ValueError(f"{text_of([before])} and {text_of([after])} overlap")
    return spans


def text_of(spans: Indices) -> str:
    return ",".join(
        str(first) if first == last else f"{first}-{last}" if step == 1 else f"{first}-{last}:{step}"
        for first, last, step in spans
    )


def count(spans: Indices) -> int:
    return sum((last - first) // step + 1 for first, last, step in spans)


def each(spans: Indices) -> Iterator[int]:
    for first, last, step in spans:
        yield from range(first, last + 1, step)


def _position(spans: Indices, index: int) -> int:
    return bisect_right(spans, index, key=lambda span: span[0]) - 1


def contains(spans: Indices, index: int) -> bool:
    if (at := _position(spans, index)) < 0:
        return False
    first, last, step = spans[at]
    return index <= last and (index - first) % step == 0


def remove(spans: Indices, index: int) -> None:
    """The index must be there."""
    at = _position(spans, index)
    first, last, step = spans[at]
    spans[at : at + 1] = [
        span for span in ((first, index - step, step), (index + step, last, step)) if span[0] <= span[1]
    ]


def common(spans: Indices, others: Indices) -> Indices:
    """The indices that are in both."""
    found = []
    for span in spans:
        for other in others[max(0, _position(others, span[0])) : _position(others, span[1]) + 1]:
            found += _common(span, other)
    return found


def _common(one: Span, other: Span) -> Indices:
    divisor, step = math.gcd(one[2], other[2]), math.lcm(one[2], other[2])
    if (other[0] - one[0]) % divisor:
        return []
    # The Chinese remainder theorem gives a number that is in step with both.
    meeting = one[0] + one[2] * ((other[0] - one[0]) // divisor) * pow(one[2] // divisor, -1, other[2] // divisor)
    low, high = max(one[0], other[0]), min(one[1], other[1])
    first, last = low + (meeting - low) % step, high - (high - meeting) % step
    return [(first, last, step)] if first <= last else []


def without(spans: Indices, others: Indices) -> Indices:
    left = []
    for first, last, step in spans:
        for start, end, stride in common([(first, last, step)], others):
            left.append((first, start - step, step))
            if stride == 2 * step:
                left.append((start + step, end - step, stride))
            elif stride > step:
                left += [(cut + step, cut + stride - step, step) for cut in range(start, end, stride)]
            first = end + step
        left.append((first, last, step))
    return [span for span in left if span[0] <= span[1]]


def add(spans: Indices, index: int) -> None:
    """Put back an index that was removed."""
    at = _position(spans, index) + 1
    if at < len(spans) and spans[at][0] - spans[at][2] == index:
        spans[at] = (index, *spans[at][1:])
    else:
        spans.insert(at, (index, index, 1))
