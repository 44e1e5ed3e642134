import json
import os
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import until

from qyard.commands.qstat import wrapped_line
from qyard.commands.shared import cells, listing
from qyard.commands.shared.memo import Memo
from qyard.model.variables import join_variables


@given(st.text("xy, ", max_size=400))
def test_wrapping_loses_nothing(text):
    assert wrapped_line("comment", text).replace("\n\t", "") == f"    comment = {text}\n"


@pytest.mark.parametrize(
    ("size", "shown"),
    [
        ("9999kb", "9999k 1gb 2mw"),
        ("10000kb", "10mb 1gb 2mw"),
        ("9999mb", "9999m 10gb 1250m"),
        ("20000gb", "20tb 20tb 2500g"),
    ],
)
def test_sizes_are_shortened_as_in_openpbs(size, shown):
    assert " ".join(cells.brief_size(size, unit) for unit in ("", "gb", "mw")) == shown


@given(st.lists(st.binary().map(lambda raw: os.fsdecode(raw.replace(b"\0", b"\t{,"))), min_size=1, max_size=4))
def test_json_is_valid_whatever_the_values_hold(texts):
    written = []
    pages = [
        [f"#{n}", f"sA={text}", f"nB={text}", "vC=" + join_variables({"X": text}), f"#empty{n}"]
        for n, text in enumerate(texts)
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(listing, "write", written.append)
        listing.JsonListing("svr", "Jobs", dated=True).write(pages)
    jobs = json.loads("".join(written), parse_constant=pytest.fail)["Jobs"]
    for n, text in enumerate(texts):
        assert jobs[str(n)]["A"] == jobs[str(n)]["C"]["X"] == os.fsencode(text).decode(errors="replace")
        assert jobs[f"empty{n}"] == {}


def test_a_memo_stays_small():
    memo = Memo(str.upper)
    assert all(memo[f"{n:a>100000}"] == f"{n:A>100000}" for n in range(200))
    assert len(memo) < 30


def test_users_text_stays_text(cluster):
    job = cluster.qsub("-h", "-N", "1e5", "-A", "007", "-v", "X=\x1b[2J\nJob Id: 9|\udcff")
    assert [cluster.job(job)[name] for name in ("Job_Name", "Account_Name", "Priority")] == ["1e5", "007", 0]
    for style in (["-f"], ["-fw"], ["-f", "-F", "dsv"], ["-f", "-F", "json"]):
        shown = cluster.out("qstat", *style)
        assert shown.replace("\n", "").replace("\t", "").isprintable()
        assert "\nJob Id" not in shown
    assert r"X=\x1b[2J\nJob Id: 9\|\xff" in cluster.out("qstat", "-f", "-F", "dsv")
    assert "\x1b" not in cluster.run("qstat", "\x1b[2J").stderr


def first_words(cluster, *words):
    lines = cluster.out("qstat", "-w", *words).splitlines()
    return [line.split(".")[0] for line in lines if line[:1].isdigit()]


def test_filters_and_order(cluster):
    cluster.running(cluster.qsub(script="sleep 100"))
    cluster.qsub("-h", "-J", "9-10")
    cluster.out("qdel", cluster.qsub("-h"))
    assert first_words(cluster, "-r") == ["0"]
    assert first_words(cluster, "-i") == first_words(cluster, "-J") == ["1[]"]
    assert first_words(cluster, "-H") == ["2"]
    assert first_words(cluster, "-Jt") == ["1[9]", "1[10]"]
    assert first_words(cluster, "-r", "1[]") == ["1[]"]
    assert first_words(cluster, "-xE", "2", "1[10]", "1[9]", "0") == ["0", "1[9]", "1[10]", "2"]
    assert first_words(cluster, "-u", "someone_else") == []
    assert cluster.out("qstat", "-fJ").count("Job Id") == 1
    assert cluster.out("qselect", "-JT").count("\n") == 1
    assert cluster.out("qselect", "-tc.gt." + time.strftime("%Y%m%d%H%M", time.localtime(time.time() + 120))) == ""


def test_estimated_starts_come_earliest_first(cluster):
    cluster.qsub("-h")
    cluster.running(cluster.qsub("-l", "ncpus=4,walltime=48:00:00", script="sleep 100"))
    waiting = cluster.qsub("-l", "ncpus=4,walltime=1:00:00,cput=10:00")
    start = time.strptime(until(lambda: cluster.job(waiting).get("estimated"))["start_time"])
    assert first_words(cluster, "-T") == ["1", "2", "0"]
    assert f"00:10 Q {time.strftime('%a', start)[:2]} {start.tm_hour:02}\n" in cluster.out("qstat", "-T")
    assert "00:10 Q   --" in cluster.out("qstat", "-a")


def test_a_node_summary_counts_suspended_jobs(cluster):
    jobs = [cluster.qsub("-l", "mem=1gb", script="sleep 100") for _ in range(2)]
    for job in jobs:
        cluster.running(job)
    cluster.out("qsig", "-s", "suspend", jobs[0])
    (node,) = json.loads(cluster.out("pbsnodes", "-aSj", "-F", "json"))["nodes"].values()
    assert [node[key] for key in ("Running Jobs", "Suspended Jobs", "ncpus f/t")] == [1, 1, "3/4"]
    assert cluster.out("pbsnodes", "-aS", "-F", "dsv", "-D", ";").startswith(f"vnode={cluster.name};state=free;OS=--;")
    assert cluster.out("pbsnodes", "-H", cluster.name) == cluster.out("pbsnodes", "-v", cluster.name)
