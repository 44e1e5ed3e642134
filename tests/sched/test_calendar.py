"""Backfill, estimates, reservations, and the hours in which jobs may run."""

import time

from support.scheduling import LOOSE, Site
from support.world import START

CONFLICT = "Not Running: Job would conflict with reservation or top job"
DAILY = {"reserve_rrule": "FREQ=DAILY;COUNT=100", "reserve_timezone": "UTC"}
DAY = 86400


def clock(seconds, form="%m/%d/%Y %H:%M"):
    return time.strftime(form, time.gmtime(START + seconds))


def test_the_promise_moves_up_when_a_job_ends_early():
    site = Site()
    long, short = site.sub(ncpus=2, walltime=1000), site.sub(ncpus=1, walltime=100)
    top = site.sub(ncpus=4, walltime=10)
    assert site.estimate(top) == (1000, "n1")
    site.finish(long)
    assert site.estimate(top) == (100, "n1")
    late, in_time = site.sub(walltime=101), site.sub(walltime=100)
    assert (site.states(short, late, in_time), site.why(late)) == ("RQR", CONFLICT)


def test_a_queue_counts_its_own_top_jobs():
    site = Site()
    site.queue("deep", backfill_depth=2)
    site.sub(ncpus=4, walltime=100)
    jobs = [site.sub(queue=queue, ncpus=4, walltime=100) for queue in ("", "", "deep", "deep", "deep")]
    assert [found and found[0] for found in map(site.estimate, jobs)] == [100, None, 200, 300, None]


def test_a_job_can_be_kept_from_being_a_top_job():
    site = Site()
    site.sub(ncpus=2, walltime=100)
    job = site.submit(ncpus=4, walltime=100)
    site.do("alter", job, "root", {"topjob_ineligible": True})
    assert site.states(site.sub(walltime=1000)) == "R"


def test_jobs_without_a_walltime_do_not_starve_a_wide_one():
    site = Site()
    running = [site.sub() for _ in range(3)]
    wide, small, brief = site.sub(ncpus=2), site.sub(), site.sub(walltime=60)
    assert (site.states(wide, small, brief), site.estimate(wide)) == ("QQR", None)
    site.finish(brief, running[2])
    assert site.states(wide, small) == "RQ"


def test_a_licence_is_promised_like_a_vnode():
    site = Site(resources={"lic": ("long", "q")})
    site.qmgr("set", "server", "", {"resources_available.lic": 2})
    jobs = [site.sub(wide={"lic": lic}, walltime=seconds) for lic, seconds in ((1, 100), (2, 10), (1, 200), (1, 50))]
    assert (site.states(*jobs), site.estimate(jobs[1])) == ("RQQR", (100, "n1"))


def test_a_top_job_stays_one_when_a_backfilled_job_brings_its_owner_to_a_limit():
    site = Site()
    site.qmgr("set", "server", max_run="[u:alice=1]")
    site.sub("bob", walltime=100)
    other, top, _ = site.sub("bob", walltime=100), site.sub(ncpus=4, walltime=10), site.sub(walltime=50)
    late = site.sub("bob", walltime=1000)
    site.finish(other)
    assert (site.states(late), site.estimate(top)) == ("Q", (100, "n1"))


def test_an_estimate_finds_the_gap_between_occurrences_or_waits_for_the_last():
    site = Site()
    site.reserve(start=1000, end=2000, ncpus=4, **DAILY)
    site.qmgr("set", "server", backfill_depth=2)
    fits, too_long = site.sub(walltime=DAY - 1000), site.sub(walltime=DAY)
    assert (site.estimate(fits), site.estimate(too_long)) == ((2000, "n1"), (99 * DAY + 2000, "n1"))


def test_soft_walltime_counts_for_backfill_and_grows_when_it_is_passed():
    site = Site()
    first = site.submit(ncpus=2, walltime=1000)
    site.do("alter", first, "root", {"Resource_List.soft_walltime": 100})
    top, late = site.sub(ncpus=4, walltime=10), site.sub(walltime=150)
    assert (site.estimate(top), site.states(late)) == ((100, "n1"), "Q")
    site.do("alter", late, "root", {"Resource_List.soft_walltime": 50})
    site.wait(101)
    assert (site.estimate(top), site.states(late)) == ((200, "n1"), "R")


def test_a_reservation_is_safe_from_jobs_that_pass_their_soft_walltime():
    site = Site(LOOSE)
    site.do("alter", site.submit(ncpus=2, walltime=1000), "root", {"Resource_List.soft_walltime": 100})
    site.settle()
    too_wide, fits = site.reserve(start=500, end=600, ncpus=3), site.reserve(start=500, end=600, ncpus=2)
    assert site.states(site.sub(ncpus=2, walltime=1000)) == "Q"
    assert list(site.state.reservations) == [fits] != [too_wide]


