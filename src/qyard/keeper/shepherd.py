"""A shepherd's loop: one run after another, until the keeper retires it or is gone."""

import json
import os

from qyard.keeper.control import room
from qyard.keeper.control.cgroups import Cgroup
from qyard.keeper.control.flock import Flock
from qyard.keeper.control.layouts import Layout
from qyard.keeper.plan import Outcome, cause, outcome_of
from qyard.keeper.runs.interactive import InteractiveLife
from qyard.keeper.runs.life import Life
from qyard.keeper.runs.remains import Remains, write_will
from qyard.keeper.runs.sister import SisterLife
from qyard.keeper.runs.site_scripts import objection
from qyard.keeper.storage.slates import Slates
from qyard.keeper.wire import Channel

# Memory that a huge script took is not given back, and would count as that of later jobs.
_HUGE_BYTES = 1 << 20
_LIVES = {"": Life, "interactive": InteractiveLife, "sister": SisterLife}


def serve(keeper: Channel, name: str, layout: Layout) -> None:
    os.setsid()
    folder = os.getcwd()
    flock = Flock(keeper)
    slates = Slates(folder, name)
    cgroup: Cgroup | None = None
    outcome: Outcome | None = None
    try:
        while text := flock.next_line(slates.scratch.discard):
            verb, run, body = text.split(b" ", 2)
            if verb == b"retire":
                return
            if verb == b"examine":
                own, users, prologue = json.loads(body)
                flock.run = run
                flock.report(b"fitness", room.examine(own, users, layout, name) or objection(prologue))
                continue
            if verb == b"launch":
                plan, payload = map(json.loads, body.decode().split("\t"))
                try:
                    cgroup = cgroup or (Cgroup(layout, name) if layout.version else None)
                except OSError as error:
                    flock.run, outcome = run, outcome_of("retry", f"cannot make a cgroup: {cause(error)}")
                else:
                    outcome = _LIVES[plan.get("role", "")](run, plan, flock, cgroup, slates).live(payload)
            elif verb == b"mourn":
                remains = Remains(body, flock)
                outcome = Life(run, remains.plan, flock, None, slates).mourn(remains, folder)
            else:
                continue
            spent = len(text) > _HUGE_BYTES or outcome["fate"] == "retry"
            if spent:  # before the node is examined, which a script that did not fit must not fail
                slates.discard()
            flock.report(b"ended", outcome, flush=False)
            flock.report(b"spent" if spent else b"idle")
        write_will(folder, name, flock.run, outcome)  # The keeper may have died before it read the outcome.
    finally:
        slates.discard()
        if cgroup:
            cgroup.remove()
