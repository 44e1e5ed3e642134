import base64
import os
import pty
import subprocess
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qyard.client.connection import Connection
from qyard.client.protocol import Reply
from qyard.commands import qmgr
from qyard.commands.qmgr import hook_files
from qyard.commands.qmgr.language import Unreadable, parse, quoted, statements


def read(text):
    directive = parse(text, lambda name: name in ("svr", "default"))
    return directive.command, directive.kind, directive.names, directive.changes


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("s q a, b@svr p+=1,c = 'x y'", ("set", "queue", ["a", "b@svr"], [("p", "+=", "1"), ("c", "=", "x y")])),
        ("SET Queue priority -= -7", ("set", "queue", [], [("priority", "-=", "-7")])),
        ("set node n-1 gpu=a", ("set", "node", ["n-1"], [("gpu", "=", "a")])),
        ("s s max_run=[u:a=1],[u:b=2]", ("set", "server", [], [("max_run", "=", "[u:a=1],[u:b=2]")])),
        ("u s a,b.c", ("unset", "server", [], [("a", "unset", ""), ("b.c", "unset", "")])),
        ("l s svr", ("list", "server", ["svr"], [])),
        ("l sc default state", ("list", "sched", ["default"], [("state", "unset", "")])),
        ("p nodes @default", ("print", "node", ["@default"], [])),
    ],
)
def test_directives(text, meaning):
    assert read(text) == meaning


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("frob", 1),
        ("set", 2),
        ("set frob", 2),
        ("s q a", 4),
        ("s q a p=", 4),
        ("s s c=a b", 4),
        ("s s c='a", 4),
        ("d q a p", 4),
    ],
)
def test_syntax_errors(text, status):
    with pytest.raises(Unreadable) as raised:
        read(text)
    assert raised.value.status == status


@given(st.text("a ,;#'\"\\[=+"))
def test_any_printed_value_reads_back(value):
    (text,) = statements(f"set server comment = {quoted(value)}  # remark\r\n", lambda: None)
    assert read(text)[3] == [("comment", "=", value)]


@given(st.binary(), st.binary())
def test_base64_reads_back_even_with_padding_on_every_line(first, second):
    assert hook_files.from_base64(hook_files.to_base64(first + second)) == first + second
    assert hook_files.from_base64(base64.encodebytes(first) + base64.encodebytes(second)) == first + second


def test_print_rebuilds_the_configuration(cluster):
    cluster.qmgr(
        "create resource tags type=string_array, flag=h",
        "create queue fast queue_type=e, acl_users='a,b', max_run='[u:a=1],[g:b=2]', max_run_res.ncpus=[u:a=3]",
        'set queue fast comment = "it\'s; #1, "\'"fast"\'',
        f"set node {cluster.name} resources_available.tags = 'a,b'",
        "set sched only_explicit_psets = True",
    )
    everything = ("print server", "print sched", "print node @default")
    saved = cluster.qmgr(*everything)
    cluster.qmgr("delete queue fast", f"unset node {cluster.name} resources_available.tags", "delete resource tags")
    cluster.qmgr("unset sched only_explicit_psets")
    loaded = cluster.run("qmgr", stdin="\ufeff" + saved.replace("\n", "\r\n"))
    assert (loaded.returncode, loaded.stderr) == (0, "")
    assert sorted(cluster.qmgr(*everything).splitlines()) == sorted(saved.splitlines())


def test_at_a_terminal_it_prompts_and_goes_on_after_an_error(cluster):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"frob\nlist server \\\n default_queue\nquit\n")
    done = subprocess.run(["qmgr"], env=cluster.env, stdin=terminal, capture_output=True, text=True)
    os.close(keyboard)
    os.close(terminal)
    assert done.stdout.count("Qmgr: ") == 3
    assert "    default_queue = workq\n" in done.stdout
    assert done.stderr.startswith("qmgr: Illegal operation: frob\n")


def test_print_hook_carries_the_contents_through_a_stand_in_server(tmp_path, monkeypatch, capfd):
    contents = {}

    def request(self, verb, targets, options, changes, data=b""):
        if options["command"] == "import":
            contents[options["content"]] = data
        reply = Reply("svr")
        reply.data = contents.get(options.get("content"), b"")
        return reply

    monkeypatch.setattr(Connection, "request", request)
    monkeypatch.setattr(Connection, "status", lambda *_: [["#policy", "levent=queuejob,runjob"]])
    (tmp_path / "pbs.conf").write_text("PBS_SERVER=svr\n")
    monkeypatch.setenv("PBS_CONF_FILE", str(tmp_path / "pbs.conf"))
    script = b"import pbs\n\n# caf\xe9\n" * 20
    (tmp_path / "policy.py").write_bytes(script)
    assert qmgr.main(["-c", f"import hook policy application/x-python default {tmp_path}/policy.py; print hook"]) == 0
    contents.clear()
    saved = capfd.readouterr().out + f"export hook policy application/x-python default {tmp_path}/copy.py\n"
    (tmp_path / "saved").write_text(saved)
    monkeypatch.setattr(qmgr, "Source", partial(qmgr.Source, str(tmp_path / "saved")))
    assert qmgr.main(["-a"]) == 0
    assert (tmp_path / "copy.py").read_bytes() == script
