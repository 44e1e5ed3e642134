"""Drives a real cluster through its commands. The modules of this package drive other things for the tests."""

import json
import os
import signal
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

from qyard.daemon.process import holder
from qyard.home import Home

BIN = Path(sys.executable).parent
# Root in a container often may not mount anything, nor make namespaces.
PRIVILEGED = os.getuid() == 0 and subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode == 0


@cache
def others_can_run_qyard():
    """Not if the checkout or its Python is in root's home."""
    version = ["sh", "-c", f"{BIN}/qstat --version"]
    return os.getuid() == 0 and subprocess.run(version, user=65534, capture_output=True).returncode == 0


def until(condition, patience=30):
    """Wait for the condition to give something true, and return that."""
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


class Cluster:
    """Its home is `home`. Commands run in `work`."""

    def __init__(self, folder):
        self.home = folder / "home"
        self.work = folder / "work"
        self.work.mkdir()
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("PBS_")}
        self.env |= {"PBS_CONF_FILE": str(self.home / "pbs.conf"), "PATH": f"{BIN}:{os.environ['PATH']}"}
        # Jobs are logins, and must not run the developer's own start-up files.
        self.env["HOME"] = str(folder)

    @property
    def name(self):
        return Home(self.env["PBS_CONF_FILE"]).server_name

    def run(self, *words, stdin="", env=None):
        """Run a command, whatever its exit status."""
        return subprocess.run(
            [str(word) for word in words],
            input=stdin,
            env=self.env | (env or {}),
            cwd=self.work,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
        )

    def out(self, *words, **options):
        """The output of a command that must succeed."""
        done = self.run(*words, **options)
        assert done.returncode == 0, f"{words}: [{done.returncode}] {done.stderr}"
        return done.stdout.strip()

    def up(self):
        self.out("qyard", "up", "--detach", "--home", self.home)

    def down(self):
        if (self.home / "pbs.conf").exists():
            self.out("qyard", "down", *["--kill-jobs"] * bool(self.pid("server")), "--home", self.home)

    def qmgr(self, *directives):
        return "\n".join(self.out("qmgr", "-c", directive) for directive in directives)

    def qsub(self, *options, script="true", **more):
        return self.out("qsub", *options, stdin=script, **more)

    def job(self, job_id):
        """Every attribute of a job, as in qstat's JSON."""
        (job,) = json.loads(self.out("qstat", "-xf", "-F", "json", job_id))["Jobs"].values()
        return job

    def wait_for(self, job_id, **attributes):
        """Wait until the job has these values, and return it."""
        return until(lambda: (job := self.job(job_id)).items() >= attributes.items() and job)

    def finished(self, job_id):
        return self.wait_for(job_id, job_state="F")

    def running(self, job_id):
        return self.wait_for(job_id, substate=42)

    def pid(self, part):
        return holder(str(self.home / f"{part}_priv/{part}.lock"))

    def crash(self, part):
        """kill -9 the "server" or the "mom"."""
        os.kill(self.pid(part), signal.SIGKILL)
        until(lambda: self.pid(part) is None)

    def revive(self, part):
        self.out(f"pbs_{part}")

    def read(self, folder):
        """All the text in a folder of daily files, such as "server_logs" or "server_priv/accounting"."""
        return "".join(path.read_text() for path in sorted((self.home / folder).iterdir()))
