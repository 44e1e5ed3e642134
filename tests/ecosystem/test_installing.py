"""qyard as pip installs it, away from the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
# What pyproject.toml names for every install, and what those bring along.
BASE = {"qyard", "msgspec", "numpy", "nvidia_ml_py", "psutil", "python_dateutil", "rich", "tzdata", "uvloop"}
BASE |= {"six", "markdown_it_py", "mdurl", "pygments"}


def call(*words, cwd=None):
    done = subprocess.run(words, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(source):
    call("make", "wheel", f"UV={CHECKOUT}/.tools/uv", f"PYTHON={sys.executable}", cwd=source)
    (built,) = source.glob("dist/*.whl")
    return built


def repository(source):
    for words in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        call("git", "-c", "user.name=test", "-c", "user.email=test@localhost", *words, cwd=source)
    return f"git+file://{source}"


@pytest.mark.timeout(300)
@pytest.mark.parametrize("package", [wheel, repository])
def test_an_install_runs_jobs_and_needs_no_extra(package, new_cluster, tmp_path):
    source, prefix, cluster = tmp_path / "source", tmp_path / "venv", new_cluster
    for name in call("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=CHECKOUT).split("\0"):
        if (CHECKOUT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, source / name)
    call(sys.executable, "-m", "venv", "--without-pip", prefix)
    call(sys.executable, "-m", "pip", "--python", prefix / "bin/python", "install", "--no-compile", package(source))
    shutil.rmtree(source)
    assert {path.name.partition("-")[0].lower() for path in prefix.glob("lib/*/site-packages/*.dist-info")} <= BASE

    cluster.env |= {"PATH": f"{prefix}/bin:/usr/bin:/bin", "MANPATH": ""}
    cluster.up()
    assert Path(f"/proc/{cluster.pid('server')}/cmdline").read_text().startswith(f"{prefix}/bin/python")
    cluster.qsub("-W", "block=true", script="echo hello")
    assert (cluster.work / "STDIN.o0").read_text() == "hello\n"
    assert "web" in cluster.out("qyard", "--help")
    for words, extra in ((["web", "--listen", "127.0.0.1:0"], ".[web]"), (["cluster", "list"], ".[cluster]")):
        refused = cluster.run("qyard", *words)
        assert refused.returncode == 1 and extra in refused.stderr
    assert cluster.out("man", "-w", "qsub") == f"{prefix}/share/man/man1/qsub.1"
    assert (prefix / "share/bash-completion/completions/qsub").read_text().strip() == cluster.out(
        "qyard", "completion", "bash"
    )
