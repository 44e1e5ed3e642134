"""The fault test's checker must notice what it is there to notice."""

import fcntl
import os
from collections import Counter

import pytest
from faults.checker import judge, unowned
from faults.load import Submission

JOB = {"Job_Name": "a", "Rerunable": "False", "Exit_status": 0}


def verdict(jobs=None, runs=1, ends=1):
    jobs = {"0.svr": JOB} if jobs is None else jobs
    records = Counter({("E", name): ends for name in jobs})
    return judge([Submission("a", False, 0, "0.svr")], jobs, Counter(dict.fromkeys(jobs, runs)), records)


def test_a_good_run_passes():
    assert verdict() == []


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        ({"jobs": {}}, "is lost"),
        ({"jobs": {"0.svr": JOB, "1.svr": JOB}}, "made 2 jobs"),
        ({"jobs": {"0.svr": JOB | {"Exit_status": 271}}}, "ended with 271"),
        ({"runs": 2}, "ran 2 times"),
        ({"runs": 0}, "without running"),
        ({"ends": 0}, "has 0 E records"),
        ({"ends": 2}, "has 2 E records"),
    ],
)
def test_each_kind_of_failure_is_named(wrong, words):
    (problem,) = verdict(**wrong)
    assert words in problem


def test_a_cgroup_is_left_only_if_it_is_there_and_no_shepherd_holds_it(tmp_path):
    held, left, gone = (tmp_path / name for name in ("held", "left", "gone"))
    held.mkdir()
    left.mkdir()
    fcntl.flock(lock := os.open(held, os.O_RDONLY), fcntl.LOCK_EX)
    assert list(unowned([held, left, gone])) == [f"the cgroup {left} is left"]
    os.close(lock)
