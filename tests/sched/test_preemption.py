import pytest
from support.scheduling import Site


def express(sched=None, **vnodes):
    site = Site(**vnodes)
    site.queue("express", Priority=150)
    if sched:
        site.qmgr("set", "sched", "default", sched)
    return site


def started_in_turn(site, *sizes, **attributes):
    jobs = []
    for ncpus in sizes:
        jobs.append(site.sub(ncpus=ncpus, **attributes))
        site.wait(1)
    return jobs


@pytest.mark.parametrize(("wanted", "expected"), [(1, "RRS"), (2, "RSR"), (3, "RSS"), (4, "SSS"), (5, "RRR")])
def test_the_newest_jobs_make_way_and_no_more_than_must(wanted, expected):
    site = express()
    jobs = started_in_turn(site, 1, 2, 1)
    site.sub("bob", "express", ncpus=wanted)
    assert site.states(*jobs) == expected


def test_only_jobs_on_the_vnodes_that_it_takes_make_way():
    site = express(**{f"n{i}": 2 for i in range(20)})
    jobs = started_in_turn(site, *[1] * 40)
    urgent = site.sub("bob", "express", select="1:ncpus=1:vnode=n3+2:ncpus=2", place="scatter:excl")
    assert {site.where(job) for job in jobs if site.states(job) == "S"} == set(site.where(urgent).split())


def test_a_suspended_job_is_not_starved_by_smaller_ones():
    site = express()
    low = site.sub(ncpus=4, walltime=100)
    urgent, long, brief = site.sub("bob", "express", walltime=50), site.sub(walltime=500), site.sub(walltime=50)
    assert site.states(low, urgent, long, brief) == "SRQR"
    site.finish(urgent, brief)
    assert site.states(low, long) == "RQ"


def test_what_requeued_jobs_free_is_kept_until_all_have_ended():
    site = express({"preempt_order": "R"})
    first, second = started_in_turn(site, 2, 2)
    urgent = site.submit("bob", "express", ncpus=4)
    site.configure("strict_ordering: false")
    site.schedule()
    site.end(first, 271)
    site.schedule()
    assert site.states(first, urgent) == "QQ"
    site.settle()
    assert (site.states(first, second, urgent), site.job(first).run_count) == ("QQR", 1)


@pytest.mark.parametrize(("waited", "rerunnable", "expected"), [(10, True, "Q"), (10, False, "F"), (60, True, "S")])
def test_the_method_depends_on_the_time_left(waited, rerunnable, expected):
    site = express({"preempt_order": "CRD 50 S"})
    low = site.sub(ncpus=4, walltime=100, Rerunable=rerunnable)
    site.wait(waited)
    site.sub("bob", "express")
    assert site.states(low) == expected


def test_a_higher_express_queue_preempts_a_lower_one():
    site = express()
    site.queue("higher", Priority=200)
    jobs = [site.sub(queue=queue, ncpus=4) for queue in ("express", "express", "higher")]
    assert site.states(*jobs) == "SQR"


def test_targets_may_name_a_resource():
    site = express()
    jobs = started_in_turn(site, 3, 1)
    site.sub("bob", "express", {"preempt_targets": "Resource_List.ncpus=3"})
    assert site.states(*jobs) == "SR"


def test_a_licence_or_a_place_under_the_overall_limit_is_preempted_for():
    site = express(resources={"lic": ("long", "q")})
    site.qmgr("set", "server", "", {"resources_available.lic": 1}, max_run="[o:PBS_ALL=2]")
    jobs = [site.sub(wide={"lic": 1}), site.sub(), site.sub("bob", "express", {"lic": 1})]
    assert site.states(*jobs) == "SRR"
    assert site.states(site.sub("bob", "express"), jobs[1]) == "RS"


def test_two_owners_past_their_soft_limits_do_not_preempt_each_other():
    site = express({"preempt_prio": "normal_jobs, server_softlimits", "preempt_order": "R"}, n1=3)
    site.qmgr("set", "server", max_run_soft="[u:PBS_GENERIC=1]")
    alices = started_in_turn(site, 1, 1, 1)
    bobs = [site.sub("bob") for _ in range(2)]
    assert site.states(*alices, *bobs) == "RRQRQ"


def test_an_entity_over_its_share_can_be_preempted():
    site = express({"preempt_prio": "normal_jobs, fairshare"})
    site.configure("fair_share: true\nfairshare_usage_res: walltime", resource_group="alice 2 root 1\nbob 3 root 1")
    low = site.sub(ncpus=4)
    site.wait(100)
    assert site.states(site.sub("bob"), low) == "RS"


def test_a_requeued_job_that_would_pass_a_soft_limit_again_does_not_go_first():
    site = express({"preempt_prio": "normal_jobs, server_softlimits", "preempt_order": "R"})
    site.qmgr("set", "server", "", {"max_run_res_soft.ncpus": "[u:alice=2]"})
    low, other = site.sub(ncpus=4), site.sub("bob")
    assert (site.states(low, other), site.job(low).run_count) == ("QR", 1)


def test_of_jobs_that_start_together_the_last_is_the_one_past_a_soft_limit():
    site = express({"preempt_prio": "normal_jobs, server_softlimits"}, n1=2)
    site.qmgr("set", "server", max_run_soft="[u:alice=1]")
    site.queue("high", Priority=10)
    last, first = site.submit(), site.submit(queue="high")
    site.settle()
    assert site.states(site.sub("bob"), first, last) == "RRS"
