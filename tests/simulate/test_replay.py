"""The replay against a simulation that shares no code with it, and the policies against each other."""

import pytest
from support.workloads import CHARACTERS, easy_waits, generate, swf

from qyard.simulate.figures import Figures
from qyard.simulate.reading import read_workload
from qyard.simulate.replay import replay
from qyard.simulate.setups import find_setup


def handicap(jobs):
    """As docs/simulate.md states it."""
    unit = min(3 * 86400, max(3600, *(job.limit for job in jobs)))
    return 2.5 * unit * jobs[-1].limit / (jobs[-1].limit + unit / 20)


def replayed(tmp_path, character, jobs, policy):
    (trace := tmp_path / "trace.swf").write_text(swf(jobs, CHARACTERS[character].cpus))
    return replay(read_workload([str(trace)]), find_setup(policy))


@pytest.mark.parametrize("character", CHARACTERS)
@pytest.mark.parametrize("policy", ["easy", "fcfs", "responsive"])
def test_every_job_waits_as_long_as_in_an_independent_simulation(tmp_path, character, policy):
    jobs = generate(character, 7, 400)
    waits = easy_waits(jobs, CHARACTERS[character].cpus, policy != "fcfs", handicap if policy == "responsive" else None)
    results = replayed(tmp_path, character, jobs, policy).results
    first = min(result.submitted for result in results) - jobs[0].submit
    expected = [(job.submit, job.run, job.cpus, wait) for job, wait in zip(jobs, waits, strict=True)]
    assert sorted((one.submitted - first, one.seconds, one.cpus, one.wait) for one in results) == sorted(expected)
    assert max(waits) > 0


@pytest.mark.parametrize("character", ["mixed", "busy", "serial", "short", "exact"])
def test_responsive_lowers_the_slowdown_and_starves_nobody(tmp_path, character):
    jobs = generate(character, 11, 1500)
    easy, responsive = (Figures.of(replayed(tmp_path, character, jobs, p)).summary() for p in ("easy", "responsive"))
    assert responsive["jobs"] == len(jobs)
    assert responsive["mean_bounded_slowdown"] < easy["mean_bounded_slowdown"]
    assert responsive["max_wait_s"] <= 2 * easy["max_wait_s"]
