"""Every request, through every interface that has it, as owner, stranger, operator and manager."""

# ruff: noqa: C408

import re
import time
from pathlib import Path

import pytest
from support import until
from support.people import ACCOUNTS

from qyard.client import Client
from qyard.gateway.batch.requests import Kind
from qyard.model import errors
from qyard.server.handlers import HANDLERS

EVERYONE, NOBODY = "owner stranger operator manager", ""
OWNER_AND_STAFF, STAFF = "owner operator manager", "operator manager"
NAMED, NOTE, HELD = {"Job_Name": "new"}, {"comment": "new"}, {"Hold_Types": "u"}
LATER = {"reserve_start": str(int(time.time()) + 90_000), "reserve_duration": "60"}
RENAMED = {"Reserve_Name": "new"}


def sets(attributes):
    return [(name, "=", text) for name, text in attributes.items()]


def manage(command, kind, name, changes=()):
    return [name], {"command": command, "kind": kind}, list(changes)


# For each verb, and after a space the case: who may, and how to ask. {WORDS} are made afresh for each try: see `Props`.
TABLE = {
    "submit": dict(
        who=EVERYONE,
        protocol=([], {}, sets(HELD), b"true"),
        command="qsub -h -- /bin/true",
        ifl=("pbs_submit", HELD, "/dev/null", None),
        batch=(Kind.QUEUE_JOB, "", "", HELD),
        rest=("POST", "jobs", {"script": "true", "attributes": HELD}),
    ),
    "renew_promise": dict(who=NOBODY, protocol=([], {"user": "root", "key": "k", "number": "0"})),
    "as": dict(who=NOBODY, protocol=([], {"user": "root"})),
    "wait": dict(who=EVERYONE, hides=True, protocol=(["{over}"],), client=("wait", "{over}")),
    "watch": dict(who=EVERYONE, hides=True, protocol=(["{over}"],), command="qyard wait {over}"),
    "watch everything": dict(who=EVERYONE, protocol=(), rest=("GET", "events")),
    "attach": dict(who="owner", protocol=(["{running}"],), command="pbs_attach -s -j {running} /bin/true"),
    "attach as its terminal": dict(who=NOBODY, protocol=(["{held}"], {"key": ""})),
    "release_nodes": dict(
        who=OWNER_AND_STAFF,
        protocol=(["{running}"],),
        command="pbs_release_nodes -j {running} -a",
        ifl=("pbs_relnodesjob", "{running}", ""),
        batch=(Kind.RELEASE_NODES, "{running}", ""),
    ),
    "token": dict(who=EVERYONE, protocol=([], {"lifetime": "60"}), command="qyard token"),
    "bearer": dict(who=EVERYONE, protocol=([], {"token": "{token}"}), rest=("GET", "me")),
    "revoke": dict(who="owner manager", protocol=([], {"user": "{bearer}"})),
    "status": dict(
        who=EVERYONE,
        hides=True,
        protocol=(["{held}"], {}),
        command="qstat -f {held}",
        client=("job", "{held}"),
        ifl=("pbs_statjob", "{held}", None),
        batch=(Kind.STATUS_JOB, "{held}", {}),
        rest=("GET", "jobs/{held}"),
    ),
    "status of hooks": dict(
        who=NOBODY,
        protocol=([], {"kind": "hook"}),
        ifl=("pbs_stathook", "", None),
        batch=(Kind.STATUS_HOOK, "", {}),
    ),
    "why": dict(
        who=EVERYONE,
        hides=True,
        protocol=(["{held}"],),
        command="qyard why {held}",
        client=("why", "{held}"),
        rest=("GET", "jobs/{held}/why"),
    ),
    "delete": dict(
        who=OWNER_AND_STAFF,
        protocol=(["{held}"],),
        command="qdel {held}",
        client=("delete", "{held}"),
        ifl=("pbs_deljob", "{held}"),
        batch=(Kind.DELETE_JOB, 1, 2, "{held}", {}),
        rest=("DELETE", "jobs/{held}"),
    ),
    "hold": dict(
        who=OWNER_AND_STAFF,
        protocol=(["{held}"],),
        command="qhold {held}",
        client=("hold", "{held}"),
        ifl=("pbs_holdjob", "{held}", "u"),
        batch=(Kind.HOLD_JOB, 2, 2, "{held}", HELD),
        rest=("POST", "jobs/{held}/hold"),
    ),
    "hold as an operator": dict(who=STAFF, command="qhold -h o {held}", rest=("POST", "jobs/{held}/hold?types=o")),
    "hold as the system": dict(who="manager", command="qhold -h s {held}", ifl=("pbs_holdjob", "{held}", "s")),
    "release": dict(
        who=OWNER_AND_STAFF,
        protocol=(["{held}"],),
        command="qrls {held}",
        client=("release", "{held}"),
        ifl=("pbs_rlsjob", "{held}", "u"),
        batch=(Kind.RELEASE_JOB, 2, 2, "{held}", HELD),
        rest=("POST", "jobs/{held}/release"),
    ),
    "alter": dict(
        who=OWNER_AND_STAFF,
        protocol=(["{held}"], {}, sets(NAMED)),
        command="qalter -N new {held}",
        client=("alter", "{held}", NAMED),
        ifl=("pbs_alterjob", "{held}", NAMED),
        batch=(Kind.MODIFY_JOB, 2, 2, "{held}", NAMED),
        rest=("PATCH", "jobs/{held}", NAMED),
    ),
    "signal": dict(
        who=OWNER_AND_STAFF,
        protocol=(["{running}"], {"signal": "CONT"}),
        command="qsig -s CONT {running}",
        client=("signal", "{running}", "CONT"),
        ifl=("pbs_sigjob", "{running}", "CONT"),
        batch=(Kind.SIGNAL_JOB, "{running}", "CONT"),
        rest=("POST", "jobs/{running}/signal", {"signal": "CONT"}),
    ),
    "signal to suspend": dict(who=STAFF, command="qsig -s suspend {running}"),
    "message": dict(
        who=OWNER_AND_STAFF,
        protocol=(["{running}"], {"text": "hello"}),
        command="qmsg hello {running}",
        ifl=("pbs_msgjob", "{running}", 1, "hello"),
        batch=(Kind.MESSAGE_JOB, "{running}", 1, "hello"),
    ),
    "move": dict(
        who=OWNER_AND_STAFF,
        protocol=(["{held}"], {"queue": "other"}),
        command="qmove other {held}",
        client=("move", "{held}", "other"),
        ifl=("pbs_movejob", "{held}", "other"),
        batch=(Kind.MOVE_JOB, "{held}", "other"),
        rest=("POST", "jobs/{held}/move", {"queue": "other"}),
    ),
    "order": dict(
        who=OWNER_AND_STAFF,
        protocol=(["{held}", "{held}"],),
        command="qorder {held} {held}",
        ifl=("pbs_orderjob", "{held}", "{held}"),
        batch=(Kind.ORDER_JOB, "{held}", "{held}"),
    ),
    "rerun": dict(
        who=STAFF,
        protocol=(["{running}"],),
        command="qrerun {running}",
        client=("rerun", "{running}"),
        ifl=("pbs_rerunjob", "{running}"),
        batch=(Kind.RERUN, "{running}"),
        rest=("POST", "jobs/{running}/rerun"),
    ),
    "run": dict(
        who=STAFF,
        protocol=(["{held}"],),
        command="qrun {held}",
        ifl=("pbs_runjob", "{held}", ""),
        batch=(Kind.RUN_JOB, "{held}", "", 0),
    ),
    "manage": dict(
        who=STAFF,
        protocol=manage("set", "queue", "other", sets({"Priority": "1"})),
        command="qmgr -c 'set queue other Priority = 1'",
        ifl=("pbs_manager", 2, 1, "other", {"Priority": "1"}),
        batch=(Kind.MANAGER, 2, 1, "other", {"Priority": "1"}),
        rest=("PATCH", "queues/other", {"Priority": 1}),
    ),
    "manage to create": dict(
        who="manager",
        protocol=manage("create", "queue", "{name}"),
        command="qmgr -c 'create queue {name}'",
        ifl=("pbs_manager", 0, 1, "{name}", None),
        batch=(Kind.MANAGER, 0, 1, "{name}", {}),
        rest=("POST", "queues", {"id": "{name}"}),
    ),
    "manage hooks": dict(
        who=NOBODY,
        protocol=manage("create", "hook", "mine"),
        ifl=("pbs_manager", 0, 8, "mine", None),
        batch=(Kind.MANAGER, 0, 8, "mine", {}),
    ),
    "fairshare": dict(who="manager", protocol=([], {"command": "decay"}), command="pbsfs -d"),
    "resv_submit": dict(
        who=EVERYONE,
        protocol=([], {}, sets(LATER)),
        command="pbs_rsub -R 209901010000 -D 60",
        ifl=("pbs_submit_resv", LATER),
        batch=(Kind.SUBMIT_RESERVATION, "", "", LATER),
        rest=("POST", "reservations", {"attributes": LATER}),
    ),
    "resv_submit from a job": dict(who=OWNER_AND_STAFF, command="pbs_rsub --job {running}"),
    "resv_submit for maintenance": dict(
        who=STAFF,
        command="pbs_rsub -R 209801010000 -D 60 --hosts {host}",
        rest=("POST", "reservations", {"attributes": LATER, "hosts": ["{host}"]}),
    ),
    "resv_alter": dict(
        who="owner manager",
        protocol=(["{booked}"], {}, sets(RENAMED)),
        command="pbs_ralter -N new {booked}",
        ifl=("pbs_modify_resv", "{booked}", RENAMED),
        batch=(Kind.MODIFY_RESERVATION, 0, "{booked}", RENAMED),
        rest=("PATCH", "reservations/{booked}", RENAMED),
    ),
    "resv_delete": dict(
        who=OWNER_AND_STAFF,
        protocol=(["{booked}"],),
        command="pbs_rdel {booked}",
        client=("delete_reservation", "{booked}"),
        ifl=("pbs_delresv", "{booked}"),
        batch=(Kind.DELETE_RESERVATION, 1, 4, "{booked}", {}),
        rest=("DELETE", "reservations/{booked}"),
    ),
    "reread": dict(who="manager", protocol=()),
    "shutdown": dict(who=STAFF, protocol=(), command="qterm", ifl=("pbs_terminate", 2), batch=(Kind.SHUTDOWN, 2)),
}
INTERFACES = ("protocol", "command", "client", "ifl", "batch", "rest")


