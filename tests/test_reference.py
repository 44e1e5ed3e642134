"""Keeps docs/attributes.md and docs/compatibility.md in step with the code."""

import re
import runpy
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from qyard import commands
from qyard.model.attributes.foreign import FOREIGN
from qyard.model.hook import MOM_EVENTS, SERVER_EVENTS
from qyard.model.resources import BUILT_IN

ROOT = Path(__file__).parent.parent
SCRIPT = ROOT / "scripts/attribute_reference.py"
TABLES = {title: table for title, table in runpy.run_path(SCRIPT)["TABLES"].items() if title != "Resource"}
MODULES = [*(folder := Path(commands.__file__).parent).glob("*.py"), *folder.glob("*/__init__.py")]
COMMANDS = {
    module.parent.name if module.stem == "__init__" else module.stem
    for module in MODULES
    if re.search(r"^def main\(", module.read_text(), re.MULTILINE)
}
PRESENT = {f"{title} attributes": set(table) for title, table in TABLES.items()} | {
    "Commands": COMMANDS,
    "Resources": set(BUILT_IN),
    "Hook events": {*SERVER_EVENTS, *MOM_EVENTS},
}


def rows(title):
    """Each name in a section's table, with its verdict and its note."""
    section = (ROOT / "docs/compatibility.md").read_text().split(f"\n## {title}\n")[1].split("\n## ")[0]
    found = re.findall(r"^\| (`.*?) \| (\w+) \|(.*)\|$", section, re.MULTILINE)
    return [(name, verdict, note) for names, verdict, note in found for name in re.findall(r"`(.*?)`", names)]


def test_the_attribute_reference_is_current():
    written = subprocess.check_output([sys.executable, SCRIPT], text=True)
    assert (ROOT / "docs/attributes.md").read_text() == written, f"run: python {SCRIPT} > docs/attributes.md"


@pytest.mark.parametrize("title", PRESENT)
def test_compatibility_lists_all_that_there_is_and_calls_nothing_else_present(title):
    listed = rows(title)
    assert {name for name, verdict, _ in listed if verdict != "absent"} == PRESENT[title]
    assert len({name for name, _, _ in listed}) == len(listed)
    for name, verdict, note in listed:
        assert verdict in ("same", "absent", "added") or (verdict == "different" and note.strip()), name


@pytest.mark.parametrize("title", TABLES)
def test_compatibility_calls_the_settings_that_are_only_tolerated_absent(title):
    absent = {name for name, verdict, _ in rows(f"{title} attributes") if verdict == "absent"}
    assert FOREIGN.get(TABLES[title].owner, {}).keys() <= absent | TABLES[title].keys()


def test_compatibility_names_every_option_that_is_refused():
    for name, verdict, note in rows("Commands"):
        if verdict != "absent" and (command := getattr(import_module(f"qyard.commands.{name}"), "COMMAND", None)):
            assert all(f"`{flag}`" in note for flag, option in command.options.items() if option.refused), name
