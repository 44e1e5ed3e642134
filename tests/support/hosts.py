"""Clusters of several hosts, with a real broker and a real database.

`LoopbackSite` is quick and needs no root: each host is a home on this machine. `NamespaceSite` gives each host its own
network, name and /etc, on a bridge that leads nowhere else, and has the users alice and bob. Either way the first head
is `site.head`, `site.add(...)` joins more, and `site["n1"]` is a `support.Cluster` whose commands run on that host.
All hosts share the folder `work`.
"""

import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from ast import literal_eval
from contextlib import closing, suppress
from pathlib import Path

import psutil

from qyard.daemon.process import holder
from qyard.link.credential import read_credential
from qyard.store.postgres import Postgres
from support import Cluster, until

LOCKS = {
    "server": "server_priv/server.lock",
    "mom": "mom_priv/mom.lock",
    "keeper": "mom_priv/keeper/keeper.lock",
    "broker": "broker/lock",
    "database": "database/lock",
}
USERS = {"alice": 4001, "bob": 4002}
# Set aside for examples (RFC 5737). It exists only on the site's own bridge.
NETWORK = "192.0.2"


def free_ports(count):
    """From below the range that the kernel hands out, so that no other test's connection takes one meanwhile."""
    ports = []
    for port in random.SystemRandom().sample(range(20_000, 32_000), 100):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports.append(port)
        if len(ports) == count:
            break
    return ports


