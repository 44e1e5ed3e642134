import ssl
import sys
import time
import urllib.request

import pytest
from openapi_spec_validator import validate
from prometheus_client.parser import text_string_to_metric_families
from support import PRIVILEGED, until

from qyard.daemon.process import holder
from qyard.model import errors


def test_a_job_is_submitted_as_by_qsub_and_has_nothing_of_the_gateways(api, cluster):
    cluster.qmgr('set server default_qsub_arguments = "-A site"')
    script = '#!/bin/sh\r\n#PBS -N weak -o out.txt -V\r\n#PBS -l walltime=60\r\necho "$GREETING/$GATEWAYS_OWN"\r\n'
    body = {"script": script, "workdir": str(cluster.work), "env": {"GREETING": "a,b é"}, "key": "once"}
    status, made = api.call("POST", "jobs", body | {"attributes": {"Job_Name": "strong"}})
    assert status == 201
    assert api.ok("POST", "jobs", body) == made
    cluster.out("qyard", "wait", made["id"])
    assert (cluster.work / "out.txt").read_text() == "a,b é/\n"
    job = api.get(f"jobs/{made['id']}")
    assert (job["Job_Name"], job["Account_Name"], job["job_state"], job["Exit_status"]) == ("strong", "site", "F", 0)
    assert (job["Resource_List"]["ncpus"], job["Variable_List"]["GREETING"]) == (1, "a,b é")
    assert api.refused("POST", "jobs", {"script": "#PBS -v GATEWAYS_OWN\ntrue"}) == (400, errors.BADATVAL)


def test_a_job_is_altered_held_moved_signalled_and_deleted(api, cluster):
    job = api.submit("sleep 100", Hold_Types="u", Account_Name="x")
    api.ok("PATCH", f"jobs/{job}", {"Priority": 5, "Resource_List": {"walltime": "10:00"}, "Account_Name": None})
    shown = api.get(f"jobs/{job}", fields="Priority,Resource_List.walltime,Account_Name")
    assert shown == {"id": job, "Priority": 5, "Resource_List": {"walltime": "00:10:00"}}
    assert "hold" in str(api.get(f"jobs/{job}/why")).lower()
    api.ok(
        "POST", "queues", {"id": "long", "attributes": {"queue_type": "execution", "enabled": True, "started": True}}
    )
    api.ok("POST", f"jobs/{job}/move", {"queue": "long"})
    api.ok("POST", f"jobs/{job}/release")
    assert cluster.running(job)["queue"] == "long"
    api.ok("POST", f"jobs/{job}/signal", {"signal": "suspend"})
    assert cluster.job(job)["job_state"] == "S"
    assert api.call("DELETE", f"jobs/{job}") == (204, None)
    cluster.finished(job)
    assert api.refused("POST", f"jobs/{job}/hold") == (409, errors.HISTJOBID)


def test_lists_are_filtered_and_pages_stay_whole_while_jobs_go(api, cluster, me):
    jobs = [api.submit(Hold_Types="u", Resource_List={"ncpus": 1 + number % 3}) for number in range(9)]

    def ids(**query):
        return [item["id"] for item in api.get("jobs", **query)["items"]]

    assert ids(where=["Resource_List.ncpus>=2", "Resource_List.ncpus!=3"], owner=me, state="H") == jobs[1::3]
    assert ids(state="QR") == ids(owner="someone-else") == []
    first = api.get("jobs", limit=4, fields="job_state", rows=True)
    assert first == {"items": [[job, "H"] for job in jobs[:4]], "next": jobs[3], "missing": []}
    cluster.out("qdel", jobs[0], jobs[3], jobs[5])
    assert ids(limit=4, after=first["next"]) == [jobs[4], *jobs[6:]]
    assert api.get("jobs", limit=4, after=first["next"])["next"] is None
    assert ids(finished=True, after=jobs[2], limit=3) == jobs[3:6]
    assert api.get("jobs", ids=f"{jobs[0]} {jobs[1]}")["missing"] == [jobs[0]]

    array = api.submit("sleep 100", array_indices_submitted="0-9", max_run_subjobs=2)
    subjobs = [array.replace("[]", f"[{index}]") for index in range(10)]
    until(lambda: ids(state="R", subjobs=True) == subjobs[:2])
    assert ids(subjobs=True, after=array) == subjobs[:2]
    assert ids(subjobs=True, after=subjobs[0]) == subjobs[1:2]
    assert ids(ids=array.replace("[]", "[7-9]")) == subjobs[7:]


