"""Replays the fuzzers' seeds, and every input with which they once found a fault."""

from pathlib import Path

import pytest
from fuzz import targets


@pytest.mark.parametrize("name", targets.SEEDS)
def test_a_parser_raises_nothing_but_its_own_refusal(name):
    findings = [path.read_bytes() for path in Path(__file__).parent.glob(f"findings/{name}-*")]
    for data in (*targets.SEEDS[name], *findings):
        getattr(targets, name)(data)
