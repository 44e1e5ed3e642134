"""A slow scheduler that is plainly right, as the oracle for the real one. It shares no code with it.

It keeps a list of everything that uses anything, and answers each question by going through that list.
"""

from collections import Counter, namedtuple

from qyard.model.job import ON_NODES
from qyard.model.limits import Limit
from qyard.model.placement import Share

# `amounts` has a key for each (vnode, resource), pool and limit. `alone` is the vnodes held exclusively.
Use = namedtuple("Use", "start end amounts vnodes alone")
NO_END = 1 << 42


class Obvious:
    def __init__(self, state, start_order, were_top=()):
        self.state, self.now, self.were_top = state, int(state.now), were_top
        self.start_order = list(start_order)
        self.uses = []
        for job in state.jobs.values():
            if job.state in ON_NODES:
                self.occupy(job, job.id, job.run.placement, job.run.started)
        for reservation in state.reservations.values():
            for one in reservation.occurrences if reservation.confirmed else ():
                self.uses.append(self.use(one.start, one.end, reservation.ask, one.placement, {}))
        self.hosts = {}
        for vnode in sorted(state.vnodes.values(), key=lambda vnode: -(vnode.settings.number("Priority") or 0)):
            self.hosts.setdefault(vnode.host, []).append(vnode)

    def occupy(self, job, name, placement, started):
        """Jobs without a walltime end in the distant future, in the order in which they started."""
        walltime = job.ask.walltime
        end = NO_END // 2 + self.start_order.index(name) if walltime is None else max(started + walltime, self.now + 1)
        self.uses.append(self.use(0, end, job.ask, placement, self.draws(job)))

    def use(self, start, end, ask, placement, draws):
        amounts, alone = Counter({key: amount for key, (amount, _) in draws.items()}), set()
        shares = [share for chunk in placement for share in chunk]
        for share in shares:
            amounts.update({(share.vnode, name): amount for name, amount in share.amounts.items()})
            alone |= self.needs_alone(self.state.vnodes[share.vnode], ask)
        return Use(start, end, amounts, {share.vnode for share in shares} | alone, alone)

    def needs_alone(self, vnode, ask):
        mode = vnode.sharing_for(ask.place.sharing)
        return {"shared": set(), "excl": {vnode.name}, "exclhost": set(self.state.hosts[vnode.host])}[mode]

    def draws(self, job):
        """{key: (what the job takes, how much there is)} for the server's pools and its max_run limits."""
        found = {}
        for name, text in self.state.server.group("resources_available").items():
            if amount := job.ask.totals.get(name):
                found["pool", name] = amount, int(text)
        for entity in job.entities:
            if binding := Limit.read(self.state.server.text("max_run")).on(entity):
                found["limit", entity] = 1, binding[0]
        return found

    def schedule(self):
        """The jobs to start, with their placements, and the top jobs' promises."""
        state, starts, promises = self.state, [], {}
        depth = state.server.number("backfill_depth")
        waiting = [job for job in state.jobs.values() if job.wants_to_start]
        for job in sorted(waiting, key=lambda job: (-state.queues[job.queue].priority, job.rank)):
            draws, length = self.draws(job), job.ask.walltime or NO_END
            running = [use for use in self.uses if not use.start]
            limited = any(key[0] == "limit" and peak([running], key) >= most for key, (_, most) in draws.items())
            if limited and job.id not in self.were_top:
                continue
            if placement := self.fit(job, self.now, length):
                starts.append((job.id, placement))
                self.start_order.append(job.id)
                self.occupy(job, job.id, placement, self.now)
            elif self.fit(job, NO_END << 20, 1):
                if depth == 0:
                    return starts, {job.id: None}
                if len(promises) < (depth or 1):
                    promises[job.id] = self.promise(job, length)
        return starts, promises

    def promise(self, job, length):
        for start in sorted({self.now + 1} | {use.end for use in self.uses if use.end > self.now}):
            if placement := self.fit(job, start, length):
                self.uses.append(self.use(start, start + length, job.ask, placement, self.draws(job)))
                return start, placement
        raise AssertionError("it fits the idle cluster")

    def fit(self, job, start, length):
        times = {start} | {use.start for use in self.uses if start < use.start < start + length}
        moments = [[use for use in self.uses if use.start <= time < use.end] for time in times]
        if any(peak(moments, key) + amount > most for key, (amount, most) in self.draws(job).items()):
            return None
        for names in self.sets(job.ask):
            if placement := self.place(job.ask, {name for name in names if self.state.vnodes[name].usable}, moments):
                return placement
        return None

    def sets(self, ask):
        everything, sets = [set(self.state.vnodes)], {}
        if not ask.place.group:
            return everything
        for vnode in (vnode for host in self.hosts.values() for vnode in host):
            value = vnode.available.get(ask.place.group, "")
            if value or not self.state.sched.flag("only_explicit_psets"):
                sets.setdefault(value, []).append(vnode)
        ordered = [{vnode.name for vnode in vnodes} for vnodes in sorted(sets.values(), key=size)]
        spans = not self.state.sched.flag("do_not_span_psets")
        return everything if spans and not any(self.place(ask, names, [[]]) for names in ordered) else ordered

    def place(self, ask, names, moments):
        if ask.place.arrangement != "pack":
            return self.fill(ask, names, moments)
        tries = (self.fill(ask, names & {vnode.name for vnode in host}, moments) for host in self.hosts.values())
        return next(filter(None, tries), None)

    def fill(self, ask, names, moments):
        (chunk,) = ask.chunks
        busy = {name for uses in moments for use in uses for name in use.vnodes}
        taken = {name for uses in moments for use in uses for name in use.alone}
        placement, arrangement = [], ask.place.arrangement if chunk.count > 1 else "free"
        for host in self.hosts.values():
            free = {
                vnode.name: {r: vnode.capacity.get(r, 0) - peak(moments, (vnode.name, r)) for r, _ in chunk.amounts}
                for vnode in host
                if vnode.name in names - taken
                and not self.needs_alone(vnode, ask) & busy
                and all(vnode.available.get(name, "False") == text for name, text in chunk.matches)
            }
            while len(placement) < chunk.count and (shares := take(dict(chunk.amounts), free, arrangement)):
                placement.append(shares)
                if ask.place.arrangement == "scatter":
                    break
        return placement if len(placement) == chunk.count else None


def size(vnodes):
    return [sum(vnode.capacity.get(name, 0) for vnode in vnodes) for name in ("ncpus", "mem")]


def peak(moments, key):
    return max(sum(use.amounts[key] for use in uses) for uses in moments)


def take(wanted, free, arrangement):
    """One chunk from one host: from one vnode if any has it all, and else from several."""
    whole = [name for name, room in free.items() if all(room[r] >= n for r, n in wanted.items())]
    if not whole and (
        arrangement == "vscatter" or any(sum(f[r] for f in free.values()) < n for r, n in wanted.items())
    ):
        return None
    shares = []
    for name in whole[:1] or list(free):
        if amounts := {r: n for r in wanted if (n := min(wanted[r], free[name][r]))}:
            shares.append(Share(name, amounts))
            for resource, amount in amounts.items():
                free[name][resource] -= amount
                wanted[resource] -= amount
    if arrangement == "vscatter":
        del free[whole[0]]
    return shares
