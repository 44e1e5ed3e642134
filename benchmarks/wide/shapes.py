"""Shapes of work that defeat the easy ways of being fast."""

import itertools
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from rig import Connection, sh, timed, until

from qyard.model import bounds


def policy(rig):
    """Fairshare, a sort formula, limits for each user and preemption, with 500 users."""
    users = rig.users(500)
    rig.mock_vnodes(rig.scaled(2000))
    tree = [f"g{n} {n + 1} root {rig.pick.randint(1, 100)}" for n in range(20)]
    tree += [f"{user} {100 + n} g{n % 20} {rig.pick.randint(1, 100)}" for n, user in enumerate(users)]
    (rig.home / "sched_priv/resource_group").write_text("\n".join(tree) + "\n")
    rig.sched_config("fair_share: true ALL")
    rig.qmgr(
        "set server scheduling = False, backfill_depth = 10, max_run = [u:PBS_GENERIC=12]",
        "set server max_run_res.ncpus = [u:PBS_GENERIC=2048]",
        "set server job_sort_formula = '1000 * fairshare_factor + ncpus / 64 - walltime / 36000'",
        "create queue express queue_type=e, enabled=true, started=true, Priority=200",
    )
    jobs = rig.load([rig.shape() | {"user": rig.pick.choice(users)} for _ in range(rig.scaled(20_000))])
    yield "fill_s", timed(rig.settle)
    # The formula puts the widest jobs first, so a few fill the cluster.
    yield "jobs_started", rig.count("Running")
    yield "cpus_busy_percent", 100 * int(rig.value("server", "", "resources_assigned.ncpus")) / (64 * rig.scaled(2000))

    def express():
        job = rig.submit({"queue": "express", "select": "4:ncpus=64", "walltime": 3600})
        until(lambda: rig.value("job", job, "job_state") == "R")

    yield "preempting_start_ms", 1000 * statistics.median(timed(express) for _ in range(5))
    yield from _after_an_end(rig, jobs)


def _after_an_end(rig, jobs):
    running = set(sh("qselect -s R").split())

    def end(job):
        rig.server.request("delete", [job], {"nomail": "1"})
        until(lambda: rig.value("job", job, "job_state") == "F")
        until(lambda: rig.value("server", "", "server_state") == "Active")

    chosen = rig.pick.sample([job for job in jobs if job in running], 9)
    yield "pass_after_an_end_ms", 1000 * statistics.median(timed(lambda job=job: end(job)) for job in chosen)


def all_different(rig):
    """No two jobs ask for the same, so classes do not help."""
    rig.mock_vnodes(rig.scaled(2000))
    rig.qmgr("set server scheduling = False, backfill_depth = 10")

    def job(n):
        select = f"{rig.pick.randint(1, 8)}:ncpus={rig.pick.randint(1, 64)}:mem={rig.pick.randint(100, 200_000)}mb"
        return rig.shape() | {"select": select, "walltime": 3600 + n}

    jobs = rig.load([job(n) for n in range(rig.scaled(20_000))])
    yield "fill_s", timed(rig.settle)
    yield "jobs_started", rig.count("Running")
    yield from _after_an_end(rig, jobs)


