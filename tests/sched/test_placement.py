import pytest
from support.scheduling import LOOSE, Site
from support.world import refused

from qyard.model import errors
from qyard.rules import proposals
from qyard.sched.placing import search

RESOURCES = {"ssd": ("boolean", "h"), "apps": ("string_array", "h"), "ghz": ("float", "h"), "gpus": ("float", "nh")}


@pytest.fixture(params=[(0, 64), (12, 64), (0, 0)], ids=["indexed", "plain", "many parts"], autouse=True)
def with_and_without_the_index(request, monkeypatch):
    monkeypatch.setattr(search, "FEW_VNODES", request.param[0])
    monkeypatch.setattr(search, "MANY_PARTS", request.param[1])


def two_hosts(sched_config=LOOSE):
    return Site(
        sched_config,
        RESOURCES,
        a1={"host": "a", "ncpus": 2, "mem": "2gb", "apps": "vasp,namd", "ghz": 2.1},
        a2={"host": "a", "ncpus": 2, "mem": "4gb", "ssd": True},
        b1={"host": "b", "ncpus": 4, "mem": "8gb", "apps": "namd", "ghz": 3.5, "gpus": 1},
    )


@pytest.mark.parametrize(
    ("select", "place", "expected"),
    [
        ("3:ncpus=1", "free", "a1 a1 a2"),
        ("3:ncpus=1", "vscatter", "a1 a2 b1"),
        ("2:ncpus=1", "scatter", "a1 b1"),
        ("2:ncpus=1:mem=4gb", "pack", "b1 b1"),
        ("1:ncpus=1:ssd=true+1:ncpus=1:apps=vasp", "pack", "a2 a1"),
        ("1:ncpus=3", "free", "a1+a2"),
        ("2:ncpus=2:ssd=false", "free", "a1 b1"),
        ("1:ncpus=1:ghz=3", "free", "b1"),
        ("1:ncpus=1:host=B+1:ncpus=1:vnode=a2", "free", "b1 a2"),
        ("1:ncpus=1+1:ncpus=2:apps=vasp", "free", "a2 a1"),
        ("1:ncpus=0:mem=1gb", "free", "a1"),
    ],
)
def test_chunks_go_to_the_first_vnodes_that_suit(select, place, expected):
    site = two_hosts()
    assert site.where(site.sub(select=select, place=place)) == expected


@pytest.mark.parametrize(
    ("select", "place", "reason"),
    [
        ("3:ncpus=1", "scatter", "Not enough total nodes available"),
        ("1:ncpus=5", "free", "Insufficient amount of resource: ncpus"),
        ("1:ncpus=1:mem=20gb", "free", "Insufficient amount of resource: mem (R: 20gb A: 14gb T: 14gb)"),
        ("1:ncpus=1:hbmem=1gb", "free", "Insufficient amount of resource: hbmem (R: 1gb A: 0kb T: 0kb)"),
        ("1:ncpus=1:host=c", "free", "Insufficient amount of resource: host (c != a,b)"),
    ],
)
def test_a_job_that_can_never_run_says_why_and_blocks_nobody(select, place, reason):
    site = two_hosts("strict_ordering: true")
    site.qmgr("set", "server", backfill_depth=0)
    assert site.why(site.sub(select=select, place=place)) == f"Can Never Run: {reason}"
    assert site.where(site.sub()) == "a1"


def test_fractions_of_a_resource_add_up_exactly():
    site = two_hosts()
    jobs = [site.sub(select="1:ncpus=0:gpus=0.1") for _ in range(11)]
    assert site.states(*jobs) == "R" * 10 + "Q"


def test_exclhost_waits_for_the_whole_host_and_then_has_it():
    site = two_hosts()
    first, second = site.sub(select="1:vnode=a2"), site.sub(select="1:vnode=a1", place="exclhost")
    assert site.states(first, second) == "RQ"
    site.finish(first)
    assert (site.where(second), site.where(site.sub())) == ("a1", "b1")


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("mem HIGH", "b1 b1 b1"),
        ("mem HIGH unused", "b1 a2 a2"),
        ("ncpus LOW assigned", "a1+a2 a2 b1"),
        ("ghz HIGH", "b1 b1 b1"),
    ],
)
def test_node_sort_key(key, expected):
    site = two_hosts(f'node_sort_key: "{key}"')
    jobs = [site.sub(select=f"1:ncpus=1:mem={gb}gb") for gb in (5, 1, 2)]
    assert " ".join(map(site.where, jobs)) == expected


def test_a_queue_with_vnodes_uses_only_those():
    site = Site(LOOSE, n1=1, n2=2)
    site.queue("own")
    site.qmgr("set", "node", "n1", queue="own")
    assert [site.where(site.sub(queue=queue)) for queue in ("", "own", "own")] == ["n2", "n1", None]


