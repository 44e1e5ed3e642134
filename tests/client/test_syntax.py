import shlex
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qyard.client import syntax
from qyard.client.options import Command, Option, UsageError
from qyard.client.script import clean_script, directives

NOW = time.mktime((2031, 1, 31, 12, 0, 0, 0, 0, -1))
COMMAND = Command("demo", "", [""], [Option("-a", "", ""), Option("-n", "N", ""), Option("--job", "ID", "")])


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("1300", "2031-01-31 13:00:00"),
        ("1100.30", "2031-02-01 11:00:30"),
        ("301100", "2031-03-30 11:00:00"),
        ("01011100", "2032-01-01 11:00:00"),
        ("02291100", "2032-02-29 11:00:00"),
        ("9901020304", "1999-01-02 03:04:00"),
        ("203501020304.05", "2035-01-02 03:04:05"),
    ],
)
def test_a_partial_date_is_the_next_such_moment(text, moment):
    assert time.strftime("%F %T", time.localtime(syntax.parse_date(text, now=NOW))) == moment


def test_a_date_that_may_be_past_is_today():
    assert syntax.parse_date("1100", ahead=False, now=NOW) == NOW - 3600


@pytest.mark.parametrize("text", ["", "2561", "130", "1300.", "1300.5", "203102300000", "13011200", "001200", "soon"])
def test_a_bad_date_is_refused(text):
    with pytest.raises(ValueError):
        syntax.parse_date(text, now=NOW)


def test_job_ids():
    assert all(map(syntax.is_job_id, ["7", "7.svr", "7.a.b@a.b", "7[]", "7[3].svr", "7[2-8:2]", "7@svr"]))
    assert not any(map(syntax.is_job_id, ["", "x", "7x", "7.", "7[", "7[a]", "7[]]", "7.a b", "²"]))


@pytest.mark.parametrize(
    ("text", "variables"),
    [
        ("A='1,2',B=k=v,C=\"it is\",D", {"A": "1,2", "B": "k=v", "C": "it is", "D": None}),
        ("A=it's,B=it's", {"A": "it's", "B": "it's"}),
        ('A={"k":1}, B=', {"A": '{"k":1}', "B": ""}),
        ("A=a\\,b,B=a\\\\,C=a\\b", {"A": "a,b", "B": "a\\", "C": "a\\b"}),
        ("A=two\nlines,", {"A": "two\nlines"}),
    ],
)
def test_variables(text, variables):
    assert syntax.parse_variables(text) == variables


def test_a_list_value_runs_on_to_the_next_name():
    pairs = syntax.parse_pairs('depend=afterok:1,afterany:2,stagein="a@h:b,c@h:d=e",umask=027', lists=True)
    assert pairs == [("depend", "afterok:1,afterany:2"), ("stagein", "a@h:b,c@h:d=e"), ("umask", "027")]
    assert syntax.parse_pairs("select=1:os='a,b',x='1,2'", lists=False) == [("select", "1:os='a,b'"), ("x", "1,2")]


@given(st.lists(st.text("ab #'\"\\=,\t")))
def test_words_are_split_as_a_shell_would(words):
    assert syntax.split_words(shlex.join(words) + "  # it's a remark") == words


def test_options_may_be_run_together_and_follow_operands():
    parsed = COMMAND.parse(["x", "-an5", "--job=7", "-n", "-a", "y", "--", "-z"])
    assert [(option.flag, value) for option, value in parsed.given] == [
        ("-a", ""),
        ("-n", "5"),
        ("--job", "7"),
        ("-n", "-a"),
    ]
    assert (parsed.operands, parsed.after) == (["x", "y", "-z"], ["-z"])


@pytest.mark.parametrize("word", ["-z", "-n", "--job", "--nope", "--help=1"])
def test_a_bad_option_is_refused(word):
    with pytest.raises(UsageError):
        COMMAND.parse([word])


SCRIPT = b"#!/bin/sh\n\n# caf\xe9\n\t#PBS -N a \\\n  -A b\n##PBS -h\n#PBS -l x=1,\\\n#PBS y=2\n#PBSPRO\ntrue\n#PBS -z\n"


@pytest.mark.parametrize(
    "saved", [SCRIPT, SCRIPT.replace(b"\n", b"\r\n"), SCRIPT.replace(b"\n", b"\r"), b"\xef\xbb\xbf" + SCRIPT]
)
def test_a_script_means_the_same_however_it_was_saved(saved):
    assert clean_script(saved) == SCRIPT
    assert [syntax.split_words(line) for line in directives(clean_script(saved), "#PBS")] == [
        ["-N", "a", "-A", "b"],
        ["-l", "x=1,y=2"],
    ]


def test_a_payload_after_a_clean_script_is_left_alone():
    archive = b"#!/bin/sh\nexit\n\0\r\n\xff"
    assert clean_script(archive) == archive


def test_utf16_is_refused_by_name():
    with pytest.raises(UsageError, match="UTF-16"):
        clean_script("#!/bin/sh\n".encode("utf-16"))