def test_queues_and_nodes_are_managed(api, cluster):
    for name in ("q10", "q2", "q1"):
        api.ok("POST", "queues", {"id": name, "attributes": {"queue_type": "execution", "comment": "old"}})
    assert api.refused("POST", "queues", {"id": "q1"}) == (409, errors.QUEEXIST)
    api.ok("PATCH", "queues/q2", {"enabled": True, "resources_max": {"ncpus": 2}, "comment": None})
    assert api.get("queues/q2", fields="resources_max,comment") == {"id": "q2", "resources_max": {"ncpus": 2}}
    assert api.get("queues", rows=True, limit=2) == {"items": [["q1"], ["q2"]], "next": "q2", "missing": []}
    assert api.get("queues", rows=True, after="q2", where="enabled!=True")["items"] == [["q10"]]
    api.ok("DELETE", "queues/q1")
    assert api.refused("GET", "queues/q1") == (404, errors.UNKQUE)
    api.ok("PATCH", f"nodes/{cluster.name}", {"state": "offline"})
    (node,) = api.get("nodes", where="state=offline")["items"]
    assert (node["id"], node["resources_available"]["ncpus"]) == (cluster.name, 4)
    api.ok("POST", "nodes", {"id": "spare"})
    assert api.refused("DELETE", "nodes/@default") == (400, errors.IVAL_OBJ_NAME)
    api.ok("DELETE", "nodes/spare")
    assert api.get("nodes", rows=True)["items"] == [[cluster.name]]


def test_ra2_a_reservation_is_altered_and_a_denial_changes_nothing(api):
    def book(start):
        attributes = {"reserve_start": start, "reserve_duration": 600, "Resource_List": {"ncpus": 4}}
        return api.call("POST", "reservations", {"attributes": attributes})

    start = int(time.time()) + 3600
    (status, first), _ = book(start), book(start + 1200)
    assert (status, first["answer"], book(start)[0]) == (201, "CONFIRMED", 409)
    path = f"reservations/{first['id']}"
    assert api.ok("PATCH", path, {"reserve_end": start + 900})["answer"] == "CONFIRMED"
    assert api.refused("PATCH", path, {"reserve_end": start + 1500}) == (409, errors.RESCUNAV)
    assert api.get(path)["reserve_end"] == start + 900
    assert api.call("PATCH", path, {"reserve_end": start + 300}, wait=0)[0] == 202
    api.ok("DELETE", path)
    until(lambda: len(api.get("reservations")["items"]) == 1)


def test_bad_input_is_refused_with_a_cause(api, cluster):
    status, error = api.call("POST", "jobs", {"script": "true", "attributes": {"Job_Name": "<img src=x>"}})
    assert (status, error["code"], error["attribute"]) == (400, errors.BADATVAL, "Job_Name")
    assert "letters, digits" in error["hint"]
    for body in (
        b"",
        b"{",
        b'{"script": "\xff"}',
        b'{"script": "\\ud800"}',
        b'{"attributes": {"a": ' + b"[" * 100_000,
        {},
        {"script": 5},
        {"script": "true", "scrip": "true"},
        {"script": "true", "command": ["true"]},
        {"script": "true", "workdir": "relative"},
        {"script": "true", "env": {"A": "\0"}},
        {"script": "true", "env": {"A=B": "1"}},
        {"script": "true", "attributes": {"block": True}},
        {"script": "true", "attributes": {"Resource_List": {"colour": 1}}},
        {"script": "#PBS -Y\ntrue"},
        {"script": "#PBS -I\ntrue"},
    ):
        assert api.refused("POST", "jobs", body)[0] == 400, body
    for query in ({"limit": 0}, {"limit": 10**6}, {"stat": "Q"}, {"where": "ncpus"}, {"after": "x"}, {"fields": "x"}):
        assert api.refused("GET", "jobs", **query)[0] == 400, query
    assert api.call("POST", "jobs", b"", {"Content-Length": str(1 << 30)})[0] == 413
    assert api.refused("GET", "jobs/workq") == api.refused("DELETE", "jobs/99") == (404, errors.UNKJOBID)
    assert api.refused("GET", "nothing") == (404, errors.UNKREQ)
    assert api.refused("PUT", "jobs") == (405, errors.UNKREQ)
    assert api.refused("GET", "events", kinds="jobs") == (400, errors.BADATVAL)
    assert cluster.out("qselect", "-x") == ""