def test_no_multinode_jobs():
    site = Site(n1=2, n2=2)
    site.qmgr("set", "node", "n1", no_multinode_jobs=True)
    assert [site.where(site.sub(select=select)) for select in ("2:ncpus=1", "1:ncpus=1")] == ["n2 n2", "n1"]


def test_a_resource_can_be_endless_where_it_is_unset():
    site = Site("resource_unset_infinite: mem", n1={"ncpus": 4, "mem": "1gb"}, n2=4)
    assert [site.where(site.sub(mem="1gb")) for _ in range(3)] == ["n1", "n2", "n2"]


def test_a_job_starts_when_its_vnode_is_back_or_has_grown():
    site = Site(n1=1)
    site.qmgr("set", "node", "n1", state="offline")
    small, large = site.sub(), site.sub(ncpus=2)
    assert site.why(small) == "Not Running: Not enough free nodes available"
    site.qmgr("set", "node", "n1", state="free")
    site.settle()
    assert site.states(small, large) == "RQ"
    site.qmgr("set", "node", "n1", {"resources_available.ncpus": 3})
    site.settle()
    assert site.states(large) == "R"


def test_what_the_server_offers_must_match():
    site = Site(resources={"site_name": ("string", "")})
    site.qmgr("set", "server", "", {"resources_available.site_name": "oslo"})
    here, there = site.sub(wide={"site_name": "oslo"}), site.sub(wide={"site_name": "rome"})
    assert site.states(here) == "R"
    assert site.why(there) == "Can Never Run: Insufficient amount of server resource: site_name (rome != oslo)"


def test_qrun_passes_over_limits_and_promises_but_needs_room():
    site = Site(n1=4, n2=1)
    site.qmgr("set", "server", max_run="[u:bob=0]")
    site.sub(ncpus=2, walltime=100)
    top, job = site.sub(ncpus=4, walltime=100), site.sub("bob", ncpus=2, walltime=1000)
    assert site.estimate(top) == (100, "n1")
    error = refused(errors.RESCUNAV, site.scheduler.place, site.job(job), ["n2"])
    assert error.message == "Can Never Run: Insufficient amount of resource: ncpus (R: 2 A: 1 T: 1)"
    site.qrun(job)
    site.settle()
    assert (site.where(job), site.estimate(top)) == ("n1", (1000, "n1"))


def test_a_vetoed_job_rests_until_it_changes_or_time_passes():
    site = Site()
    jobs = [site.submit() for _ in range(3)]
    for job in jobs[:2]:
        site.scheduler.veto(job, "no credit")
    site.state.news.policy = False
    site.settle()
    assert (site.states(*jobs), site.why(jobs[0])) == ("QQR", "Not Running: PBS Error: no credit")
    site.do("alter", jobs[0], attributes={"Job_Name": "paid"})
    site.settle()
    assert site.states(*jobs) == "RQR"
    site.wait(31)
    assert site.states(*jobs) == "RRR"


@pytest.mark.parametrize("verdict", ["start", "veto", "delete"])
def test_a_deferred_start_keeps_its_resources_until_it_is_decided(verdict):
    site = Site()
    slow, wide, small = (site.submit(ncpus=ncpus, walltime=100) for ncpus in (3, 2, 1))
    for proposal in filter(None, site.scheduler.run()):
        if proposal.job == slow:
            site.scheduler.defer(deferred := proposal)
        else:
            assert proposals.carry_out(site.state, proposal)
    site.configure("by_queue: false")
    site.settle()
    assert site.states(slow, wide, small) == "QQR"
    if verdict == "start":
        assert proposals.carry_out(site.state, deferred)
    elif verdict == "veto":
        site.scheduler.veto(slow, "no")
    else:
        site.do("delete", slow)
    site.scheduler.conclude(slow)
    site.settle()
    assert site.states(slow, wide) == {"start": "RQ", "veto": "QR", "delete": "FR"}[verdict]


@pytest.mark.parametrize("place", ["free", "vscatter", "pack"])
@pytest.mark.parametrize("parts", [200, 400])
def test_a_select_of_many_parts_does_not_try_each_host_for_each_part(monkeypatch, place, parts):
    """No host ever fills up, since the first part would still fit on each."""
    site = Site(LOOSE, {}, **{f"n{number}": {"ncpus": 8, "mem": "8gb"} for number in range(300)})
    tries, take = [], search._Draft._take
    monkeypatch.setattr(search._Draft, "_take", lambda *arguments: tries.append(1) or take(*arguments))
    large = [f"ncpus={0 if place == 'pack' else 5}:mem={number + 1}kb" for number in range(parts)]
    job = site.submit(select="+".join(["ncpus=1", *large, "ncpus=5", "ncpus=5"]), place=place)
    site.settle()
    assert site.states(job) == ("R" if parts == 200 and place != "pack" else "Q")
    assert len(tries) < 30 * parts
