"""Users who go on submitting, whatever happens."""

import threading
from dataclasses import dataclass

_PAUSE_SECONDS = 0.8
# Each run leaves a line, the names of its cgroups on each host, and a process that the MoM must find.
_SCRIPT = """echo "$PBS_JOBID" >>{work}/runs
sleep 9999 &
{spread}sh -c 'grep -o "qyard-[^/]*$" /proc/self/cgroup >>{work}/cgroups; exec sleep {seconds}'
echo done
"""


@dataclass
class Submission:
    name: str
    rerunnable: bool
    subjobs: int
    # Empty if qsub never printed one.
    id: str = ""


class Load:
    def __init__(self, site, rng):
        self.submissions = []
        self._site = site
        self._stopping = threading.Event()
        for name in ("runs", "cgroups"):
            (site.work / name).touch()
            (site.work / name).chmod(0o666)
        self._users = [
            threading.Thread(target=self._submit_from, args=(host, user, type(rng)(rng.random())))
            for host, user in (("login", "alice"), ("login", "bob"), ("spare", "alice"), ("n1", "bob"))
        ]

    def __enter__(self):
        for user in self._users:
            user.start()
        return self

    def __exit__(self, *error):
        self._stopping.set()
        for user in self._users:
            user.join()

    def _submit_from(self, host, user, rng):
        count, last = 0, ""
        while not self._stopping.wait(rng.uniform(0, 4 * _PAUSE_SECONDS)):
            count += 1
            subjobs = 3 * (rng.random() < 0.1)
            job = Submission(f"{user}-{host}-{count}", bool(subjobs) or rng.random() < 0.5, subjobs)
            options = ["-N", job.name, "-j", "oe", "-r", "y" if job.rerunnable else "n"]
            options += ["-J", f"1-{subjobs}"] * bool(subjobs)
            options += ["-W", f"depend=afterany:{last}"] * (rng.random() < 0.1 and bool(last))
            spread = not subjobs and rng.random() < 0.15
            options += ["-l", "select=2:ncpus=1", "-l", "place=scatter"] * spread
            seconds = rng.choice((0, 0, 0, 0.3, 1, 2, 4, 12))
            script = _SCRIPT.format(work=self._site.work, spread="pbsdsh -- " * spread, seconds=seconds)
            self.submissions.append(job)
            job.id = self._site[host].run("qsub", *options, stdin=script, user=user).stdout.strip()
            last = job.id or last
