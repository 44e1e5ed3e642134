"""`qyard why` on a virtual clock."""

import random
import shlex

import msgspec
import pytest
from support.world import START, World, refused

from qyard.model import errors
from qyard.rules import why as rules


def why(world, name, user="alice"):
    world.settle()
    return rules.explain(world.state, world.request(user, "why", [name]), world.scheduler)


def causes(answer):
    return [reason.cause for reason in answer.reasons]


def told(answer):
    return msgspec.json.encode(answer).decode()


def follow(world, answer, user="alice"):
    """Do as the suggestion's command says."""
    program, *options, job = shlex.split(answer.suggestion.command)
    assert (program, job, set(options[::2])) == ("qalter", answer.id, {"-l"})
    world.do("alter", job, user, dict(f"Resource_List.{word}".split("=", 1) for word in options[1::2]))
    world.settle()
    assert world.states(job) in "RB", answer


def running(world, user="bob", **attributes):
    job = world.submit(user, **attributes)
    world.settle()
    assert world.states(job) == "R"
    return job


def test_a_shortage_is_counted_by_vnode_and_the_top_job_has_a_promise():
    world = World(a=4, b=4, c=4)
    running(world, select="2:ncpus=3", walltime=3600)
    job = world.submit(select="3:ncpus=4", walltime=600)
    answer = why(world, job)
    assert [reason.text for reason in answer.reasons] == [
        "It needs ncpus=12, and the vnodes that it may use have 6 of 12 free.",
        "Of 3 vnodes for it: 2 short of ncpus.",
    ]
    assert (answer.start.time, answer.start.certainty) == (START + 3600, "promised")
    assert answer.suggestion.resources == {"select": "1:ncpus=4"}
    follow(world, answer)


def test_a_job_that_would_delay_a_top_job_is_told_the_walltime_that_fits():
    world = World()
    running(world, ncpus=2, walltime=3600)
    top = world.submit("bob", ncpus=4, walltime=600)
    job, last = (world.submit(ncpus=n, walltime=7200) for n in (2, 4))
    answer = why(world, job)
    assert causes(answer) == ["top_job", "order"]
    assert answer.reasons[0].details == {"jobs": [top]}
    assert (answer.start.time, answer.start.certainty) == (START + 4200, "estimated")
    assert why(world, last).start.time == START + 4200 + 7200
    assert answer.suggestion.resources == {"walltime": "00:59:00"}
    assert why(world, job, "carol").suggestion is None
    world.advance(50)
    follow(world, answer)


def test_two_things_are_changed_only_if_one_will_not_do():
    world = World()
    running(world, ncpus=2, walltime=3600)
    world.submit("bob", ncpus=4, walltime=600)
    answer = why(world, world.submit(select="1:ncpus=3:mpiprocs=3", walltime=7200))
    assert answer.suggestion.resources == {"select": "1:ncpus=2:mpiprocs=2", "walltime": "00:59:00"}
    follow(world, answer)


def test_nothing_is_suggested_that_the_queue_would_refuse():
    world = World()
    world.qmgr("set", "queue", "workq", {"resources_min.ncpus": 2})
    running(world, ncpus=3)
    answer = why(world, world.submit(ncpus=2))
    assert (answer.suggestion, answer.start) == (None, None)


def test_what_keeps_a_job_from_the_scheduler():
    world = World()
    first = running(world, "alice")
    job = world.submit(Hold_Types="u", depend=f"afterok:{first}", Execution_Time=START + 7200, ncpus=9)
    world.do("hold", job, "root", types="o")
    answer = why(world, job)
    assert causes(answer) == ["hold", "hold", "dependency", "execution_time", "resource"]
    assert answer.reasons[1].text == f"It has an operator hold. An operator can lift it: qrls -h o {job}"
    assert answer.reasons[2].text == f"It waits for {first} (state R) to succeed."
    assert answer.reasons[4].text.startswith("It can never run")
    assert why(world, world.submit(Execution_Time=START + 60)).start.time == START + 60
    assert why(world, world.submit(depend="on:2")).reasons[0].details == {"type": "on", "count": 2}
    assert why(world, world.submit(depend=f"runone:{first}")).reasons[0].details["jobs"] == [first]


def test_queues_and_scheduling():
    world = World()
    world.qmgr("set", "queue", "workq", started=False)
    job = world.submit()
    assert causes(why(world, job)) == ["queue_stopped"]
    world.qmgr("set", "queue", "workq", started=True, enabled=False)
    world.qmgr("set", "server", scheduling=False)
    assert causes(why(world, job)) == ["scheduling_off"]
    world.qmgr("create", "queue", "door", queue_type="Route", route_destinations="workq", enabled=True, started=True)
    (reason,) = why(world, world.submit(queue="door")).reasons
    assert (reason.cause, reason.details) == ("routing", {"queue": "workq"})
    assert "qenable workq" in reason.text


