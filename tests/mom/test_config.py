"""mom_priv/config, vnode definitions and pbs_environment."""

import os

import pytest
from support import until

from qyard.home import Home
from qyard.mom import config, folders
from qyard.mom.definitions import ConfigError


@pytest.fixture
def load(tmp_path):
    (tmp_path / "pbs.conf").touch()
    home = Home(str(tmp_path / "pbs.conf"))
    folders.prepare(home)

    def load(text, name="mom_priv/config"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return config.load(home)

    return load


def test_ap3_the_pauses_are_floats_with_defaults_and_the_jitter_may_be_zero(load):
    read = load("")
    assert (read.alps_release_wait_time, read.alps_release_jitter, read.alps_release_timeout) == (0.4, 0.12, 600)
    read = load("$alps_release_wait_time 4.298s\n$alps_release_jitter 0\n$alps_release_timeout 0x10")
    assert (read.alps_release_wait_time, read.alps_release_jitter, read.alps_release_timeout) == (4.298, 0, 16)
    assert ("alps_release_wait_time", "4.298000") in read.settings


@pytest.mark.parametrize(
    "line",
    [
        "$alps_release_wait_time 0",
        "$alps_release_wait_time 1e999",
        "$alps_release_jitter -1",
        "$alps_release_jitter nan",
        "$alps_release_jitter",
        "$alps_release_timeout 1.5",
        "$alps_client apbasil",
        "$tmpdir /no/such",
        "$usecp /home",
        "$vnode_per_numa_node maybe",
    ],
)
def test_a_bad_value_is_named_by_file_and_line(load, line):
    with pytest.raises(ConfigError, match=r"mom_priv/config\[2\] command .* bad value"):
        load(f"# first\n{line}\n")


def test_a_file_as_people_save_it(load):
    read = load(b"\xef\xbb\xbf$LogEvent\t0xff # caf\xe9\r\n\r\n  $usecp *:/home/ /h\r\n$enforce mem\r\n")
    assert (read.logevent, read.usecp, read.warnings) == (255, [("*", "/home", "/h")], [])
    read = load(b"\xef\xbb\xbf$configversion 2\r\nn[0] :resources_available.ncpus=2 # two\r\n", "mom_priv/config.d/v")
    assert read.vnodes == {"n[0]": {"resources_available.ncpus": "2"}}
    assert load(b"\xef\xbb\xbfA=b=c\r\n# no\r\nPATH\r\n", "pbs_environment").environment == {
        "A": "b=c",
        "PATH": os.environ["PATH"],
    }


def test_a_line_that_has_no_effect_is_reported(load):
    first, second = load("$max_load 3\n\nmemreserved 16").warnings
    assert first.endswith('config[1] "$max_load 3" is not supported and has no effect')
    assert "config[3]" in second


def test_the_mom_starts_only_with_a_good_file_and_only_once(node):
    assert "already running" in node.run("pbs_mom").stderr
    node.crash("mom")
    (node.home / "mom_priv/config").write_text("$prologalarm soon\n")
    refused = node.run("pbs_mom")
    assert refused.returncode == 1
    assert 'config[1] command "$prologalarm soon"' in refused.stderr
    (node.home / "mom_priv/config").write_text("$kbd_idle 1\n")
    (node.home / "pbs_environment").write_text("SITE=here\n")
    assert "config[1]" in node.run("pbs_mom").stderr
    assert node.perform("", "--", "/usr/bin/printenv", "SITE")["out"] == "here\n"


def test_definition_files_are_inserted_listed_shown_and_removed(node):
    text = "$configversion 2\nextra: resources_available.ncpus = 3\n"
    node.out("pbs_mom", "-s", "insert", "more", "/dev/stdin", stdin=text)
    for name, given in (("more", text), ("PBSx", text), ("../x", text), ("bad", "$configversion 2\nnonsense")):
        assert node.run("pbs_mom", "-s", "insert", name, "/dev/stdin", stdin=given).returncode == 1
    assert (node.out("pbs_mom", "-s", "list"), node.run("pbs_mom", "-s", "show", "more").stdout) == ("more", text)
    node.hang_up()
    until(lambda: node.vnode("extra").get("ncpus") == "3")
    node.out("pbs_mom", "-s", "remove", "more")
    assert node.run("pbs_mom", "-s", "remove", "more").returncode == 1
    node.hang_up()
    until(lambda: "stale" in node.vnode("extra")["state"].lower())