class Props:
    """What a request is about. All of it is the owner's."""

    def __init__(self, site):
        self.site = site

    def __getitem__(self, word):
        site, owner = self.site, ACCOUNTS["owner"]
        match word:
            case "held":
                return site.submit(**HELD)
            case "running":
                return site.start_job(**{"Resource_List.walltime": "100"})
            case "over":
                site.ask(owner, "wait", [job := site.submit(script="true")])
                return job
            case "token" | "bearer":
                (token,) = site.ask(owner, "token", [], {"lifetime": "60"})
                return token if word == "token" else owner
            case "booked":
                return site.reserve()
        return {"name": f"q{time.monotonic_ns() % 10**12}", "host": site.name}[word]

    def fill(self, value):
        if isinstance(value, dict):
            return {name: self.fill(one) for name, one in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self.fill, value))
        return value.format_map(self) if isinstance(value, str) else value


def verdicts(site, case, roles):
    verb, row, found = case.split()[0], TABLE[case], {}
    for interface in filter(row.__contains__, INTERFACES):
        for role in roles:
            how = Props(site).fill((verb, *row[interface]) if interface == "protocol" else row[interface])
            code, said = getattr(site, interface)(ACCOUNTS[role], how)
            found[interface, role] = "may" if not code else "may not" if code == errors.PERM else said
            if verb == "shutdown" and not code:
                until(lambda: site.pid("server") is None)
                site.revive("server")
    with Client() as root:
        root.delete(*root.jobs(), force=True)
        root.delete_reservation(*root.reservations())
    return found


def test_the_table_has_every_verb():
    page = (Path(__file__).parents[2] / "docs/protocol.md").read_text()
    rows = page.partition("| Verb |")[2].partition("\n\n")[0].splitlines()[2:]
    documented = {verb for row in rows for verb in re.findall(r"`(\w+)`", re.split(r" with |, for | \| ", row)[0])}
    assert documented == {*HANDLERS, "as"} == {case.split()[0] for case in TABLE}


@pytest.mark.parametrize("case", TABLE)
def test_who_may(site, case):
    found = verdicts(site, case, ACCOUNTS)
    assert found == {(way, role): "may" if role in TABLE[case]["who"].split() else "may not" for way, role in found}


@pytest.mark.parametrize("case", [case for case, row in TABLE.items() if row.get("hides")])
def test_without_query_other_jobs_a_stranger_may_not_look(site, case):
    site.qmgr("set server query_other_jobs = false")
    try:
        found = verdicts(site, case, ACCOUNTS)
    finally:
        site.qmgr("unset server query_other_jobs")
    assert found == {(way, role): "may not" if role == "stranger" else "may" for way, role in found}
