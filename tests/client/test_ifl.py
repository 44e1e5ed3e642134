import time

import pytest

import pbs_ifl as ifl


def chain(attributes, op=ifl.SET):
    first = None
    for key, value in reversed(attributes.items()):
        link = ifl.attropl()
        link.name, _, resource = key.partition(".")
        link.resource, link.value, link.op, link.next = resource or None, str(value), op, first
        first = link
    return first


def walk(link):
    while link:
        yield link
        link = link.next


def values(status):
    return {(link.name, link.resource): link.value for link in walk(status.attribs)}


@pytest.fixture
def server(cluster, monkeypatch):
    monkeypatch.setenv("PBS_CONF_FILE", cluster.env["PBS_CONF_FILE"])
    monkeypatch.chdir(cluster.work)
    (cluster.work / "job.sh").write_text("true\n")
    number = ifl.pbs_connect(ifl.pbs_default())
    yield number
    assert ifl.pbs_disconnect(number) == 0


def submit(server, **attributes):
    return ifl.pbs_submit(server, chain({ifl.ATTR_h: "u", **attributes}), "job.sh", None, None)


def test_a_job_from_submission_to_history(server, cluster):
    job = submit(server, **{"Resource_List.walltime": 60, "Variable_List": f"PBS_O_WORKDIR={cluster.work}"})
    assert ifl.pbs_alterjob(server, job, chain({ifl.ATTR_N: "renamed"}), None) == 0
    status = ifl.pbs_statjob(server, job, chain({"Job_Name": "", "Resource_List.walltime": ""}), None)
    assert (status.name, status.next) == (job, None)
    assert values(status) == {("Job_Name", None): "renamed", ("Resource_List", "walltime"): "00:01:00"}
    assert ifl.pbs_locjob(server, job, None) == cluster.name
    assert ifl.pbs_rlsjob(server, job, "u", None) == 0
    cluster.finished(job)
    assert (ifl.pbs_statjob(server, job, None, None), ifl.get_pbs_errno()) == (None, ifl.PBSE_HISTJOBID)
    assert values(ifl.pbs_statjob(server, job, None, "x"))["Exit_status", None] == "0"


def test_a_selection_that_is_refused_leaves_the_connection_usable(server, cluster):
    job = submit(server)
    assert ifl.pbs_selectjob(server, chain({"destination": "nowhere"}, ifl.EQ), None) is None
    assert ifl.get_pbs_errno() == ifl.PBSE_UNKQUE
    assert ifl.pbs_selectjob(server, chain({"destination": f"workq@{cluster.name}"}, ifl.EQ), None) == [job]


def test_selection_and_deletion(server):
    jobs = [submit(server, Priority=priority) for priority in (1, 5, 9)]
    assert ifl.pbs_selectjob(server, chain({"Priority": 5}, ifl.GE), None) == jobs[1:]
    assert [job.name for job in walk(ifl.pbs_selstat(server, chain({"Priority": 5}, ifl.LT), None, None))] == jobs[:1]
    failure = ifl.pbs_deljoblist(server, ["99", *jobs], 4, None)
    assert (failure.code, failure.next) == (ifl.PBSE_UNKJOBID, None)
    assert (ifl.pbs_statjob(server, None, None, None), ifl.get_pbs_errno()) == (None, 0)


def test_errors_are_return_values(server):
    assert ifl.pbs_connect("no-such-server") == -1
    assert ifl.pbs_deljob(server, "99", None) == ifl.PBSE_UNKJOBID
    assert ifl.pbs_geterrmsg(server) == "Unknown Job Id"
    assert ifl.pbs_submit(server, None, "missing.sh", None, None) is None
    assert ifl.get_pbs_errno() == ifl.PBSE_BADSCRIPT
    assert submit(server, Account_Name="a\0b") is None
    assert ifl.pbs_statserver(server, None, None)
    assert ifl.pbs_geterrmsg(server) is None


def test_a_lost_connection_is_not_reopened_under_another_identity(server, cluster):
    cluster.crash("server")
    cluster.revive("server")
    assert [ifl.pbs_statserver(server, None, None) for _ in range(2)] == [None, None]


def test_management(server, cluster):
    assert ifl.pbs_manager(server, ifl.MGR_CMD_CREATE, ifl.MGR_OBJ_QUEUE, "fast", chain({"Priority": 5}), None) == 0
    assert (
        ifl.pbs_manager(server, ifl.MGR_CMD_SET, ifl.MGR_OBJ_QUEUE, "fast", chain({"Priority": 2}, ifl.INCR), None) == 0
    )
    assert values(ifl.pbs_statque(server, "fast", None, None))["Priority", None] == "7"
    assert values(ifl.pbs_statvnode(server, "", None, None))["resources_available", "ncpus"] == "4"


def test_ra10_pbs_modify_resv_makes_the_same_request_as_pbs_ralter(server):
    start = int(time.time()) + 3600
    wait = {ifl.ATTR_inter: 20}
    times = {ifl.ATTR_resv_start: start, ifl.ATTR_resv_end: start + 600}
    standing = {ifl.ATTR_resv_rrule: "FREQ=HOURLY;COUNT=2", ifl.ATTR_resv_timezone: "UTC"}
    reservation, answer = ifl.pbs_submit_resv(server, chain(times | standing | wait), None).split()
    assert answer == "CONFIRMED"
    longer = chain({ifl.ATTR_resv_end: start + 900} | wait)
    assert ifl.pbs_modify_resv(server, reservation, longer, None) == f"{reservation} CONFIRMED"
    assert ifl.pbs_modify_resv(server, reservation, chain({ifl.ATTR_resv_end: start + 3700}), None) is None
    assert ifl.get_pbs_errno() == ifl.PBSE_STDG_RESV_OCCR_CONFLICT
    found = values(ifl.pbs_statresv(server, reservation, None, None))
    assert (found["reserve_duration", None], found["reserve_state", None]) == ("900", str(ifl.RESV_CONFIRMED))
    assert ifl.pbs_delresv(server, reservation, None) == 0


def test_pbs_submit_resv_makes_a_maintenance_reservation(server):
    start, host = int(time.time()) + 7200, ifl.pbs_statvnode(server, "", None, None).name
    times = {ifl.ATTR_resv_start: start, ifl.ATTR_resv_end: start + 600}
    assert ifl.pbs_submit_resv(server, chain(times | {"Resource_List.select": "ncpus=1"}), "m") is None
    assert ifl.get_pbs_errno() == ifl.PBSE_IVALREQ
    hosts = {"Resource_List.select": f"host={host}:ncpus=4", "Resource_List.place": "exclhost"}
    reservation, answer = ifl.pbs_submit_resv(server, chain(times | hosts), "m").split()
    assert (reservation[0], answer) == ("M", "CONFIRMED")
    assert values(ifl.pbs_statresv(server, reservation, None, None))["resv_nodes", None] == f"({host}:ncpus=4)"
    assert ifl.pbs_delresv(server, reservation, None) == 0
