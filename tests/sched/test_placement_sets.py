import pytest
from support.scheduling import LOOSE, Site
from support.world import refused

from qyard.model import errors

NEVER = "Can Never Run: can't fit in the largest placement set, and can't span psets"


def racks(sched_config=LOOSE, **sched):
    site = Site(
        sched_config,
        {"rack": ("string", "h")},
        bare=3,
        b1={"ncpus": 2, "rack": "B"},
        b2={"ncpus": 2, "rack": "B"},
        a1={"ncpus": 2, "rack": "A"},
    )
    if sched:
        site.qmgr("set", "sched", "default", sched)
    return site


@pytest.mark.parametrize("grouped_by", ["job", "queue", "server"])
def test_ps1_sets_are_tried_from_the_smallest_to_the_largest(grouped_by):
    site = racks()
    site.qmgr("set", "server", node_group_enable=True)
    if grouped_by != "job":
        site.qmgr("set", grouped_by, "workq" if grouped_by == "queue" else "", node_group_key="rack")
    place = "group=rack" if grouped_by == "job" else "free"
    assert [site.where(site.sub(select="2:ncpus=1", place=place)) for _ in range(3)] == ["a1 a1", "bare bare", "b1 b1"]


def test_ps1_of_equal_sets_the_fullest_comes_first():
    site = Site(LOOSE, {"rack": ("string", "h")}, a={"ncpus": 2, "rack": "A"}, b={"ncpus": 2, "rack": "B"})
    site.sub(select="1:vnode=b")
    assert site.where(site.sub(select="1", place="group=rack")) == "b"


def test_ps1_a_vnode_is_in_a_set_for_each_of_its_values():
    offered = {"n1": "s1,top", "n2": "s1,top", "n3": "s2,top"}
    site = Site(LOOSE, {"sw": ("string_array", "h")}, **{n: {"ncpus": 1, "sw": text} for n, text in offered.items()})
    for count, expected in enumerate(["n3", "n1 n2", "n1 n2 n3"], 1):
        job = site.sub(select=count, place="group=sw")
        assert site.where(job) == expected
        site.finish(job)


def test_ps2_it_is_a_boolean_that_only_a_manager_sets():
    site = racks()
    assert not site.state.sched.flag("only_explicit_psets")
    refused(errors.PERM, site.qmgr, "set", "sched", "default", user="alice", only_explicit_psets=True)
    refused(errors.BADATVAL, site.qmgr, "set", "sched", "default", only_explicit_psets="maybe")
    site.qmgr("set", "sched", "default", only_explicit_psets=True)
    assert site.state.sched.flag("only_explicit_psets")


def test_ps3_vnodes_without_a_value_form_a_set():
    site = racks()
    assert site.where(site.sub(select="3:ncpus=1", place="group=rack")) == "bare bare bare"


def test_ps4_jobs_keep_off_vnodes_without_a_value():
    site = racks(only_explicit_psets=True)
    jobs = [site.sub(select="1:ncpus=2", place="group=rack") for _ in range(4)]
    assert list(map(site.where, jobs)) == ["a1", "b1", "b2", None]
    site.qmgr("unset", "sched", "default", only_explicit_psets="")
    site.settle()
    assert site.where(jobs[3]) == "bare"


def test_ps4_estimates_keep_off_them():
    site = racks("strict_ordering: true", only_explicit_psets=True)
    site.sub(select="1:ncpus=3", walltime=10)
    site.sub(select="3:ncpus=2", walltime=100)
    assert site.estimate(site.sub(select="1:ncpus=1", place="group=rack", walltime=10)) == (100, "a1")


def test_ps4_reservations_keep_off_them():
    site = racks(only_explicit_psets=True)
    names = [site.reserve(start=100, end=200, select="3:ncpus=1", place="group=rack") for _ in range(2)]
    site.settle()
    assert site.booked(names[0]) == "b1 b1 b2"
    assert names[1] not in site.state.reservations


def test_ps5_a_job_that_fits_no_set_spans_unless_that_is_forbidden():
    site = racks(do_not_span_psets=True)
    job = site.sub(select="5:ncpus=1", place="group=rack")
    assert site.why(job) == NEVER
    site.qmgr("set", "sched", "default", do_not_span_psets=False)
    site.settle()
    assert site.where(job) == "bare bare bare b1 b1"


def test_ps5_a_job_that_fits_a_busy_set_waits_for_it():
    site = racks()
    site.sub(select="1:vnode=b1")
    job = site.sub(select="4:ncpus=1", place="group=rack")
    assert site.why(job) == "Not Running: No placement set has enough free resources"


def test_ps6_the_lines_work_as_typed():
    site = Site(n3=1, n1=1, n2=1)
    site.qmgr("create", "resource", "infiniband")
    site.qmgr("set", "resource", "infiniband", type="string")
    site.qmgr("set", "resource", "infiniband", flag="h")
    site.qmgr("set", "node", "n1", infiniband="A")
    site.qmgr("set", "node", "n2", infiniband="B")
    site.qmgr("unset", "node", "n3", infiniband="")
    site.qmgr("set", "sched", "default", do_not_span_psets=True)
    site.qmgr("set", "sched", "default", only_explicit_psets=True)
    assert [site.where(site.sub(place="group=infiniband")) for _ in range(3)] == ["n1", "n2", None]
