"""A file with Windows line ends, a byte-order mark, tabs or Latin-1 comments gives the same result as a clean one."""

import os
import re
import subprocess

import pytest

from qyard.client import script
from qyard.client.submission import Layer
from qyard.home import Home
from qyard.mom import config as mom_config
from qyard.sched.config import read_policy
from qyard.server.policy_files import read_files
from qyard.simulate.reading import read_workload

RECORD = (
    "01/02/2030 10:00:00;E;1.svr;user=a group=b queue=q ctime=1 qtime=1 etime=1 start=2 end=9 Exit_status=0 "
    "exec_vnode=(n:ncpus=1) Resource_List.select=1:ncpus=1 resources_used.walltime=00:00:07\n"
)


def directives(path):
    layer = Layer()
    for line in script.directives(script.clean_script(path.read_bytes()), "#PBS"):
        layer.take_line(line, is_directive=True)
    return layer.attributes


def policy(path):
    found, complaints = read_policy(read_files(str(path.parent)))
    assert not complaints
    return described(found)


def described(value):
    """Comparable, even where a class does not say what makes two equal."""
    names = getattr(value, "__slots__", None) or getattr(value, "__dict__", None)
    if isinstance(value, dict):
        return {key: described(one) for key, one in value.items()}
    return {name: described(getattr(value, name)) for name in names} if names else repr(value)


def mom(path):
    home = Home(os.devnull)
    home.root = str(path.parent.parent)
    (path.parent.parent / "pbs_environment").touch()
    return described(mom_config.load(home)) | {"settings": ""}


def trace(path):
    return [described(job) | {"where": ""} for job in read_workload([str(path)]).jobs]


# For each file: its reader, how a comment starts, and its text, in which ~ is a space that may be a tab.
FILES = {
    "job.sh": (directives, "#", "#PBS~-N~a~\\\n~-l~ncpus=2\n#PBS~-j~oe\ntrue\n"),
    "pbs.conf": (lambda path: Home(str(path)).settings, "#", "PBS_SERVER=svr~\nPBS_HOME~=~/a\n"),
    "sched_config": (policy, "#", 'fair_share:~true~all\njob_sort_key:~"ncpus~HIGH"\n'),
    "resource_group": (policy, "#", "physics~1~root~10\nbob~2~physics~5\n"),
    "holidays": (policy, "*", "YEAR~2030\nweekday~0600~1730\nsaturday~none~all\nsunday~none~all\n1~Jan~1~New\n"),
    "dedicated_time": (policy, "#", "04/15/2030~12:00~04/15/2030~15:30\n"),
    "mom_priv/config": (mom, "#", "$prologalarm~7\n$usecp~*:/a~/b\n"),
    "trace.swf": (trace, ";", ";~MaxProcs:~8\n1~0~5~60~2~-1~-1~2~100~-1~1~1~1~-1~1~-1~-1~-1\n"),
    "20300102": (trace, "", RECORD),
}
# A change to each that its reader must notice.
OTHERWISE = {"svr": "x", "oe": "eo", "HIGH": "LOW", "10": "11", "0600": "0500", "7": "6", "60": "61", "15:30": "16:30"}
FORMS = {
    "crlf": lambda text, comment: text.replace(b"\n", b"\r\n"),
    "cr": lambda text, comment: text.replace(b"\n", b"\r"),
    "mark": lambda text, comment: b"\xef\xbb\xbf" + text,
    "tabs": lambda text, comment: text.replace(b"~", b"\t"),
    "latin-1": lambda text, comment: (comment and comment + b" caf\xe9\n") + text,
    "no last line end": lambda text, comment: text.rstrip(b"\n"),
}


def forms(text, comment):
    together = text.encode()
    for name in ("latin-1", "tabs", "crlf", "mark"):
        together = FORMS[name](together, comment.encode())
    singly = {name: form(text.encode(), comment.encode()) for name, form in FORMS.items()}
    return {name: data.replace(b"~", b" ") for name, data in (singly | {"together": together}).items()}


@pytest.mark.parametrize("name", FILES)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, name):
    (read, comment, text), path = FILES[name], tmp_path / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(text.replace("~", " "))
    clean = read(path)
    for form, data in forms(text, comment).items():
        path.write_bytes(data)
        assert read(path) == clean, form
    other = re.sub("|".join(OTHERWISE), lambda found: OTHERWISE[found[0]], text)
    path.write_text(other.replace("~", " "))
    assert read(path) != clean


def test_so_does_the_input_of_qmgr(cluster):
    text = "create~queue~q~queue_type~=~execution,~\\\n~Priority=3\nset~queue~q~comment~=~x\nlist~queue~q\nd~q~q\n"
    clean = cluster.out("qmgr", stdin=text.replace("~", " "))
    assert "Priority = 3" in clean
    for form, data in forms(text, "#").items():
        done = subprocess.run(["qmgr"], input=data, env=cluster.env, capture_output=True)
        assert (done.stdout.decode().strip(), done.stderr) == (clean, b""), form