def test_bytes_that_are_not_utf8_leave_the_json_valid(api, cluster):
    job = cluster.qsub("-h", "-v", "A=caf\udce9")
    assert api.get(f"jobs/{job}")["Variable_List"]["A"] == "caf\ufffd"


def test_tokens_expire_are_revoked_and_cannot_be_edited(api, cluster, me):
    good = api.token
    assert api.get("me")["user"] == me
    kind, user, host, expires, signature = good.split(".")
    later, other = f"{kind}.{user}.{host}.{int(expires) + 1}.{signature}", good.replace(host, b"far".hex())
    for api.token in ("", "é", good[:-1], later, other):
        assert api.refused("GET", "jobs") == api.refused("GET", "/metrics") == (401, errors.BADCRED)
    api.token = cluster.out("qyard", "token", "--lifetime", "3")
    assert [(kind, "expired" in data["hint"]) for kind, data in api.events()] == [("error", True)]
    assert api.refused("GET", "me") == (401, errors.BADCRED)
    api.token = good
    events = api.events()
    cluster.out("qyard", "token", "--revoke")
    cluster.qsub("-h")
    assert [kind for kind, _ in events] == ["error"]
    cluster.crash("server")
    cluster.revive("server")
    assert api.refused("GET", "me") == (401, errors.BADCRED)
    assert "hint: a token lasts" in cluster.run("qyard", "token", "--lifetime", "400d").stderr
    assert good not in cluster.read("web_logs") + cluster.read("server_logs")


def test_callers_have_their_own_rights_and_no_more(api, cluster):
    nobody, far_root = api.as_user("nobody"), api.as_user("root", "elsewhere")
    roots = cluster.qsub("-h", "-v", "SECRET=1")
    assert "Variable_List" not in nobody.get(f"jobs/{roots}")
    assert nobody.refused("DELETE", f"jobs/{roots}") == (403, errors.PERM)
    for caller in (nobody, far_root):
        assert caller.refused("PATCH", "queues/workq", {"enabled": False}) == (403, errors.PERM)
    cluster.qmgr("set server query_other_jobs = False")
    events = nobody.events(kinds="job")
    cluster.qsub("-h")
    own = nobody.submit(Hold_Types="u")
    assert next(events) == ("job", {"id": own, "state": "H"})
    assert [(job["id"], job["euser"]) for job in nobody.get("jobs")["items"]] == [(own, "nobody")]
    cluster.crash("server")
    cluster.revive("server")
    assert nobody.refused("GET", f"jobs/{roots}") == nobody.refused("GET", f"jobs/{roots}/why") == (403, errors.PERM)
    cluster.qmgr("set server managers += nobody@*")
    nobody.ok("DELETE", f"jobs/{roots}")


def test_events_tell_of_every_kind_of_change(api, cluster):
    events = api.events()
    job = api.submit("exit 3")
    assert ("node", {"id": cluster.name, "state": "changed"}) in events
    assert ("job", {"id": job, "state": "F", "exit_status": 3}) in events
    booked = cluster.out("pbs_rsub", "-R", time.strftime("%Y%m%d%H%M", time.localtime(time.time() + 7200)), "-D", "60")
    assert ("reservation", {"id": booked.split()[0], "state": "changed"}) in events
    cluster.qmgr("create queue q", "delete queue q")
    assert ("queue", {"id": "q", "state": "gone"}) in events
    cluster.qmgr("create resource colour")
    assert ("server", {"id": cluster.name, "state": "changed"}) in events
    cluster.crash("server")
    assert [kind for kind, _ in events][-1] == "error"
    assert api.refused("GET", "jobs") == (503, errors.SYSTEM)
    cluster.revive("server")
    assert api.get("jobs", finished=True, rows=True)["items"] == [[job]]


