"""Helps the tests of what happens on a node."""

import os
import signal
from pathlib import Path

import psutil
import pytest

from qyard.daemon.process import holder
from support import PRIVILEGED, Cluster, others_can_run_qyard, until

needs_root = pytest.mark.skipif(not PRIVILEGED, reason="needs root, outside a container")
needs_users = pytest.mark.skipif(
    not (PRIVILEGED and others_can_run_qyard()), reason="needs root, and a Python and a checkout that others can read"
)
FOREVER = "while :; do sleep 0.05; done"


class Node(Cluster):
    """A cluster whose commands all run under `prefix`, such as setpriv with its options."""

    prefix = ()

    def run(self, *words, **options):
        return super().run(*self.prefix, *words, **options)

    def start(self):
        self.up()
        self.qmgr(f"set node {self.name} resources_available.ncpus = 4, resources_available.mem = 8gb")

    def submit(self, script, *options):
        """The script runs in `work`. Both of its streams go to the file `out` there."""
        return self.qsub("-j", "oe", "-o", "out", "-d", self.work, *options, script=script)

    def perform(self, script, *options):
        """Run a job to its end. Returns its attributes, with what it wrote as "out"."""
        (self.work / "out").unlink(missing_ok=True)
        words = ["qsub", "-W", "block=true", "-j", "oe", "-o", "out", "-d", self.work, *options]
        done = self.run(*words, stdin=script)
        assert done.stdout, done.stderr
        return self.job(done.stdout.strip()) | {"out": self.text("out")}

    def text(self, name):
        path = self.work / name
        return path.read_text(errors="surrogateescape") if path.exists() else ""

    def number(self, name):
        """Wait for a job to write a pid to this file."""
        return int(until(lambda: self.text(name).strip()))

    def logged(self, text):
        until(lambda: text in self.read("mom_logs"))

    def configure(self, *lines):
        (self.home / "mom_priv/config").write_text("".join(f"{line}\n" for line in lines))
        self.hang_up()

    def hang_up(self):
        before = self.read("mom_logs").count("SIGHUP")
        os.kill(self.pid("mom"), signal.SIGHUP)
        until(lambda: self.read("mom_logs").count("SIGHUP") > before)

    def site_script(self, name, text, mode=0o755):
        path = self.home / "mom_priv" / name
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(mode)

    def vnode(self, name):
        lines = (line.strip().partition(" = ") for line in self.run("pbsnodes", "-v", name).stdout.splitlines())
        return {attribute.removeprefix("resources_available."): value for attribute, _, value in lines}

    @property
    def keeper(self):
        return holder(str(self.home / "mom_priv/keeper/keeper.lock"))

    @property
    def containment(self):
        return (self.home / "mom_priv/containment").read_text().strip()


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def cgroups_named_in(text):
    """The folders of the job cgroup that a copy of /proc/self/cgroup names."""
    names = {line.rpartition("/")[2] for line in text.splitlines() if "/qyard-" in line}
    return [path for name in names for path in Path("/sys/fs/cgroup").rglob(name)]