class Host(Cluster):
    def __init__(self, site, name):
        (folder := site.folder / name).mkdir()
        super().__init__(folder)
        self.work.rmdir()
        self.host, self.work, self.prefix = name, site.work, []
        # Output for a folder that the hosts do not share must fail, and not be sent to whatever has that name.
        self.env["PBS_SCP"] = "false"

    def words(self, *words, user=None):
        """The command line that runs these words on this host."""
        become = ["setpriv", f"--reuid={USERS[user]}", "--regid=users", "--clear-groups"] if user else []
        return [*self.prefix, *become, *map(str, words)]

    def run(self, *words, user=None, **options):
        return super().run(*self.words(*words, user=user), **options)

    def start(self, *words, user=None, **options):
        """Like `run`, but returns the process at once."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        return subprocess.Popen(self.words(*words, user=user), env=self.env, cwd=self.work, text=True, **pipes)

    def pid(self, part):
        return holder(str(self.home / LOCKS[part]))

    @property
    def credential(self):
        return read_credential(self.home / "mom_priv/credential")

    def stop(self):
        """With all that it has started, in whatever state a test left it."""
        for part in ("mom", "server", "keeper", "broker", "database"):
            with suppress(psutil.NoSuchProcess):
                if pid := self.pid(part):
                    family = [process := psutil.Process(pid), *process.children(recursive=True)]
                    # PostgreSQL must get the chance to free its shared memory.
                    ending = (signal.SIGQUIT, signal.SIGCONT) if part == "database" else (signal.SIGKILL,)
                    for member in family:
                        for number in ending:
                            with suppress(psutil.NoSuchProcess):
                                member.send_signal(number)
                    until(lambda part=part: not self.pid(part))


class LoopbackSite:
    """The cluster is called svr, and so is its first head. Each compute host has 4 CPUs."""

    def __init__(self):
        # Not under pytest's folder, which the broker's and the database's accounts could not reach.
        self.folder = Path(tempfile.mkdtemp(prefix="qyard-site.", dir="/var/tmp"))
        self.folder.chmod(0o755)
        self.work = self.folder / "work"
        self.work.mkdir()
        self.work.chmod(0o1777)
        self.hosts = {}

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for host in reversed(self.hosts.values()):
            host.stop()
        self.close()

    def close(self):
        shutil.rmtree(self.folder, ignore_errors=True)

    def __getitem__(self, name):
        return self.hosts[name]

    @property
    def head(self):
        return self.hosts["svr"]

    def make_host(self, name):
        """A host that has not joined."""
        host = self.hosts[name] = Host(self, name)
        (host.home / "mom_priv").mkdir(parents=True)
        (host.home / "mom_priv/config").write_text(f"$usecp *:{self.folder}/ {self.folder}/\n")
        if name == "svr":
            (host.home / "pbs.conf").write_text(f"PBS_SERVER=svr\nPBS_HOME={host.home}\nPBS_EXEC={sys.prefix}\n")
        return host

    def places(self):
        broker, database = free_ports(2)
        return "--address", "127.0.0.1", "--broker-port", broker, "--database-port", database

    def found(self, *options):
        head = self.hosts.get("svr") or self.make_host("svr")
        head.out("qyard", "cluster", "init", *self.places(), "--shared", self.folder / "shared", *options)
        return self

    def add(self, *names, role="compute"):
        """The role is compute, login or standby."""
        flags = [] if role == "compute" else [f"--{role}"]
        self.head.out("qyard", "cluster", "add", *flags, "--output", self.folder, *names)
        joining = [self.make_host(name).start("qyard", "join", self.folder / f"{name}.qyard") for name in names]
        for process in joining:
            _, errors = process.communicate()
            assert process.returncode == 0, errors
        for name in names if role == "compute" else ():
            until(lambda name=name: "state = free" in self.head.run("pbsnodes", name).stdout, 60)
            self.head.qmgr(f"set node {name} resources_available.ncpus = 4, resources_available.mem = 8gb")
        return self

    def heads(self):
        """The heads that are connected to the database, and whether each leads."""
        with closing(Postgres(self.head.credential.database)) as database:
            return database.heads()

    def leader(self):
        return self[until(lambda: next((name for name, leads in self.heads().items() if leads), None))]


class NamespaceSite(LoopbackSite):
    """Needs root. The namespaces have no names: each is held by a process, which ends when this one does."""

    def __init__(self):
        super().__init__()
        self._holders = []
        etc = self.folder / "etc"
        subprocess.run(["cp", "-a", "/etc", etc], check=True)
        (etc / "hosts").write_text("127.0.0.1 localhost\n")
        (etc / "nsswitch.conf").write_text("hosts: files\n")
        (etc / "resolv.conf").write_text("")
        (etc / "profile").write_text(': "${PATH:=/usr/bin:/bin}"\n')
        with open(etc / "passwd", "a") as passwd:
            for user, uid in USERS.items():
                (self.folder / user).mkdir()
                shutil.chown(self.folder / user, uid, "users")
                passwd.write(f"{user}:x:{uid}:100::{self.folder / user}:/bin/bash\n")
        self._switch = self._enter(self._hold())
        self._sh(self._switch, "ip link add bridge0 type bridge; ip link set bridge0 up")

    def _hold(self):
        command = ["unshare", "--net", "--uts", "--mount", "sh", "-c", "echo; exec cat"]
        self._holders.append(held := subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert held.stdout.readline(), "namespaces cannot be made here"
        return held.pid

    def _enter(self, pid):
        return ["nsenter", f"--target={pid}", "--net", "--uts", "--mount", f"--wdns={self.work}"]

    def _sh(self, prefix, script):
        subprocess.run([*prefix, "sh", "-ec", script], check=True)

    def make_host(self, name):
        host, pid = super().make_host(name), self._hold()
        number = len(self.hosts)
        host.prefix, host.address = self._enter(pid), f"{NETWORK}.{number}"
        with open(self.folder / "etc/hosts", "a") as hosts:
            hosts.write(f"{host.address} {name}\n")
        port = f"port{number}"
        self._sh(
            self._switch, f"ip link add {port} type veth peer eth0 netns {pid}; ip link set {port} master bridge0 up"
        )
        self._sh(
            host.prefix,
            f"mount --bind {self.folder}/etc /etc; echo {name} >/proc/sys/kernel/hostname; ip link set lo up;"
            f"ip address add {host.address}/24 dev eth0; ip link set eth0 up",
        )
        return host

    def places(self):
        return "--address", "svr"

    def heads(self):
        script = "from qyard.store.postgres import *; import sys; print(Postgres(sys.stdin.read()).heads())"
        return literal_eval(self.head.out(sys.executable, "-c", script, stdin=self.head.credential.database))

    def cut(self, name, port=None):
        """Drop every packet between this host and the others, or only those of one TCP port."""
        rules = {"input": 'iifname "eth0"', "output": 'oifname "eth0"'}
        if port:
            rules = {"input": f"{rules['input']} tcp sport {port}", "output": f"{rules['output']} tcp dport {port}"}
        chains = [
            f"chain {hook} {{ type filter hook {hook} priority 0; {rule} drop; }}" for hook, rule in rules.items()
        ]
        self[name].out("nft", "-f", "-", stdin="table inet cut {\n" + "\n".join(chains) + "\n}\n")

    def mend(self, name):
        self[name].out("nft", "flush", "ruleset")

    def processes(self):
        """All that run on the site's hosts."""
        spaces = {os.readlink(f"/proc/{held.pid}/ns/net") for held in self._holders}
        found = []
        for process in psutil.process_iter():
            with suppress(OSError):
                if os.readlink(f"/proc/{process.pid}/ns/net") in spaces:
                    found.append(process)
        return [process for process in found if process.pid not in {held.pid for held in self._holders}]

    def close(self):
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for held in self._holders:
            held.communicate()
        super().close()
