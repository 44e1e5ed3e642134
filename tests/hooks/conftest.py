import textwrap

import pytest


@pytest.fixture
def hook(cluster):
    """Makes a hook. Its script has the event as `e`, and `note(...)` adds a line to what the `notes` fixture reads."""
    start = f"import os, pbs\ne = pbs.event()\nnote = lambda *words: open('{cluster.work}/notes', 'a').write("
    start += "' '.join(map(str, words)) + '\\n')\n"

    def make(name, events, script, settings=""):
        (cluster.work / f"{name}.py").write_text(start + textwrap.dedent(script))
        cluster.qmgr(
            f"create hook {name} event='{events}'{settings and ','}{settings}",
            f"import hook {name} application/x-python default {name}.py",
        )

    return make


@pytest.fixture
def notes(cluster):
    (cluster.work / "notes").touch()
    return lambda: (cluster.work / "notes").read_text().splitlines()
