"""Checks the links of the docs, and runs their `console` examples, a page to a cluster.

The server is called svr. In an example's output `...` stands for any text.
"""

import re
import subprocess
from pathlib import Path

import pytest
from support import until

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
BLOCK = re.compile(r"^```console\n(.*?)^```", re.MULTILINE | re.DOTALL)
STEP = re.compile(r"^\$ (.*\n(?:>(?: .*)?\n)*)((?:(?!\$ ).*\n)*)", re.MULTILINE)
# These only look, so they are repeated until the cluster has caught up with the reader.
LOOKS = ("qstat", "qselect", "pbs_rstat", "pbsnodes -a", "pbsnodes -v", "grep", "cat", "qyard why", "tracejob")
MARK = "@@done"


class Shell:
    def __init__(self, cluster):
        env = cluster.env | {"PBS_HOME": str(cluster.home), "TZ": "UTC", "CHECKOUT": str(ROOT)}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.bash = subprocess.Popen(["bash"], env=env, cwd=cluster.work, text=True, **pipes)
        self.printed = ""

    def prints(self, command, expected):
        self.bash.stdin.write(f"{{ {command}\n}} </dev/null\necho {MARK}\n")
        self.bash.stdin.flush()
        self.printed = "\n".join(line.rstrip() for line in iter(self.bash.stdout.readline, f"{MARK}\n")).strip()
        return re.fullmatch(".*".join(map(re.escape, expected.strip().split("..."))), self.printed, re.DOTALL)


@pytest.mark.parametrize("page", sorted(p.name for p in DOCS.glob("*.md") if BLOCK.search(p.read_text())))
def test_the_examples_print_what_the_page_says(page, svr):
    svr.qmgr("set node svr resources_available.mem = 8gb")
    shell = Shell(svr)
    with shell.bash:
        for typed, expected in STEP.findall("".join(BLOCK.findall((DOCS / page).read_text()))):
            command = re.sub(r"^> ?", "", typed, flags=re.MULTILINE).strip()
            try:
                until(lambda: shell.prints(command, expected), 15 if command.startswith(LOOKS) else 0)  # noqa: B023
            except AssertionError:
                pytest.fail(f"$ {command}\nexpected:\n{expected}printed:\n{shell.printed}")


@pytest.mark.parametrize("page", sorted([*ROOT.glob("*.md"), *DOCS.glob("*.md")]), ids=lambda page: page.name)
def test_links_and_source_files_that_a_page_names_exist(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], path
    for path in re.findall(r"`((?:[a-z_]+/)+[a-z_]+\.py)`", text):
        assert any((ROOT / top / path).exists() for top in (".", "src", "src/qyard", "tests")), path
