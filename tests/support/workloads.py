"""Seeded workloads of different characters, and a small EASY simulation that shares no code with qyard.

`python tests/support/workloads.py CHARACTER SEED JOBS` prints one in the Standard Workload Format.
"""

import math
import random
import sys
from typing import NamedTuple


class Job(NamedTuple):
    submit: int
    run: int
    cpus: int
    limit: int
    user: int


class Character(NamedTuple):
    cpus: int
    load: float
    # The median run time, and the longest that may be asked for.
    typical: int
    longest: int
    # The part of the jobs that take one CPU, and the widest job as a part of the machine.
    serial: float
    widest: float
    # How many times its run time a job may ask for, and how many jobs a user submits together on average.
    padding: float
    burst: float


CHARACTERS = {
    "mixed": Character(128, 0.75, 900, 18 * 3600, 0.25, 1, 8, 2),
    "busy": Character(128, 0.9, 1800, 18 * 3600, 0.25, 0.5, 8, 2),
    "quiet": Character(256, 0.5, 900, 12 * 3600, 0.25, 1, 8, 2),
    "wide": Character(1024, 0.7, 3600, 24 * 3600, 0, 1, 3, 1),
    "serial": Character(64, 0.85, 1200, 72 * 3600, 0.85, 0.25, 20, 10),
    "short": Character(64, 0.75, 60, 1800, 0.3, 1, 5, 3),
    "exact": Character(128, 0.8, 900, 18 * 3600, 0.25, 1, 1, 2),
}
_USUAL_LIMITS = (60, 300, 900, 1800, 3600, 7200, 14400, 28800, 43200, 86400, 172800)


def generate(character, seed, count):
    """Users repeat their jobs, ask for round times, and submit more by day."""
    c, rng = CHARACTERS[character], random.Random(seed)
    bursts, total = [], 0
    while total < count:
        user, typical = rng.randrange(40), rng.lognormvariate(math.log(c.typical), 1.8)
        power = rng.uniform(1, math.log2(c.cpus * c.widest))
        cpus = 1 if rng.random() < c.serial else round(2 ** (round(power) if rng.random() < 0.7 else power))
        wanted = typical * c.padding ** rng.random()
        limit = min(c.longest, next((usual for usual in _USUAL_LIMITS if usual >= wanted), c.longest))
        size = min(count - total, 1 + int(rng.expovariate(1) * (c.burst - 1) + 0.5))
        runs = [typical * rng.lognormvariate(0, 0.5) if rng.random() > 0.1 else rng.uniform(1, 30) for _ in range(size)]
        runs = [max(1, min(limit, int(run))) for run in runs]
        bursts.append([(run, cpus, run if c.padding == 1 else limit, user) for run in runs])
        total += size
    gap = sum(run * cpus for burst in bursts for run, cpus, *_ in burst) / (c.cpus * c.load) / len(bursts)
    jobs, now = [], 0.0
    for burst in bursts:
        now += rng.expovariate(1.6 / gap)
        while 1.6 * rng.random() > 1 + 0.6 * math.sin(2 * math.pi * now / 86400):
            now += rng.expovariate(1.6 / gap)
        jobs += [Job(int(now) + rng.randrange(20), *job) for job in burst]
    return sorted(jobs, key=lambda job: job.submit)


def swf(jobs, cpus):
    rows = [
        f"{number} {job.submit} -1 {job.run} {job.cpus} -1 -1 {job.cpus} {job.limit} -1 1 {job.user} 1 -1 -1 -1 -1 -1\n"
        for number, job in enumerate(jobs, 1)
    ]
    return f"; MaxProcs: {cpus}\n{''.join(rows)}"


def easy_waits(jobs, cpus, backfill=True, handicap=None):
    """Each job's wait. The first that does not fit is promised the earliest time at which it will.

    `handicap` gives the seconds by which a job counts as later, from the jobs up to and including it.
    """
    turns = [job.submit + (handicap(jobs[: at + 1]) if handicap else 0) for at, job in enumerate(jobs)]
    waits, waiting, running, coming = {}, [], [], 0
    while len(waits) < len(jobs):
        now = min([end for end, _, _ in running] + [job.submit for job in jobs[coming : coming + 1]])
        running = [run for run in running if run[0] > now]
        while coming < len(jobs) and jobs[coming].submit == now:
            waiting.append(coming)
            coming += 1
        free, promised, spare = cpus - sum(width for _, _, width in running), None, 0
        for number in sorted(waiting, key=turns.__getitem__):
            job = jobs[number]
            in_time = promised is None or now + job.limit <= promised
            if job.cpus <= free and (in_time or job.cpus <= spare):
                waiting.remove(number)
                waits[number] = now - job.submit
                running.append((now + job.run, now + job.limit, job.cpus))
                free, spare = free - job.cpus, spare - (0 if in_time else job.cpus)
            elif not backfill:
                break
            elif promised is None:
                free_at = {at: free + sum(n for _, limit, n in running if limit <= at) for _, at, _ in running}
                promised = min(at for at, room in free_at.items() if room >= job.cpus)
                spare = free_at[promised] - job.cpus
    return [waits[number] for number in range(len(jobs))]


if __name__ == "__main__":
    print(swf(generate(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])), CHARACTERS[sys.argv[1]].cpus), end="")
