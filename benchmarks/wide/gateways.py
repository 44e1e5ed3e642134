"""One round of each batch-protocol request and each REST call, in the form that calls.py times."""

import http.client
import json
import sys
from pathlib import Path

from rig import sh

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))
from support.batch_client import Client

from qyard.gateway.batch.requests import Kind

DELETE, SET = 1, 2
STDERR = 2
QUEUE, JOB, RESERVATION = 1, 2, 4


def connect_batch():
    sh("qyard gateway --detach --listen 127.0.0.1:15001 2>/dev/null")
    client = Client(15001)
    client.ask(Kind.CONNECT)
    with Client.from_reserved_port(15001) as voucher:
        voucher.vouch_for(client)
    return client


def batch(rig, client):
    def ask(kind, *body):
        code, answer = client.ask(kind, *body)
        assert not code, (kind, answer)
        return answer

    def step(kind, *body):
        return f"batch {kind.name.lower()}", lambda: ask(kind, *body)

    def submit():
        job = ask(Kind.QUEUE_JOB, "", "idle", {"Hold_Types": "u"})
        ask(Kind.JOB_SCRIPT, 0, 0, 5, "", b"true\n")
        return ask(Kind.COMMIT, job)

    job = yield "batch submission", submit
    yield step(Kind.STATUS_JOB, job, {})
    yield step(Kind.MODIFY_JOB, SET, JOB, job, {"Job_Name": "renamed"})
    yield step(Kind.RELEASE_JOB, SET, JOB, job, {"Hold_Types": "u"})
    yield step(Kind.HOLD_JOB, SET, JOB, job, {"Hold_Types": "u"})
    yield step(Kind.LOCATE_JOB, job)
    yield step(Kind.SELECT_JOBS, {"Job_Name": "renamed"}, {})
    yield step(Kind.SELECT_STATUS, {"Job_Name": "renamed"}, {})
    other = rig.small_job()
    yield step(Kind.ORDER_JOB, job, other)
    yield step(Kind.MOVE_JOB, job, "workq")
    yield step(Kind.RUN_JOB, other, "(svr:ncpus=0)", 0)
    rig.started(other)
    yield step(Kind.SIGNAL_JOB, other, "CONT")
    yield step(Kind.MESSAGE_JOB, other, STDERR, "hello")
    yield step(Kind.RERUN, other)
    yield step(Kind.DELETE_JOB_LIST, [other])
    yield step(Kind.DELETE_JOB, DELETE, JOB, job, {})
    for kind in (Kind.STATUS_SCHEDULER, Kind.STATUS_RESOURCE, Kind.STATUS_HOOK):
        yield step(kind, "", {})
    yield step(Kind.STATUS_SERVER, "", {})
    yield step(Kind.STATUS_QUEUE, "", {})
    yield step(Kind.STATUS_NODE, "n0", {})
    yield step(Kind.MANAGER, SET, QUEUE, "idle", {"Priority": 1})
    when = {"reserve_start": 4_000_000_000, "reserve_duration": 600, "interactive": 60}
    reservation = (yield step(Kind.SUBMIT_RESERVATION, "", "", when)).split()[0]
    yield step(Kind.MODIFY_RESERVATION, RESERVATION, reservation, {"reserve_duration": 1200, "interactive": 60})
    yield step(Kind.STATUS_RESERVATION, reservation, {})
    yield step(Kind.DELETE_RESERVATION, DELETE, JOB, reservation, {})


def start_web():
    """Returns a token."""
    return sh("qyard web --detach >/dev/null 2>&1; qyard token").strip()


def rest(rig, token):
    connection = http.client.HTTPConnection("127.0.0.1", 8015)

    def call(method, path, name="", body=None):
        def action():
            url = path if path.startswith("/") else f"/api/v1/{path}"
            connection.request(method, url, body and json.dumps(body), {"Authorization": f"Bearer {token}"})
            response = connection.getresponse()
            content = response.read()
            assert response.status < 300, (path, content)
            return content

        return f"{method} {name or path}", action

    submission = {"script": "true", "queue": "idle", "attributes": {"Hold_Types": "u"}}
    job = json.loads((yield call("POST", "jobs", body=submission)))["id"]
    yield call("GET", f"jobs/{job}", "jobs/ID")
    yield call("PATCH", f"jobs/{job}", "jobs/ID", {"Job_Name": "renamed"})
    yield call("POST", f"jobs/{job}/release", "jobs/ID/release")
    yield call("GET", f"jobs/{job}/why", "jobs/ID/why")
    yield call("POST", f"jobs/{job}/hold", "jobs/ID/hold")
    yield call("POST", f"jobs/{job}/move", "jobs/ID/move", {"queue": "workq"})
    yield call("DELETE", f"jobs/{job}", "jobs/ID")
    other = rig.small_job()
    sh(f"qrun -H '(svr:ncpus=0)' {other}")
    rig.started(other)
    yield call("POST", f"jobs/{other}/signal", "jobs/ID/signal", {"signal": "CONT"})
    yield call("POST", f"jobs/{other}/rerun", "jobs/ID/rerun")
    sh(f"qdel {other}")
    for kind, attributes in {"queues": {"queue_type": "Execution"}, "nodes": {}}.items():
        yield call("POST", kind, body={"id": "brief", "attributes": attributes})
        yield call("GET", f"{kind}/brief", f"{kind}/ID")
        yield call("PATCH", f"{kind}/brief", f"{kind}/ID", {"Priority": 1})
        yield call("DELETE", f"{kind}/brief", f"{kind}/ID")
    for path in ("jobs", "nodes", "queues", "resources", "resources/mem", "server", "scheduler", "me", "/metrics"):
        yield call("GET", path)
    when = {"reserve_start": 4_000_000_000, "reserve_duration": 600}
    reservation = json.loads((yield call("POST", "reservations", body={"attributes": when})))["id"]
    yield call("PATCH", f"reservations/{reservation}", "reservations/ID", {"reserve_duration": 1200})
    yield call("GET", "reservations")
    yield call("GET", f"reservations/{reservation}", "reservations/ID")
    yield call("GET", f"reservations/{reservation}/why", "reservations/ID/why")
    yield call("DELETE", f"reservations/{reservation}", "reservations/ID")