def churn(rig):
    """On a full cluster with a deep queue, 100 jobs end and 100 arrive each second."""
    # Jobs take 2 CPUs for 10 s on average, so 2,000 CPUs would end 100 a second only if no CPU ever waited for a start.
    cpus = 8 * rig.scaled(260)
    rig.mock_vnodes(cpus // 8, ncpus=8)
    rig.qmgr("set server scheduling = False, backfill_depth = 5")

    def job():
        return {"select": f"1:ncpus={rig.pick.choice([1, 1, 2, 4])}", "walltime": rig.pick.randint(5, 15)}

    rig.load([job() for _ in range(rig.scaled(10_000))])
    rig.scheduling(True)
    # Nothing ends at first, and then too much at once.
    time.sleep(20)
    seconds, rate, client, server = 30, rig.scaled(100), Connection(), rig.server_process()
    live, cpu, start, busy = (
        int(rig.value("server", "", "total_jobs")),
        sum(server.cpu_times()[:2]),
        time.monotonic(),
        [],
    )
    for n in range(seconds * rate):
        time.sleep(max(0, start + n / rate - time.monotonic()))
        rig.submit(job(), client)
        if n % 50 == 49:
            busy.append(int(rig.value("server", "", "resources_assigned.ncpus")))
    took = time.monotonic() - start
    yield "jobs_arrived_per_s", seconds * rate / took
    yield "jobs_ended_per_s", (live + seconds * rate - int(rig.value("server", "", "total_jobs"))) / took
    yield "cpus_busy_percent", 100 * statistics.mean(busy) / cpus
    yield "server_cpu_percent", 100 * (sum(server.cpu_times()[:2]) - cpu) / took


def reservations(rig):
    """1,000 reservations, of which 20 have 1,000 occurrences, and changes to them."""
    rig.mock_vnodes(rig.scaled(2000))
    made, took = [], {True: [], False: []}

    def ask(verb, targets, **attributes):
        changes = [(name, "=", str(text)) for name, text in attributes.items()]
        return rig.server.request(verb, targets, {}, [*changes, ("interactive", "=", "600")]).values

    def reserve(standing):
        more = {"reserve_rrule": "FREQ=DAILY;COUNT=1000", "reserve_timezone": "Europe/Berlin"} if standing else {}
        more["Resource_List.select"] = f"{rig.pick.choice([1, 4, 16, 32])}:ncpus=64"
        start = int(time.time()) + rig.pick.randint(3600, 30 * 86400)
        made.append(ask("resv_submit", [], reserve_start=start, reserve_duration=3600 * rig.pick.randint(1, 8), **more))

    for n in range(rig.scaled(1000)):
        took[n % 50 == 0].append(timed(lambda n=n: reserve(n % 50 == 0)))
    confirmed = [name for name, answer in made if answer == "CONFIRMED"]
    yield "confirmed", len(confirmed)
    yield "rsub_ms", 1000 * statistics.median(took[False])
    yield "rsub_standing_ms", 1000 * statistics.median(took[True])
    for letter, label in (("R", "ralter_ms"), ("S", "ralter_standing_ms")):
        some = [name for name in confirmed if name[0] == letter][:20]
        times = [timed(lambda n=name: ask("resv_alter", [n], reserve_duration=9 * 3600)) for name in some]
        yield label, 1000 * statistics.median(times)
    yield "offline_ms", 1000 * statistics.median(timed(lambda n=n: sh(f"pbsnodes -o n{n}")) for n in range(5))
    yield "mend_s", timed(rig.settle)
    rig.scheduling(False)
    rig.load([rig.shape() for _ in range(rig.scaled(10_000))])
    yield "fill_s", timed(rig.settle)
    yield "rstat_s", timed(lambda: sh("pbs_rstat -f"))
    yield "restart_s", timed(rig.restart)


def huge(rig):
    """One job across 5,000 vnodes, an array of a million, a runone group of 1,000 and a fan-in of 10,000."""
    rig.mock_vnodes(count := rig.scaled(5000))
    rig.qmgr("set server max_array_size = 1000000")
    jobs = []

    def start(attributes, attribute="substate", value="42"):
        jobs.append(rig.submit(attributes))
        until(lambda: rig.value("job", jobs[-1], attribute) == value)

    def delete(*some):
        rig.server.request("delete", list(some), {"nomail": "1"})
        until(lambda: rig.value("server", "", "total_jobs") == "1")

    yield "wide_job_start_ms", 1000 * timed(lambda: start({"select": f"{count}:ncpus=64", "place": "scatter:excl"}))
    yield "wide_job_end_ms", 1000 * timed(lambda: delete(jobs[-1]))

    million = {"array_indices_submitted": "1-1000000", "select": "1:ncpus=64", "walltime": 3600}
    rig.scheduling(False)
    yield "array_submit_ms", 1000 * timed(lambda: jobs.append(rig.submit(million)))
    yield "array_fill_s", timed(rig.settle)
    yield "array_qstat_t_s", timed(lambda: sh(f"qstat -t '{jobs[-1]}' >/dev/null"))
    yield "array_delete_range_ms", 1000 * timed(lambda: sh(f"qdel '{jobs[-1].replace('[]', '[10000-900000]')}'"))
    yield "array_delete_s", timed(lambda: delete(jobs[-1]))

    rig.scheduling(False)
    group, client = [rig.submit({})], Connection()
    yield (
        "runone_build_s",
        timed(lambda: [group.append(rig.submit({"depend": f"runone:{group[-1]}"}, client)) for _ in range(999)]),
    )
    yield "runone_start_ms", 1000 * timed(rig.settle)
    yield "runone_end_ms", 1000 * timed(lambda: delete(group[0]))

    rig.scheduling(False)
    parents = rig.load([{"walltime": 1}] * rig.scaled(10_000))
    yield "fan_in_submit_ms", 1000 * timed(lambda: start({"depend": "afterany:" + ":".join(parents)}, "job_state", "H"))
    rig.scheduling(True)
    yield "fan_in_drain_s", timed(lambda: until(lambda: rig.value("job", jobs[-1], "job_state") == "R"))


def fan_out(rig):
    """10,000 jobs wait for one, which is deleted, and takes them with it in the same transaction."""
    rig.mock_vnodes(4)
    parent = rig.submit({"Hold_Types": "u"})
    yield "submit_s", timed(lambda: rig.load([{"depend": f"afterok:{parent}"}] * rig.scaled(10_000)))
    yield "delete_ms", 1000 * timed(lambda: rig.server.request("delete", [parent], {"nomail": "1"}))
    assert rig.value("server", "", "total_jobs") == "1"


def history(rig):
    """A million finished jobs, of 500 users."""
    users = rig.users(500)
    rig.scheduling(False)
    for _ in range(50):
        jobs = rig.load([{"user": rig.pick.choice(users)} for _ in range(rig.scaled(20_000))])
        rig.server.request("delete", jobs, {"nomail": "1"})
    old = int(jobs[0].partition(".")[0]) // 2
    for name, command in {
        "qstat_x_id": f"qstat -x {old}",
        "qstat_xu": "qstat -xu u7",
        "tracejob": f"tracejob {old}",
    }.items():
        yield f"{name}_ms", 1000 * statistics.median(timed(lambda c=command: sh(c)) for _ in range(3))
    yield "restart_s", timed(rig.restart)
    yield "server_mb", rig.server_mb()
    yield "store_mb", (rig.home / "server_priv/qyard.db").stat().st_size / 2**20


def _repeat(rig, make):
    """For 30 s, one user submits and deletes jobs from four connections. `make` gives attributes and a script."""
    rig.mock_vnodes(rig.scaled(2000))
    numbers, end = itertools.count(), time.monotonic() + 30

    def repeat(_):
        client = Connection()
        client.request("as", options={"user": "bob"})
        while time.monotonic() < end:
            job = client.request("submit", [], {}, *make(next(numbers))).values
            client.request("delete", job, {"history": "1"})

    with ThreadPoolExecutor(4) as pool:
        took = timed(lambda: list(pool.map(repeat, range(4))))
    yield "submits_per_s", next(numbers) / took


def long_scripts(rig):
    """One user keeps submitting scripts that are at the limit."""
    script = b"#" * (bounds.SCRIPT_BYTES - 20)
    return _repeat(rig, lambda n: ([], b"#%d\n" % n + script))


def long_selects(rig):
    """One user keeps submitting selects that are at the limit, with no two parts alike."""

    def select(n):
        return "+".join(f"ncpus=1:mem={n + part}kb" for part in range(1, bounds.SELECT_PARTS + 1))

    return _repeat(rig, lambda n: ([("Resource_List.select", "=", select(n))], b"true"))


def size(vnodes, jobs, rig):
    """The same work at several sizes, to show how time and memory grow."""
    yield "vnodes_s", timed(lambda: rig.mock_vnodes(rig.scaled(vnodes)))
    rig.qmgr("set server scheduling = False, backfill_depth = 20")
    yield "submit_s", timed(lambda: rig.load([rig.shape() for _ in range(rig.scaled(jobs))]))
    yield "fill_s", timed(rig.settle)
    yield "jobs_started", rig.count("Running")
    yield "server_mb", rig.server_mb()
    rig.scheduling(False)
    yield "qstat_s", timed(lambda: sh("qstat >/dev/null"))
    yield "pbsnodes_s", timed(lambda: sh("pbsnodes -av >/dev/null"))
    yield "restart_s", timed(rig.restart)


CASES = {
    case.__name__: case
    for case in (policy, all_different, churn, reservations, huge, fan_out, history, long_scripts, long_selects)
} | {
    "size": partial(size, 10_000, 50_000),
    "jobs_x10": partial(size, 10_000, 500_000),
    "vnodes_x10": partial(size, 100_000, 50_000),
    "both_x10": partial(size, 100_000, 500_000),
}
