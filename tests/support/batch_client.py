"""A client of the batch protocol, and a munged of its own."""

import os
import pwd
import re
import shutil
import socket
import subprocess

import pytest

from qyard.gateway.batch import dis, replies
from qyard.gateway.batch.requests import Kind
from support import PRIVILEGED, until

ME = pwd.getpwuid(os.getuid()).pw_name
MUNGED = shutil.which("munged", path=f"{os.environ['PATH']}:/usr/sbin")
needs_root = pytest.mark.skipif(not PRIVILEGED, reason="resvport takes root, outside a container")


def start_munged(folder):
    """Its process and its socket."""
    if not MUNGED:
        pytest.skip("munge is not installed")
    (folder / "key").write_bytes(os.urandom(128))
    files = [f"--{name}-file={folder / name}" for name in ("key", "pid", "seed")]
    command = [MUNGED, "--foreground", "--force", f"--socket={folder / 'socket'}", *files]
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    until((folder / "pid").exists)
    return process, str(folder / "socket")


def credential(munge_socket, user=ME):
    return subprocess.check_output(["munge", "-S", munge_socket, "-s", f"{user}:group"]).strip() + b"\0"


def start_gateway(cluster, *options):
    """Its port."""
    done = cluster.run("qyard", "gateway", "--detach", "--listen", "127.0.0.1:0", *options)
    assert done.returncode == 0, done.stderr
    return int(re.search(r"127\.0\.0\.1:(\d+)", done.stderr)[1])


def encode(value):
    if isinstance(value, dict):
        entries = [dis.attribute(*name.partition(".")[::2], str(text)) for name, text in value.items()]
        return dis.integer(len(entries)) + b"".join(entries)
    if isinstance(value, list):
        return dis.integer(len(value)) + b"".join(map(encode, value))
    return {int: dis.integer, str: dis.string, bytes: dis.counted}[type(value)](value)


def request(kind, *body, user=ME, extend=""):
    return b"".join(map(encode, (2, 2, int(kind), user, *body, *((1, extend) if extend else (0,)))))


def decode(payload):
    """A reply's code, its body, and whether more parts follow."""
    reader = dis.Reader(payload)
    _, _, code, _, choice, is_part = (reader.integer() for _ in range(6))
    if choice == replies.STATUS:
        body = {}
        for _ in range(reader.integer()):
            _, name, link = reader.integer(), reader.string(), reader.attributes()
            body[name] = {}
            while link:
                body[name][".".join(filter(None, (link.name, link.resource)))] = link.value
                link = link.next
    elif choice == replies.DELETE:
        body = {reader.string(): reader.integer() for _ in range(reader.integer())}
    else:
        body = {replies.NULL: lambda: None, replies.SELECT: reader.strings}.get(choice, reader.string)()
    return code, body, is_part


class Client:
    def __init__(self, port, from_port=0, user=ME):
        self.port, self.user = port, user
        self.socket = socket.create_connection(("127.0.0.1", port), 30, ("127.0.0.1", from_port))
        self._stream = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._stream.close()
        self.socket.close()

    def packet(self):
        """Its kind and payload, or None if the gateway has hung up."""
        header = self._stream.read(dis.HEADER)
        return (header[6], self._stream.read(int.from_bytes(header[7:]))) if header else None

    def send(self, payload, kind=dis.DATA):
        self.socket.sendall(dis.packet(payload, kind))

    def reply(self):
        code, body, is_part = decode(self.packet()[1])
        while is_part:
            code, more, is_part = decode(self.packet()[1])
            body |= more
        return code, body

    def ask(self, kind, *body, extend=""):
        self.send(request(kind, *body, user=self.user, extend=extend))
        return self.reply()

    def by_munge(self, credential):
        """The gateway's verdict."""
        assert self.ask(Kind.CONNECT) == self.ask(Kind.AUTHENTICATE, 5, "munge", 0, 0) == (0, None)
        self.send(credential, dis.AUTH_DATA)
        return self.packet()

    def vouch_for(self, other):
        """As pbs_iff does."""
        return self.ask(Kind.AUTHENTICATE, 8, "resvport", 0, other.socket.getsockname()[1])

    @classmethod
    def from_reserved_port(cls, port, user=ME):
        for low in range(1023, 511, -1):
            try:
                return cls(port, low, user)
            except OSError:
                continue
        raise AssertionError("no reserved port is free")