def test_a_job_shrinks_to_the_time_that_there_is():
    site = Site(LOOSE, n1=1, n2=1)
    site.reserve(start=500, end=600, select="1:vnode=n1")
    site.reserve(start=700, end=800, select="1:vnode=n2")
    jobs = [site.sub(wide={"min_walltime": least, "max_walltime": 900}) for least in (750, 100, 100)]
    assert [(site.where(job), site.job(job).ask.walltime) for job in jobs] == [(None, None), ("n2", 700), ("n1", 500)]


def test_a_reservation_comes_before_a_promise():
    site = Site()
    site.sub(ncpus=4, walltime=100)
    top = site.sub(ncpus=4, walltime=100)
    assert site.estimate(top) == (100, "n1")
    site.reserve(start=150, end=300, ncpus=1)
    site.settle()
    assert site.estimate(top) == (300, "n1")


def test_each_occurrence_goes_where_there_is_room():
    site = Site(n1=1, n2=1)
    site.reserve(start=DAY + 100, end=DAY + 200, select="1:vnode=n1")
    name = site.reserve(start=100, end=200, **DAILY)
    site.settle()
    assert [site.booked(name, number) for number in range(2)] == ["n1", "n2"]


def test_ra4_only_the_chunks_that_are_in_the_way_move():
    site = Site(n1=1, n2=1, n3=1, n4=1)
    first = site.sub(walltime=10)
    name = site.reserve(start=5, end=200, select="2:ncpus=1", place="scatter")
    site.reserve(start=300, end=400, select="1:vnode=n2")
    site.settle()
    site.finish(first)
    site.ralter(name, end=350)
    site.settle()
    assert site.booked(name) == "n1 n3"


def test_a_smaller_select_keeps_the_chunks_that_have_jobs():
    site = Site(n1=1, n2=1, n3=1)
    name = site.reserve(start=10, end=1000, select="3:ncpus=1")
    site.advance(10)
    jobs = [site.sub(queue=name.partition(".")[0]) for _ in range(3)]
    site.finish(jobs[0])
    site.ralter(name, select="1:ncpus=1")
    site.settle()
    assert site.booked(name) == "n1 n2 n3"
    site.ralter(name, select="2:ncpus=1")
    assert (site.where(site.sub()), site.booked(name)) == ("n1", "n2 n3")


def test_a_job_in_a_reservation_may_use_what_was_not_booked_if_it_is_free():
    site = Site(LOOSE, n1={"ncpus": 4, "mem": "4gb"})
    queue = site.reserve(start=10, end=1000, ncpus=2).partition(".")[0]
    site.advance(10)
    jobs = [site.sub(queue=name, mem=f"{gb}gb") for name, gb in ((queue, 3), ("", 2), ("", 1), (queue, 1))]
    assert site.states(*jobs) == "RQRQ"
    assert site.why(site.sub(ncpus=2)) == "Not Running: Insufficient amount of resource: ncpus (R: 2 A: 1 T: 4)"


def test_vnodes_can_be_kept_from_reservations():
    site = Site(n1=1, n2=1)
    site.qmgr("set", "node", "n1", resv_enable=False)
    name = site.reserve(start=10, end=20)
    site.settle()
    assert site.booked(name) == "n2"


def test_dedicated_time_belongs_to_its_queues():
    start = 3600 - START % 60
    site = Site(LOOSE, files={"dedicated_time": f"{clock(start)} {clock(start + 3600)}"})
    site.queue("ded1")
    long, dedicated = site.sub(walltime=4000), site.sub(queue="ded1", walltime=60)
    assert site.why(long) == "Not Running: Job would cross dedicated time boundary"
    assert site.why(dedicated) == "Not Running: Dedicated time conflict"
    site.reserve(start=start + 10, end=start + 20)
    site.wait(start)
    assert (site.states(long, dedicated), site.state.reservations) == ("QR", {})
    site.wait(3600)
    assert site.states(long) == "R"


def test_prime_time_changes_the_queues_and_the_options():
    change = 3600 - START % 60
    holidays = f"{clock(0, '%A')} {clock(-3600, '%H%M')} {clock(change, '%H%M')}"
    site = Site("backfill_prime: true prime\nprime_spill: 100 non_prime", files={"holidays": holidays})
    site.queue("np_night")
    night, spills, crosses = (
        site.sub(queue="np_night"),
        site.sub(walltime=change + 100),
        site.sub(walltime=change + 101),
    )
    assert site.why(night) == "Not Running: Job will run in nonprimetime only"
    assert (site.states(spills), site.why(crosses)) == ("R", "Not Running: Job will cross into non-primetime")
    site.wait(change)
    assert site.states(night, crosses) == "RR"


def test_a_promise_keeps_clear_of_dedicated_time():
    start = 3600 - START % 60
    site = Site("strict_ordering: true", files={"dedicated_time": f"{clock(start)} {clock(start + 600)}"})
    site.sub(ncpus=4, walltime=3000)
    assert site.estimate(site.sub(walltime=1000)) == (start + 600, "n1")
