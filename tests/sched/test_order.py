"""The order of jobs, limits, eligible time and fairshare."""

import pytest
from support.scheduling import LOOSE, Site

TREE = "physics 10 root 75\nalice 11 physics 20\nbob 12 physics 80\ncarol 20 root 25"
FAIR = "fair_share: true\nfairshare_usage_res: ncpus*walltime\n"


@pytest.mark.parametrize(
    ("sched_config", "expected"),
    [
        ("by_queue: true", "h1 h2 a1 a2 b1"),
        ("by_queue: false", "a1 a2 b1 h1 h2"),
        ("round_robin: true", "h1 h2 a1 b1 a2"),
        ('job_sort_key: "walltime LOW"', "h2 h1 b1 a2 a1"),
    ],
)
def test_queues(sched_config, expected):
    site = Site(sched_config, n1=5)
    for name, priority in (("a", 1), ("b", 1), ("h", 9)):
        site.queue(name, Priority=priority)
    for number, name in enumerate(["a1", "a2", "b1", "h1", "h2"]):
        site.submit(queue=name[0], Job_Name=name, walltime=100 - number)
    site.settle()
    started = sorted(site.on_nodes(), key=lambda job: job.run.slots)
    assert " ".join(job.name for job in started) == expected


def test_a_formula_sees_sizes_in_kb_and_counts_what_fails_as_zero():
    site = Site(n1={"ncpus": 1, "mem": "1gb"})
    site.qmgr("set", "server", job_sort_formula="mem / job_priority - 1000")
    for name, mem, priority in (("minus", "1mb", 2), ("zero", "1mb", 0), ("plus", "1mb", 1)):
        site.submit(Job_Name=name, mem=mem, Priority=priority)
    assert site.order() == "plus zero minus"


def test_a_job_waits_its_way_over_the_threshold():
    site = Site()
    site.qmgr("set", "server", job_sort_formula="eligible_time", eligible_time_enable=True)
    site.qmgr("set", "sched", "default", job_sort_formula_threshold=60)
    job = site.sub()
    site.wait(59)
    assert site.why(job) == "Not Running: Job is under job_sort_formula threshold value"
    site.wait(10)
    assert site.states(job) == "R"


def test_eligible_time_stops_while_a_personal_limit_holds_a_job_back():
    site = Site(n1=2)
    site.qmgr("set", "server", max_run="[u:alice=1]", eligible_time_enable=True)
    first, _ = site.sub(), site.sub("bob")
    held, others = site.sub(ncpus=2), site.sub("bob", ncpus=2)
    site.wait(100)
    site.finish(first)
    site.wait(10)
    assert [site.job(job).eligible_time(site.state.now) for job in (held, others)] == [10, 110]


@pytest.mark.parametrize(
    ("limit", "reason"),
    [
        ({"max_running": 1}, "Queue workq job limit has been reached."),
        ({"max_user_run": 1}, "User has reached queue workq running job limit."),
        ({"max_group_res.ncpus": 1}, "Queue workq per-group limit reached on resource ncpus"),
        ({"max_run": "[p:PBS_GENERIC=1]"}, "Project has reached queue workq's running limit."),
        ({"max_run": "[g:users=1]"}, "Queue workq job limit reached for group users"),
        ({"max_run_res.ncpus": "[u:alice=1]"}, "would exceed user alice's limit on resource ncpus in queue workq"),
    ],
)
def test_a_limit_holds_until_a_job_ends(limit, reason):
    site = Site()
    first = site.sub()
    site.qmgr("set", "queue", "workq", limit)
    second = site.sub()
    assert site.why(second) == f"Not Running: {reason}"
    site.finish(first)
    assert site.states(second) == "R"


def test_fairshare_compares_groups_and_then_their_members():
    site = Site(FAIR, files={"resource_group": TREE}, n1=1)
    site.state.fairshare |= {"alice": 20000, "bob": 40000, "carol": 30000}
    for user in ("carol", "alice", "bob"):
        site.submit(user, Job_Name=user)
    assert site.order() == "bob alice carol"


def test_an_empty_cluster_fills_in_proportion_to_the_shares():
    site = Site(FAIR, files={"resource_group": TREE}, n1=20)
    for user in ("alice", "bob", "carol"):
        site.submit(user, walltime=100, array_indices_submitted="1-50")
    site.settle()
    users = [job.user for job in site.on_nodes()]
    assert [users.count(user) for user in ("alice", "bob", "carol")] == [3, 12, 5]


def test_usage_is_charged_once_as_it_grows_and_then_decays():
    site = Site(FAIR + "fairshare_decay_time: 1000")
    job = site.sub(ncpus=2)
    site.wait(121)
    assert site.state.fairshare == {"alice": 241}
    site.restart()
    site.wait(29)
    site.finish(job)
    assert site.state.fairshare == {"alice": 299}
    site.wait(2000)
    assert site.state.fairshare == {"alice": 299 / 4}


def test_an_entity_without_shares_can_be_shut_out():
    site = Site(FAIR + "fairshare_enforce_no_shares: true", files={"resource_group": "alice 2 root 1"})
    assert site.states(site.sub()) == "R"
    assert site.why(site.sub("bob")) == "Can Never Run: Job has zero shares for fairshare"


def test_a_dynamic_resource_is_what_its_program_last_said_less_what_has_started_since():
    site = Site(LOOSE + 'server_dyn_res: "lic !/bin/count"', {"lic": ("long", "")})
    jobs = [site.sub(wide={"lic": 2}) for _ in range(3)]
    assert site.why(jobs[0]) == "Not Running: Insufficient amount of server resource: lic (R: 2 A: 0 T: 0)"
    for free, expected in ((3, "RQQ"), (1, "RQQ"), (2, "RRQ")):
        site.scheduler.supply({"lic": free})
        site.settle()
        assert site.states(*jobs) == expected
