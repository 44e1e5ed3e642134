"""Reservations, and the numbered rules of docs/reservations.md. Times count from the world's start."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from support.world import START, World, refused

from qyard.model import errors
from qyard.model.effects import Decided
from qyard.rules.cluster import moms
from qyard.rules.reservations import course, recurrence

HOURLY = {"reserve_rrule": "FREQ=HOURLY;COUNT=3", "reserve_timezone": "Asia/Kolkata"}


@pytest.fixture
def world():
    return World(n1=4)


def booked(world, start=1000, end=2000, select="1:ncpus=3", **more):
    reservation = world.reserve(start=start, end=end, select=select, **more)
    world.settle()
    assert world.state.reservations[reservation].confirmed
    return reservation


def times(world, reservation):
    return [(one.start - START, one.end - START) for one in world.state.reservations[reservation].occurrences]


def decisions(world, reservation):
    return [e.confirmed for e in world.effects if isinstance(e, Decided) and e.reservation == reservation]


def altered(world, reservation, **changes):
    world.ralter(reservation, **changes)
    world.settle()
    return decisions(world, reservation)[-1]


def test_ra1_the_owner_or_a_manager_may_alter(world):
    reservation = booked(world)
    world.qmgr("set", "server", operators="bob@svr")
    refused(errors.PERM, world.ralter, reservation, "bob", end=2500)
    assert altered(world, reservation, user="root", end=2500)


def test_ra1_later_occurrences_stay_where_they_were(world):
    reservation = booked(world, **HOURLY, select="2:ncpus=1")
    assert altered(world, reservation, start=1500, end=3000, select="1:ncpus=1")
    assert times(world, reservation) == [(1500, 3000), (4600, 5600), (8200, 9200)]
    world.advance(3000)
    shown = world.show(reservation)
    assert [shown[name] for name in ("reserve_index", "reserve_duration", "Resource_List.ncpus")] == ["2", "1000", "2"]
    assert shown["resv_nodes"] == "(n1:ncpus=1)+(n1:ncpus=1)"


def test_ra2_a_denial_leaves_everything_as_it_was(world):
    reservation = booked(world)
    booked(world, 2500, 3000)
    before = world.show(reservation)
    assert not altered(world, reservation, end=2600, Reserve_Name="other")
    assert world.show(reservation) == before


@pytest.mark.parametrize(("end", "expected"), [(2400, 2400), (2600, 2000)])
def test_ra2_a_pending_change_is_decided_after_a_restart_and_stays_so(world, end, expected):
    reservation = booked(world)
    booked(world, 2500, 3000)
    world.ralter(reservation, end=end)
    world.commit()
    world.restart()
    assert times(world, reservation) == [(1000, 2000)]
    world.settle()
    world.restart()
    assert times(world, reservation) == [(1000, expected)]
    assert world.show(reservation)["reserve_state"] == "2"


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"start": 500}, (500, 2000)),
        ({"end": 2500}, (1000, 2500)),
        ({"duration": 100}, (1000, 1100)),
        ({"start": 500, "duration": 100}, (500, 600)),
        ({"end": 3000, "duration": 100}, (2900, 3000)),
    ],
)
def test_ra3_changing_one_time_changes_the_duration(world, change, expected):
    reservation = booked(world)
    assert altered(world, reservation, **change)
    assert times(world, reservation) == [expected]
    assert world.show(reservation)["reserve_duration"] == str(expected[1] - expected[0])


def test_ra4_it_stays_on_its_vnodes_while_they_are_free_and_moves_if_not():
    world = World(n1=4, n2=4)
    first, second = booked(world), booked(world)
    course.delete(world.state, world.request("alice"), first)
    assert altered(world, second, end=2200)
    assert world.show(second)["resv_nodes"] == "(n2:ncpus=3)"
    booked(world, 2500, 3000, "1:ncpus=4:vnode=n2")
    assert altered(world, second, end=2600)
    assert world.show(second)["resv_nodes"] == "(n1:ncpus=3)"


def test_ra4_one_that_runs_keeps_its_vnodes():
    world = World(n1=4, n2=4)
    reservation = booked(world)
    booked(world, 2500, 3000, "1:ncpus=4:vnode=n1")
    world.advance(1000)
    assert not altered(world, reservation, end=2600)


def test_ra5_the_start_of_a_running_reservation_with_jobs_is_fixed(world):
    reservation = booked(world)
    job = world.submit(queue=reservation)
    world.advance(1100)
    error = refused(15178, world.ralter, reservation, start=1500)
    assert error.message == "Reservation not empty"
    refused(15178, world.ralter, reservation, end=3000, duration=500)
    assert altered(world, reservation, end=3000, duration=2000)
    assert world.states(job) == "R"


def test_an_extension_counts_resources_once_and_the_old_end_does_not_fire(world):
    reservation = booked(world)
    job = world.submit(queue=reservation, ncpus=2)
    world.advance(1100)
    assert altered(world, reservation, end=3000)
    assert world.status("node")["n1"]["resources_assigned.ncpus"] == "3"
    outside = world.submit("bob", walltime=60)
    world.advance(1800)
    assert world.states(job, outside) == "RR"
    world.advance(100)
    assert world.states(job) == "F"
    assert not world.state.reservations and list(world.state.queues) == ["workq"]
    assert world.status("node")["n1"]["resources_assigned.ncpus"] == "1"


@pytest.mark.parametrize("change", [{"end": 4601}, {"start": 6000, "end": 7000}, {"duration": 9000}])
def test_ra6_ra18_new_times_may_not_reach_a_later_occurrence(world, change):
    reservation = booked(world, **HOURLY)
    error = refused(15179, world.ralter, reservation, **change)
    assert error.message == "Requested time(s) will interfere with a later occurrence"
    assert world.logged(reservation)[-1] == "The requested time(s) would interfere with a later occurrence"
    assert altered(world, reservation, end=4600)


def test_ra9_it_is_being_altered_until_the_answer_and_takes_no_second_change(world):
    reservation = booked(world)
    world.ralter(reservation, end=2500)
    assert world.show(reservation)["reserve_state"] == "11"
    refused(errors.BADSTATE, world.ralter, reservation, end=2600)
    world.settle()
    assert times(world, reservation) == [(1000, 2500)]


@pytest.mark.parametrize(("jobs", "expected"), [(0, (1500, 2000)), (1, (1000, 2000))])
def test_the_old_start_passes_while_a_change_is_pending(world, jobs, expected):
    reservation = booked(world)
    for _ in range(jobs):
        world.submit(queue=reservation)
    world.qmgr("set", "server", scheduling=False)
    world.ralter(reservation, start=1500)
    world.advance(1100)
    world.qmgr("set", "server", scheduling=True)
    world.settle()
    assert times(world, reservation) == [expected]
    assert world.show(reservation)["reserve_state"] == ("5" if jobs else "2")


def test_the_old_end_passes_while_a_change_is_pending(world):
    reservation = booked(world, **HOURLY)
    world.qmgr("set", "server", scheduling=False)
    world.ralter(reservation, end=3000)
    world.advance(2100)
    assert decisions(world, reservation) == [True, False]
    assert times(world, reservation) == [(4600, 5600), (8200, 9200)]


def test_the_new_end_passes_while_a_change_is_pending(world):
    reservation = booked(world)
    world.qmgr("set", "server", scheduling=False)
    world.ralter(reservation, end=1200)
    world.advance(1300)
    world.qmgr("set", "server", scheduling=True)
    world.settle()
    assert times(world, reservation) == [(1000, 2000)]
    assert decisions(world, reservation) == [True, False]


def test_ra11_each_confirmation_records_the_values_in_force(world):
    reservation = booked(world)
    altered(world, reservation, end=2500)
    assert world.records("Y", reservation) == [
        f"requestor=Scheduler@svr start={START + 1000} end={START + end} nodes=(n1:ncpus=3)" for end in (2000, 2500)
    ]


def test_ra12_a_standing_reservation_adds_count_and_index(world):
    reservation = booked(world, **HOURLY)
    world.advance(2000)
    altered(world, reservation, end=5000)
    assert [text.partition(" nodes=")[2] for text in world.records("Y", reservation)] == [
        "(n1:ncpus=3) count=3",
        "(n1:ncpus=3) count=3 index=2",
    ]


def test_ra13_ra14_submission_is_recorded_and_logged(world):
    advance, standing = booked(world, 100, 200), booked(world, **HOURLY)
    rule = " recurrence_rule=FREQ=HOURLY;COUNT=3 timezone=Asia/Kolkata"
    assert world.records("U", advance) == ["requestor=alice@svr"]
    assert world.records("U", standing) == ["requestor=alice@svr" + rule]
    assert world.logged(advance)[0] == f"New reservation submitted start={START + 100} end={START + 200}"
    assert world.logged(standing)[0] == f"New reservation submitted start={START + 1000} end={START + 2000}{rule}"


def test_ra15_the_decision_is_logged(world):
    first, second = booked(world), world.reserve(start=1500, end=1600, select="1:ncpus=2")
    world.settle()
    assert "Reservation confirmed" in world.logged(first)
    assert "Reservation denied" in world.logged(second)
    assert list(world.state.reservations) == [first]


def test_ra16_ra17_a_change_and_its_decision_are_logged(world):
    reservation = booked(world)
    booked(world, 2500, 3000)
    altered(world, reservation, start=900)
    altered(world, reservation, start=800, end=2600)
    assert world.logged(reservation)[2:6] == [
        f"Attempting to modify reservation start={START + 900}",
        "Reservation alter confirmed",
        f"Attempting to modify reservation start={START + 800} end={START + 2600}",
        "Reservation alter denied",
    ]


def test_a_reservation_is_degraded_by_a_lost_node_and_then_reconfirmed():
    world = World(n1=4, n2=4)
    reservation, blocker = booked(world), booked(world)
    moms.disconnected(world.state, "n1")
    world.advance(60)
    assert world.show(reservation)["reserve_state"] == "10"
    course.delete(world.state, world.request("alice"), blocker)
    world.settle()
    assert world.show(reservation)["reserve_state"] == "2"
    assert world.records("Y", reservation)[-1].endswith("nodes=(n2:ncpus=3)")


def resize(world, vnode, ncpus):
    world.qmgr("set", "node", vnode, {"resources_available.ncpus": ncpus})
    world.settle()


def test_a_reservation_moves_off_a_vnode_that_has_shrunk():
    world = World(n1=4, n2=4)
    reservation = booked(world)
    resize(world, "n1", 3)
    assert len(world.records("Y", reservation)) == 1
    resize(world, "n1", 2)
    assert world.show(reservation)["reserve_state"] == "2"
    assert world.records("Y", reservation)[-1].endswith("nodes=(n2:ncpus=3)")


def test_only_reservations_that_meet_on_a_shrunk_vnode_are_degraded_until_it_grows(world):
    first, second = booked(world, select="1:ncpus=2"), booked(world, 1500, 2500, select="1:ncpus=2")
    later = booked(world, 2500, 3000)

    def states():
        return [world.show(one)["reserve_state"] for one in (first, second, later)]

    resize(world, "n1", 3)
    assert states() == ["10", "10", "2"]
    world.restart()
    world.advance(60)
    assert states() == ["10", "10", "2"]
    resize(world, "n1", 4)
    assert states() == ["2", "2", "2"]


@pytest.mark.parametrize(("select", "place"), [("1:ncpus=4", "free"), ("1:ncpus=1", "excl")])
def test_a_job_that_was_extended_into_booked_time_cannot_be_wrapped(world, select, place):
    other = booked(world, select=select, place=place)
    job = world.submit(walltime=500)
    world.settle()
    world.do("alter", job, "root", {"walltime": 1500})
    assert other in str(refused(errors.BADTSPEC, world.reserve, reserve_job=job))
    world.do("alter", job, "root", {"walltime": 1000})
    assert world.state.reservations[world.reserve(reserve_job=job)].confirmed


def test_a_restarting_mom_costs_no_reservation_its_vnodes():
    world = World(n1=4, n2=4)
    reservation = booked(world)
    moms.disconnected(world.state, "n1")
    world.advance(2)
    world.connect("n1")
    world.advance(60)
    assert world.show(reservation)["resv_nodes"] == "(n1:ncpus=3)"


def test_queued_jobs_wait_for_the_next_occurrence_and_running_ones_end(world):
    reservation = booked(world, **HOURLY)
    jobs = [world.submit(queue=reservation, ncpus=3) for _ in range(2)]
    world.advance(2500)
    assert world.states(*jobs) == "FQ"
    world.restart(after=6000)
    world.settle()
    assert world.states(*jobs) == "FR"
    assert world.show(reservation)["reserve_index"] == "3"


def test_an_idle_reservation_ends_early(world):
    reservation = booked(world, delete_idle_time=100)
    job = world.submit(queue=reservation)
    world.advance(1500)
    world.end(job)
    world.advance(99)
    assert reservation in world.state.reservations
    world.advance(2)
    assert reservation not in world.state.reservations


def test_a_job_can_ask_to_be_wrapped_when_it_starts(world):
    job = world.submit(create_resv_from_job=True, walltime=600, ncpus=2)
    world.settle()
    shown = world.show("R1")
    assert (shown["reserve_job"], shown["reserve_duration"], world.job(job).queue) == (job, "600", "R1")


def test_a_wrapped_job_without_a_walltime_does_not_leave_its_vnodes_reserved(world):
    job = world.submit(create_resv_from_job=True)
    world.advance(5000)
    assert world.states(job) == "R"
    world.end(job)
    world.advance(601)
    assert not world.state.reservations


def test_a_denial_names_jobs_without_a_walltime(world):
    world.submit(ncpus=4)
    world.settle()
    reservation = world.reserve(start=1000, end=2000)
    world.settle()
    assert world.logged(reservation)[-1].endswith("a running job without a walltime counts as never ending")


def test_the_earliest_time_is_booked_once_and_only_for_the_job_as_it_is(world):
    world.submit(ncpus=4, walltime=100)
    world.settle()
    twice, changed = world.submit(walltime=100), world.submit(walltime=100)
    refused(errors.BADTSPEC, world.reserve, qmove=world.submit())
    first, *_ = [world.reserve(qmove=job) for job in (twice, twice, changed)]
    refused(errors.BADSTATE, world.ralter, first, start=5000, end=6000)
    world.do("alter", changed, attributes={"ncpus": 4})
    world.settle()
    assert (list(world.state.reservations), times(world, first)) == ([first], [(100, 200)])
    assert (world.job(twice).queue, world.job(changed).queue) == ("R4", "workq")


def test_ra1_a_select_changed_before_confirmation_is_only_the_first_occurrences(world):
    reservation = world.reserve(start=100, end=200, select="3:ncpus=1", **HOURLY)
    world.ralter(reservation, select="1:ncpus=1")
    world.settle()
    assert [len(one.placement) for one in world.state.reservations[reservation].occurrences] == [1, 3, 3]
    assert "Attempting to modify reservation select=1:ncpus=1" in world.logged(reservation)


@pytest.mark.parametrize(
    ("given", "listed"), [("bob", "alice@svr,bob"), ("bob,alice", "bob,alice"), ("-alice,bob", "-alice,bob")]
)
def test_the_owner_is_among_the_users_unless_the_list_says_otherwise(world, given, listed):
    reservation = booked(world, Authorized_Users=given)
    assert world.show(reservation)["Authorized_Users"] == listed
    world.submit("bob", reservation)
    refused(errors.PERM, world.submit, "carol", reservation)
    if "-" not in given:
        world.submit("alice", reservation)


def test_the_default_place_is_free(world):
    assert world.show(world.reserve(start=100, end=200, ncpus=2))["Resource_List.place"] == "free"


def test_an_occurrence_that_cannot_move_does_not_hold_back_the_others():
    world = World(n1=4, n2=4)
    reservation = booked(world, **HOURLY)
    booked(world, 4600, 5600)
    world.qmgr("set", "node", "n1", state="offline")
    world.advance(20)
    occurrences = world.state.reservations[reservation].occurrences
    assert [one.placement[0][0].vnode for one in occurrences] == ["n2", "n1", "n2"]
    assert world.show(reservation)["reserve_state"] == "10"


@pytest.mark.parametrize("place", ["free", "group=host"])
@pytest.mark.parametrize("announced", [0, 1100])
def test_the_jobs_of_a_reservation_keep_off_hosts_in_maintenance(world, announced, place):
    reservation = booked(world, 1000, 5000)
    world.advance(announced)
    maintenance = world.reserve("root", {"hosts": "n1"}, start=2000, end=3000)
    world.advance(1200 - announced)
    short, long = (world.submit(queue=reservation, walltime=seconds, place=place) for seconds in (100, 1000))
    repair = world.submit("root", maintenance, ncpus=4)
    world.settle()
    assert world.states(short, long, repair) == "RQQ"
    world.end(short)
    world.advance(900)
    assert world.states(long, repair) == "QR"
    world.end(repair)
    world.settle()
    assert world.states(long) == "Q"
    world.advance(900)
    assert world.states(long) == "R"


def local_starts(rule, first, zone="Europe/Berlin"):
    start = int(datetime.fromisoformat(first).replace(tzinfo=ZoneInfo(zone)).timestamp())
    return [
        datetime.fromtimestamp(s, ZoneInfo(zone)).strftime("%d %H:%M%z")
        for s in recurrence.starts(rule, zone, start, 60)
    ]


@pytest.mark.parametrize(
    ("rule", "first", "expected"),
    [
        ("FREQ=DAILY;COUNT=2", "2030-03-30 09:00", ["30 09:00+0100", "31 09:00+0200"]),
        ("FREQ=DAILY;COUNT=3", "2030-03-30 02:30", ["30 02:30+0100", "31 03:30+0200", "01 02:30+0200"]),
        ("FREQ=HOURLY;COUNT=3", "2030-10-27 01:30", ["27 01:30+0200", "27 02:30+0200", "27 02:30+0100"]),
        ("FREQ=HOURLY;COUNT=2", "2030-03-31 01:30", ["31 01:30+0100", "31 03:30+0200"]),
        (
            "freq=weekly;byday=mo,we;until=20301030",
            "2030-10-23 08:00",
            ["23 08:00+0200", "28 08:00+0100", "30 08:00+0100"],
        ),
        ("FREQ=DAILY;UNTIL=20300102T080000Z", "2030-01-01 09:00", ["01 09:00+0100", "02 09:00+0100"]),
    ],
)
def test_occurrences_are_right_across_changes_of_the_clock(rule, first, expected):
    assert local_starts(rule, first) == expected


@pytest.mark.parametrize(
    ("rule", "code"),
    [
        ("FREQ=DAILY", errors.BAD_RRULE_SYNTAX2),
        ("FREQ=SOMETIMES;COUNT=2", errors.BAD_RRULE_SYNTAX),
        ("FREQ=DAILY;UNTIL=20301399", errors.BAD_RRULE_SYNTAX),
        ("FREQ=DAILY;COUNT=999999", errors.BADTSPEC),
        ("FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30;COUNT=1", errors.BADTSPEC),
    ],
)
def test_bad_rules_are_refused(rule, code):
    refused(code, local_starts, rule, "2030-01-01 09:00")
