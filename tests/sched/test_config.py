import pytest

from qyard.model.resources import Catalog
from qyard.sched.checks import check
from qyard.sched.config import DEFAULT_CONFIG, Policy, SortKey, read_policy
from qyard.sched.policy.formula import Formula


def read(text, name="sched_config"):
    return read_policy({name: text.split("\n")}, Catalog())


def test_the_default_file_says_what_holds_without_it():
    assert read(DEFAULT_CONFIG) == read_policy({})
    assert isinstance(read("")[0], Policy)


@pytest.mark.parametrize(
    "line",
    ["round_robin: True\tall", "  ROUND_ROBIN :y  ", 'round_robin: "1" ALL  # why', "round_robin:true\r"],
)
def test_a_line_may_be_written_in_many_ways(line):
    assert read(line) == read("round_robin: true") != read("")


def test_an_option_may_differ_between_prime_and_non_prime_time():
    policy, _ = read('by_queue: false non_prime\njob_sort_key: "mem LOW" prime\njob_sort_key: ncpus high')
    assert (policy.prime.by_queue, policy.non_prime.by_queue) == (True, False)
    assert policy.prime.job_sort_key == (SortKey("mem", False), SortKey("ncpus", True))
    assert policy.non_prime.job_sort_key == (SortKey("ncpus", True),)


@pytest.mark.parametrize(
    ("name", "line", "cause"),
    [
        ("sched_config", "colour: red", "there is no such option"),
        ("sched_config", "by_queue: perhaps", "not True or False"),
        ("sched_config", "by_queue true", "write an option as"),
        ("sched_config", 'job_sort_key: "ncpus UP"', "HIGH or LOW"),
        ("sched_config", 'job_sort_key: "nosuch LOW"', "nosuch is not a numeric resource"),
        ("sched_config", "smp_cluster_dist: round_robin", "use node_sort_key"),
        ("sched_config", 'provision_policy: "avoid_provision"', "not provisioned"),
        ("sched_config", "preempt_order: SCR", "set sched preempt_order"),
        ("sched_config", "fairshare_decay_factor: 2", "between 0 and 1"),
        ("sched_config", "fairshare_entity: egroup prime", "cannot differ"),
        ("sched_config", 'server_dyn_res: "lic /bin/count"', "!COMMAND"),
        ("resource_group", "alice 2 physics 10", "physics must be defined before"),
        ("resource_group", "alice 2 root", "NAME NUMBER PARENT SHARES"),
        ("holidays", "weekday 0600 2500", "'2500' is not HHMM"),
        ("dedicated_time", "13/01/2030 10:00 13/01/2030 11:00", "MM/DD/YYYY"),
        ("dedicated_time", "01/02/2030 10:00 01/01/2030 11:00", "not after the start"),
    ],
)
def test_a_line_that_is_not_honoured_is_reported(name, line, cause):
    (complaint,) = read(f"# remark\n\n{line}", name)[1]
    assert complaint.startswith(f"{name}:3: ")
    assert cause in complaint


def test_holidays():
    policy, complaints = read(
        "* old style\nYEAR 2030\nweekday 0600 1730\nsaturday none all\n1 Jan 1 New Year", "holidays"
    )
    new_year, hour, day = 1893456000, 3600, 86400
    assert not complaints
    assert [policy.hours.is_prime(new_year + days * day + 7 * hour) for days in range(6)] == [0, 1, 1, 1, 0, 1]
    assert policy.hours.next_change(new_year) == new_year + day + 6 * hour


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("job_sort_formula", "nosuch * 2"),
        ("job_sort_formula", "arch"),
        ("job_sort_formula", "ncpus +"),
        ("job_sort_formula", "open('x')"),
        ("job_sort_formula", "ncpus.real"),
        ("job_sort_formula", "[1]"),
        ("job_sort_formula", "-" * 5000 + "1"),
        ("preempt_prio", "express_queue, nosuch"),
        ("preempt_order", "SS"),
        ("preempt_order", "S 50"),
        ("preempt_order", "S 20 R 50 D"),
        ("preempt_targets", "none,queue=a"),
        ("preempt_targets", "Resource_List.ncpus=many"),
    ],
)
def test_bad_attributes_are_refused(name, text):
    with pytest.raises(ValueError, match=r"\w"):
        check(name, text, Catalog())


@pytest.mark.parametrize(
    ("text", "value"), [("pow(x, 2) + math.sqrt(16)", 13), ("x if x > 2 else 0", 3), ("9**9**9**9", 0), ("(-x)**.5", 0)]
)
def test_a_formula_is_arithmetic_that_always_ends(text, value):
    formula = Formula(text)
    assert formula.value([3] * len(formula.names)) == value