def test_events_tell_of_a_node_that_goes_down(api, cluster):
    events = api.events(kinds="node")
    cluster.crash("mom")
    assert next(events) == ("node", {"id": cluster.name, "state": "changed"})


def test_metrics_are_what_prometheus_reads(api, cluster):
    def scrape():
        families = text_string_to_metric_families(api.open("GET", "/metrics").read().decode())
        return {(sample.name, *sample.labels.values()): sample.value for one in families for sample in one.samples}

    cluster.qsub("-h")
    cluster.running(cluster.qsub("-l", "ncpus=3,mem=1gb", script="sleep 100"))
    assert scrape().items() >= {
        ("qyard_jobs", "workq", "held"): 1,
        ("qyard_jobs", "workq", "running"): 1,
        ("qyard_vnodes", "free"): 1,
        ("qyard_assigned_cpus",): 3,
        ("qyard_available_cpus",): 4,
        ("qyard_assigned_memory_bytes",): 1 << 30,
    }.items()  # fmt: skip
    cluster.crash("server")
    assert api.refused("GET", "/metrics") == (503, errors.SYSTEM)
    cluster.revive("server")


def test_the_description_is_valid_openapi(api):
    api.token = ""
    validate(description := api.get("openapi.json"))
    for noun in ("jobs", "queues", "nodes", "reservations"):
        assert description["paths"][f"/api/v1/{noun}"].keys() == {"get", "post"}
        assert description["paths"][f"/api/v1/{noun}/{{id}}"].keys() == {"get", "patch", "delete"}


def test_there_is_one_gateway_and_it_goes_down_with_the_cluster(api, cluster):
    assert "already running" in cluster.run("qyard", "web", "--detach", "--listen", ":0").stderr
    api.events()
    cluster.down()
    assert holder(str(cluster.home / "server_priv/web.lock")) is None


def test_https(cluster):
    files = "-keyout", "key.pem", "-out", "cert.pem", "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"
    cluster.out("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", *files)
    words = "qyard", "web", "--detach", "--listen", "127.0.0.1:0", "--cert", "cert.pem"
    assert "cannot use the certificate" in cluster.run(*words).stderr
    url = cluster.run(*words, "--key", "key.pem").stderr.splitlines()[0].split()[-1]
    tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=cluster.work / "cert.pem"))
    assert b"<title>qyard" in urllib.request.build_opener(urllib.request.ProxyHandler({}), tls).open(url).read()


@pytest.mark.parametrize("address", ["0.0.0.0:0", "[::]:0", "0:0"])
def test_plain_http_is_refused_beyond_loopback(cluster, address):
    done = cluster.run("qyard", "web", "--detach", "--listen", address)
    assert done.returncode == 2 and "plain HTTP" in done.stderr and "--behind-proxy" in done.stderr


@pytest.mark.skipif(not PRIVILEGED, reason="a network namespace needs root")
@pytest.mark.parametrize(("options", "scheme"), [(["--behind-proxy"], "http"), (["--cert", "both.pem"], "https")])
def test_with_tls_or_a_proxy_it_serves_a_network(cluster, options, scheme):
    files = "-keyout", "both.pem", "-out", "both.pem", "-subj", "/CN=test"
    cluster.out("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", *files)
    done = cluster.run("unshare", "--net", "qyard", "web", "--detach", "--listen", "0.0.0.0:0", *options)
    assert f"{scheme}://0.0.0.0:" in done.stderr


def test_the_base_install_needs_nothing_of_the_extra_and_says_how_to_get_it(new_cluster):
    without = "import sys; sys.modules.update(aiohttp=None, prometheus_client=None); import qyard.server.__main__; "
    program = without + "from qyard.commands.qyard import main; main(['--help']); sys.exit(main(['web']))"
    done = new_cluster.run(sys.executable, "-c", program)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (
        1,
        "hint: in qyard's checkout, run: pip install '.[web]'",
    )