def test_limits_and_licences():
    world = World(n1=16)
    world.qmgr("create", "resource", "seats", type="long", flag="q")
    world.qmgr("set", "server", "", {"max_run_res.ncpus": "[u:alice=6]", "resources_available.seats": 3})
    world.qmgr("set", "queue", "workq", max_run="[u:carol=1]")
    running(world, "alice", ncpus=4, walltime=100)
    running(world, "carol", walltime=100, **{"Resource_List.seats": 1})
    assert "limit of 1 running job for user carol in queue workq" in told(why(world, world.submit("carol")))
    answer = why(world, world.submit(ncpus=4, walltime=50))
    assert "ncpus=6 at once (max_run_res). It needs 4, with 2 left" in answer.reasons[0].text
    assert answer.start.time == START + 100
    follow(world, answer)
    answer = why(world, world.submit("bob", **{"Resource_List.seats": 3}), "bob")
    assert (causes(answer)[0], answer.suggestion.resources) == ("pool", {"seats": "2"})
    follow(world, answer, "bob")


def test_placement_sets_and_nodes_that_are_down():
    world = World(a=2, b=2, c=2, d=2)
    world.qmgr("create", "resource", "rack", type="string", flag="h")
    for name, rack in zip("abcd", "xxyy", strict=True):
        world.qmgr("set", "node", name, {"resources_available.rack": rack})
    running(world, select="1:ncpus=2:vnode=a+1:ncpus=2:vnode=c")
    answer = why(world, world.submit(select="2:ncpus=2", place="group=rack"))
    assert answer.reasons[0].text == "It must fit in one placement set of rack, and none has enough free."
    assert answer.suggestion.resources == {"place": "free"}
    follow(world, answer)
    world.qmgr("set", "node", "a", state="offline")
    answer = why(world, world.submit(select="4:ncpus=2"))
    assert "nodes_down" in causes(answer)
    assert answer.reasons[1].details["out_of_service"] == 1


def test_nothing_hidden_is_told():
    world = World()
    world.qmgr("set", "server", query_other_jobs=False)
    world.qmgr("create", "resource", "secret", type="long", flag="qi")
    world.qmgr("set", "server", "", {"resources_available.secret": 77})
    others = [running(world, ncpus=2, walltime=3600), world.submit("bob", ncpus=4, walltime=600)]
    job = world.submit(walltime=7200)
    answer = why(world, job)
    assert causes(answer)[0] == "top_job"
    assert not any(word in told(answer) for word in (*others, "bob"))
    assert others[1] in told(why(world, job, "root"))
    refused(errors.PERM, why, world, others[0])
    world.do("alter", job, "root", {"Resource_List.secret": 78})
    answer = why(world, job)
    assert "secret" not in told(answer)
    assert answer.reasons[0].details == {"never": True}
    assert "secret=78" in told(why(world, job, "root"))


def test_arrays_and_subjobs():
    world = World()
    array = world.submit(array_indices_submitted="1-9", max_run_subjobs=2, walltime=60)
    answer = why(world, array)
    assert (answer.summary, causes(answer)) == (
        f"Array {array} has begun: 2 running, 7 queued, 0 ended.",
        ["max_run_subjobs"],
    )
    assert why(world, "0[7]").reasons[-1].details == {"ahead": 4}
    assert why(world, "0[1]").state == "R"
    world.end("0[1]", 3)
    assert why(world, "0[1]").reasons[0].details == {"exit_status": 3}


@pytest.mark.parametrize(
    ("status", "text"),
    [(0, "It succeeded."), (2, "exit status 2"), (265, "SIGKILL"), (-29, "walltime of 00:10:00"), (-1, "not be run")],
)
def test_how_a_job_ended(status, text):
    world = World()
    job = running(world, "alice", walltime=600)
    world.advance(120)
    assert why(world, job).reasons[0].text == "The end of its walltime is in 8 min."
    world.end(job, status)
    answer = why(world, job)
    assert "It ran for 2 min on n1" in answer.summary
    assert text in answer.reasons[0].text


def test_a_preempted_job_and_a_deleted_one():
    world = World()
    world.qmgr("create", "queue", "fast", queue_type="Execution", enabled=True, started=True, Priority=200)
    job = running(world, "alice", ncpus=4)
    after = world.submit(depend=f"afterok:{job}")
    urgent = running(world, queue="fast", ncpus=4)
    assert why(world, job).reasons[0].details == {"jobs": [urgent]}
    world.do("delete", job)
    assert f"dependency on job {job}" in why(world, after).reasons[0].text


