import pytest
from support.world import World, refused

from qyard.model import errors


@pytest.fixture
def world():
    return World(n1=4)


@pytest.mark.parametrize("late", [False, True], ids=["live", "from history"])
@pytest.mark.parametrize(
    ("outcome", "expected"), [(0, "QQFQ"), (3, "QFQQ"), ("deleted unstarted", "FFQQ"), ("deleted running", "QFQQ")]
)
def test_each_kind_is_judged_by_how_the_job_ended(world, outcome, expected, late):
    first = world.submit()
    if outcome != "deleted unstarted":
        world.settle()

    def dependents():
        return [world.submit(depend=f"{kind}:{first}") for kind in ("after", "afterok", "afternotok", "afterany")]

    jobs = [] if late else dependents()
    if isinstance(outcome, str):
        world.do("delete", first)
    if outcome != "deleted unstarted":
        world.end(first, outcome if isinstance(outcome, int) else 0)
    world.commit()
    world.restart()
    assert world.states(*(jobs or dependents())) == expected


@pytest.mark.parametrize("kind", ["afterokarray", "AfterOK", "afteranyarray"])
def test_torque_spellings_and_letter_case(world, kind):
    array = world.submit(array_indices_submitted="1-2")
    job = world.submit(depend=f"{kind}:0[]")
    world.settle()
    world.end("0[1]")
    assert world.states(array, job) == "BH"
    world.end("0[2]")
    assert world.states(array, job) == "FQ"


def test_a_chain_of_ten_thousand_collapses_without_recursion(world):
    job = first = world.submit()
    for _ in range(10_000):
        job = world.submit(depend=f"afterok:{job}")
    world.do("delete", first)
    assert not world.state.jobs and not world.state.waits_for
    assert world.records("A", job) == ["Job deleted as result of dependency on job 9999.svr"]


def test_cycles_are_refused(world):
    first = world.submit()
    second = world.submit(depend=f"afterok:{first}")
    third = world.submit(depend=f"afterany:{second}")
    refused(errors.BADDEPEND, world.do, "alter", first, attributes={"depend": f"after:{third}"})
    refused(errors.BADDEPEND, world.do, "alter", first, attributes={"depend": f"after:{first}"})
    refused(errors.BADDEPEND, world.do, "alter", third, attributes={"depend": f"beforeok:{first}"})
    refused(errors.BADDEPEND, world.submit, depend=f"afterok:{third},before:{first}")
    assert world.states(first, second, third) == "QHH"


def test_qalter_replaces_one_kind_and_keeps_the_others(world):
    a, b, c = (world.submit() for _ in range(3))
    job = world.submit(depend=f"afterok:{a},afterany:{b}")
    world.do("alter", job, attributes={"depend": f"afterok:{c}"})
    assert world.show(job)["depend"] == f"afterany:{b}@svr,afterok:{c}@svr"
    assert "depend" not in world.show(a)


def test_a_fan_in_is_not_rewritten_as_each_job_ends(world):
    jobs = [world.submit() for _ in range(3)]
    last = world.submit(depend="afterok:" + ":".join(jobs))
    world.settle()
    world.end(jobs[0])
    assert last not in world.state.unsaved.jobs


def test_only_a_manager_lifts_the_hold_of_a_dependency(world):
    job = world.submit(depend=f"afterok:{world.submit()}")
    refused(errors.PERM, world.do, "release", job, types="s")
    world.do("release", job, "root", types="s")
    assert world.states(job) == "Q"
