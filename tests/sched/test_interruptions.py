"""With every policy on, anything may happen in the middle of a pass."""

import os
import random

import pytest
from support.scheduling import Site, random_request, random_world, screen_every_walk
from support.world import START

from qyard.model.errors import PbsError
from qyard.model.proposals import Book, Preempt, Resume, Start
from qyard.model.state import News
from qyard.rules import clock, proposals
from qyard.sched import config
from qyard.sched.calendar import Calendar
from qyard.sched.placing import columns, search
from qyard.sched.scheduler import Scheduler

OPTIONS = ["fair_share: true", "round_robin: true", "responsive: true", 'node_sort_key: "ncpus LOW unused"']
SETTINGS = [
    {"job_sort_formula": "eligible_time + 100 * fairshare_factor"},
    {"max_run_soft": "[u:PBS_GENERIC=1]"},
    {"max_run_res_soft.ncpus": "[g:users=4]"},
    {"restrict_res_to_release_on_suspend": "ncpus"},
    {"eligible_time_enable": True},
    {"node_group_enable": True, "node_group_key": "rack"},
]


def configure(world, pick):
    lines = [*pick.sample(OPTIONS, 2), "fairshare_usage_res: walltime", "strict_ordering: " + pick.choice("tf")]
    world.policy = config.read_policy({"sched_config": lines})[0]
    world.scheduler.configure(world.policy)


def disturb(world, pick):
    jobs, running = list(world.state.jobs.values()), world.on_nodes()
    names, reservations = list(world.inventories), list(world.state.reservations.values())
    now = int(world.state.now) - START
    more = pick.choice([{}, {}, {"array_indices_submitted": "1-3"}, {"Resource_List.lic": 2}])
    length = pick.choice([{}, {"walltime": 20}, {"walltime": 300}, {"Resource_List.min_walltime": 30}])
    queue = pick.choice(["", "", "high", "express", *[one.queue for one in reservations]])
    actions = [
        lambda: world.submit(pick.choice(["alice", "carol"]), queue, **random_request(pick) | more | length)
    ] * 12
    actions += [lambda: running and world.end(pick.choice(running).id)] * 8
    actions += [
        lambda: jobs and world.do(pick.choice(["delete", "hold", "release", "rerun"]), pick.choice(jobs).id, "root"),
        lambda: jobs and world.do("alter", pick.choice(jobs).id, "root", {"walltime": 100}),
        lambda: jobs and world.qrun(pick.choice(jobs).id),
        lambda: jobs and (world.scheduler.comment(job := pick.choice(jobs)), world.scheduler.estimate(job)),
        lambda: world.reserve(start=now + 10, end=now + 100, select=f"{pick.randint(1, 3)}:ncpus=1"),
        lambda: reservations and world.ralter(pick.choice(reservations).id, duration=pick.choice([50, 200])),
        lambda: world.qmgr("set", "node", pick.choice(names), state=pick.choice(["offline", "free", "free"])),
        lambda: world.qmgr("set", "node", pick.choice(names), Priority=pick.randrange(3)),
        lambda: world.qmgr("set", "node", pick.choice(names), {"resources_available.ncpus": pick.choice([2, 8])}),
        lambda: world.qmgr("set", "server", "", pick.choice(SETTINGS)),
        lambda: world.qmgr("set", "queue", "high", started=pick.random() < 0.7),
        lambda: configure(world, pick),
        *[lambda: setattr(world.state, "now", world.state.now + 7)] * 3,
    ]
    try:
        pick.choice(actions)()
    except PbsError:
        pass
    clock.catch_up(world.state)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", "16"))))
def test_the_scheduler_ends_up_where_a_new_one_would(seed, monkeypatch):
    monkeypatch.setattr(search, "FEW_VNODES", seed % 2 * 12)
    monkeypatch.setattr(columns, "BATCH", 2)
    if seed % 3:
        screen_every_walk(monkeypatch)
    pick = random.Random(seed)
    world = random_world(pick)
    state, started = world.state, 0
    world.queue("express", Priority=200)
    levels = "express_queue, normal_jobs, server_softlimits"
    world.qmgr("set", "sched", "default", preempt_prio=levels, preempt_order=pick.choice(["S", "R", "D"]))
    configure(world, pick)
    for _ in range(25):
        for _ in range(8):
            disturb(world, pick)
            for proposal in world.scheduler.run() if world.scheduler.due() else ():
                if proposal:
                    started += proposals.carry_out(state, proposal)
                elif pick.random() < 0.15:
                    disturb(world, pick)
        world.wait(31)
        assert not any("PBS Error" in world.why(job_id) for job_id in state.jobs)
        assert all(one.confirmed and not one.change for one in state.reservations.values())
        if not world.policy.prime.strict_ordering:
            state.news = News(dict(state.jobs), set(state.vnodes), set(state.reservations), policy=True)
            # Which of two jobs of the same second is past a soft limit is known only to whoever started them.
            soft = any("_soft" in name for name in state.server.own)
            deeds = Start | Resume | Book if soft else Start | Resume | Book | Preempt
            missed = [step for step in Scheduler(state, world.policy).run() if isinstance(step, deeds)]
            assert not missed
    assert started


def test_a_question_in_the_middle_of_mending_leaves_no_reservation_degraded():
    world = Site(n1=4, n2=1, n3=1, n4=1)
    hopeless = world.reserve(start=1000, end=2000, select="1:ncpus=4")
    curable = world.reserve(start=1000, end=2000, select="1:ncpus=1")
    world.settle()
    for name in (hopeless, curable):
        world.qmgr("set", "node", world.booked(name), state="offline")
    clock.catch_up(world.state)
    for _ in world.scheduler.run():
        if world.scheduler.desk.asking and world.scheduler.desk.mend_at is None and not world.state.jobs:
            world.scheduler.explain(world.job(world.submit(select="1:ncpus=9")))
    world.settle()
    assert world.state.jobs and [world.show(name)["reserve_state"] for name in (hopeless, curable)] == ["10", "2"]


def test_a_reservation_that_cannot_be_mended_is_given_up_early_and_delays_no_new_one(monkeypatch):
    world, cancelled = Site(n1=4, n2=4), []
    daily = {"reserve_rrule": "FREQ=DAILY;COUNT=200", "reserve_timezone": "UTC"}
    whole = world.reserve(start=1000, end=2000, select="2:ncpus=4", **daily)
    world.settle()
    real = Calendar.cancel
    monkeypatch.setattr(Calendar, "cancel", lambda calendar, one: (cancelled.append(one), real(calendar, one)))
    world.qmgr("set", "node", "n2", state="offline")
    world.settle()
    assert 0 < len(cancelled) < 10
    cancelled.clear()
    new = world.reserve(start=3000, end=4000, select="1:ncpus=1")
    world.settle()
    assert not cancelled and [world.show(name)["reserve_state"] for name in (whole, new)] == ["10", "2"]
