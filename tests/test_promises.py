"""docs/reliability.md names only tests that exist."""

import re
from pathlib import Path

TESTS = Path(__file__).parent


def test_each_promise_names_a_test_that_exists():
    page = (TESTS.parent / "docs/reliability.md").read_text()
    named = re.findall(r"`([\w/]+\.py)`: ((?:`\w+`(?:, )?)+)", page)
    wanted = [(file, name) for file, names in named for name in re.findall(r"\w+", names)]
    assert len(wanted) > 30
    assert [(file, name) for file, name in wanted if f"def test_{name}" not in (TESTS / file).read_text()] == []