def test_reservations():
    world = World()
    world.qmgr("set", "server", scheduling=False)
    booked = world.reserve(start=1800, duration=600, ncpus=4)
    assert causes(why(world, booked)) == ["undecided", "scheduling_off"]
    world.qmgr("set", "server", scheduling=True)
    assert (why(world, booked).state, why(world, booked).start.time) == ("CONFIRMED", START + 1800)
    assert causes(why(world, world.submit(queue=booked))) == ["reservation_not_running"]
    answer = why(world, world.submit(walltime=3600))
    assert answer.reasons[0].details == {"reservation": booked, "time": START + 1800}
    assert answer.start.time == START + 2400
    follow(world, answer)
    denied = why(world, world.reserve(start=2000, duration=600))
    assert denied.state == "DENIED"
    assert "other reservations have the resources" in denied.reasons[0].text
    world.ralter(booked, start=60)
    assert causes(why(world, booked)) == ["denied"]
    world.qmgr("set", "node", "n1", state="offline")
    answer = why(world, booked)
    assert (answer.state, answer.reasons[1].details) == ("DEGRADED", {"vnodes": ["n1"]})
    refused(errors.UNKRESVID, why, world, "R99")


POLICIES = ("", "backfill: false", "responsive: true", 'job_sort_key: "ncpus HIGH"', "strict_ordering: false")


def busy_world(seed, ask):
    """`ask` is called after each step."""
    rng = random.Random(seed)
    world = World(POLICIES[seed % 5], **{f"n{n}": rng.choice((2, 4, 8)) for n in range(rng.choice((1, 3, 16)))})
    world.qmgr("set", "server", "", {"backfill_depth": rng.choice((1, 3)), "max_run_res.ncpus": "[u:bob=9]"})
    world.reserve(start=rng.randrange(1000, 9000), duration=900, ncpus=2)
    for _ in range(24):
        select = f"{rng.randint(1, len(world.runs) + 1)}:ncpus={rng.randint(1, 4)}"
        place, walltime = rng.choice(("free", "free", "scatter", "free:excl")), rng.randrange(100, 9000)
        world.submit(rng.choice(("alice", "bob")), select=select, place=place, walltime=walltime)
        if world.on_nodes() and rng.random() < 0.4:
            world.end(rng.choice(world.on_nodes()).id)
        world.advance(rng.randrange(4))
        ask(world, [job for job in world.state.jobs.values() if job.state == "Q"])
    return [effect.text for effect in world.effects if getattr(effect, "type", "") == "S"]


@pytest.mark.parametrize("seed", range(20))
def test_every_suggestion_starts_its_job(seed):
    rng = random.Random(seed)

    def ask(world, waiting):
        for job in rng.sample(waiting, min(2, len(waiting))):
            if job.state == "Q":
                answer = why(world, job.id, job.owner)
                assert answer.reasons
                assert "none" not in causes(answer)
                if answer.suggestion and rng.random() < 0.5:
                    follow(world, answer, job.owner)

    busy_world(seed, ask)


@pytest.mark.parametrize("seed", range(10))
def test_asking_changes_no_decision(seed):
    asked = busy_world(seed, lambda world, waiting: [why(world, job.id, "root") for job in waiting[:2] + waiting[-1:]])
    assert asked == busy_world(seed, lambda world, waiting: None)


def test_a_job_that_is_larger_than_its_limit_is_not_told_to_wait():
    world = World()
    world.qmgr("set", "server", attributes={"max_run_res.ncpus": "[u:PBS_GENERIC=3]"})
    answer = why(world, world.submit(select="1:ncpus=4"))
    assert answer.reasons[0].text.endswith("It needs 4, so waiting will not help.")
    follow(world, answer)


def test_fewer_licences_are_suggested_although_the_resource_has_no_flag():
    world = World('server_dyn_res: "lic !count"')
    world.qmgr("create", "resource", "lic", {"type": "long"})
    job = world.submit(**{"Resource_List.lic": "3"})
    world.scheduler.supply({"lic": 2})
    answer = why(world, job)
    assert answer.suggestion.resources == {"lic": "2"}
    follow(world, answer)


def test_a_queue_without_vnodes_is_told_from_vnodes_that_are_offline():
    world = World()
    world.qmgr("create", "queue", "other", {"queue_type": "execution"})
    world.qmgr("set", "node", "n1", {"queue": "other"})
    job = world.submit()
    assert [reason.text.partition(".")[0] for reason in why(world, job).reasons] == ["No vnode serves queue workq"]
    world.qmgr("set", "node", "n1", {"queue": "workq", "state": "offline"})
    assert causes(why(world, job)) == ["vnode_count", "nodes_down"]
