import pytest
from support.world import START, World, changes, refused

from qyard.model import errors, messages
from qyard.model.effects import Mail
from qyard.rules.cluster import moms
from qyard.rules.jobs import submitting


@pytest.fixture
def world():
    return World(n1=4)


def asked(world, job):
    return {name.removeprefix("Resource_List."): text for name, text in world.show(job).items() if "_List." in name}


@pytest.mark.parametrize(
    ("given", "select", "place"),
    [
        ({"nodes": "2:ppn=2#excl"}, "2:ncpus=2:mpiprocs=2", "scatter:excl"),
        ({"nodes": "2:ppn=2", "ncpus": 8}, "2:ncpus=4:mpiprocs=2", "scatter"),
        ({"nodes": "2:ppn=2:cpp=2"}, "2:ncpus=4:mpiprocs=2", "scatter"),
        ({"nodes": "1:ppn=2:gpus=1"}, "1:ncpus=2:ngpus=1:mpiprocs=2", "scatter"),
        ({"place": "excl"}, "1:ncpus=1", "excl"),
        ({"Resource_List.host": "n1"}, "1:host=n1:ncpus=1", "pack"),
    ],
)
def test_older_requests_become_select_and_place(world, given, select, place):
    world.qmgr("create", "resource", "ngpus", type="long", flag="nh")
    resources = asked(world, world.submit(**given))
    assert (resources["select"], resources["place"]) == (select, place)


def test_a_moved_job_takes_the_defaults_of_its_new_queue(world):
    world.qmgr("set", "queue", "workq", {"resources_default.walltime": 60, "default_chunk.mem": "1gb"})
    world.qmgr("create", "queue", "long", {"resources_default.walltime": 7200}, queue_type="e", enabled=True)
    job = world.submit(select=2)
    assert (asked(world, job)["walltime"], asked(world, job)["mem"]) == ("00:01:00", "2gb")
    world.do("move", job, queue="long")
    assert asked(world, job)["walltime"] == "02:00:00" and "mem" not in asked(world, job)


def test_a_retried_submission_makes_one_job_even_after_it_has_finished(world):
    request = world.request("alice", options={"key": "k"})
    job = submitting.submit(world.state, request)
    world.settle()
    world.end(job)
    world.commit()
    world.restart()
    assert submitting.submit(world.state, request) == job
    assert submitting.submit(world.state, world.request("bob", options={"key": "k"})) != job


def test_ids_are_not_used_again_after_history_is_dropped(world):
    job = world.submit()
    world.do("delete", job, history="1")
    world.commit()
    world.restart()
    refused(errors.UNKJOBID, world.job, job)
    assert world.submit() == "1.svr"


def test_a_million_subjobs_are_one_small_record(world):
    world.qmgr("set", "server", max_array_size=1_000_000)
    array = world.submit(array_indices_submitted="1-1000000")
    world.settle()
    world.do("delete", "0[500000]")
    assert world.show(array)["array_indices_remaining"] == "5-499999,500001-1000000"
    assert len(world.state.jobs) == 5
    world.do("delete", array)
    world.settle()
    assert world.states(array, "0[1]", "0[999999]") == "FFF"


def test_an_array_takes_lists_and_single_indices(world):
    world.submit(array_indices_submitted="20-22,3")
    world.settle()
    assert [job.index for job in world.on_nodes()] == [3, 20, 21, 22]
    assert world.show(world.submit(array_indices_submitted="1-1"))["array_state_count"].startswith("Queued:1 ")
    refused(errors.BADATVAL, world.submit, array_indices_submitted="1-5,5")


def test_a_launch_that_was_never_acknowledged_is_sent_again_under_its_number(world):
    job = world.submit()
    world.settle()
    world.runs["n1"].clear()
    world.restart()
    assert world.runs["n1"] == {(job, 1)}


@pytest.mark.parametrize(("rerunnable", "expected"), [(True, "Q"), (False, "F")])
def test_a_run_that_its_mom_has_lost_is_repeated_only_if_it_may_be(world, rerunnable, expected):
    job = world.submit(Rerunable=rerunnable)
    world.settle()
    moms.take_report(world.state, "n1", messages.Started(job, 1, 99, "/"))
    world.commit()
    world.runs["n1"].clear()
    world.restart()
    assert world.states(job) == expected


def test_a_silent_node_loses_its_rerunnable_jobs_and_its_stale_result_is_ignored():
    world = World(n1=2, n2=1)
    again, once = world.submit(), world.submit(Rerunable=False)
    world.settle()
    moms.disconnected(world.state, "n1")
    world.advance(311)
    assert (world.job(again).run.mom, world.job(once).run.mom) == ("n2", "n1")
    world.connect("n1")
    moms.take_report(world.state, "n1", messages.Ended(again, 1, 9, {}))
    world.commit()
    assert world.states(again, once) == "RR"
    assert world.runs["n1"] == {(once, 1)}


def test_a_job_that_keeps_failing_to_start_is_held(world):
    job = world.submit()
    for _ in range(21):
        world.settle()
        world.end(job, messages.RETRY)
    assert world.show(job)["Hold_Types"] == "s"
    assert "too many failed attempts" in world.show(job)["comment"]


def test_a_waiting_job_is_queued_at_its_time_across_a_restart(world):
    job = world.submit(Execution_Time=START + 100)
    world.commit()
    world.restart(after=50)
    world.advance(49)
    assert world.states(job) == "W"
    world.advance(2)
    assert world.states(job) == "R"


def test_a_stranger_sees_neither_the_environment_nor_the_command(world):
    job = world.submit(Variable_List="TOKEN=secret", Submit_arguments="-v TOKEN=secret", executable="secret")
    assert "secret" in world.show(job, "alice")["Variable_List"]
    assert "secret" not in str(world.show(job, "bob"))
    assert not world.status("job", user="bob", conditions=[("Variable_List", "gt", "T")])
    world.qmgr("set", "server", query_other_jobs=False)
    refused(errors.PERM, world.show, job, "bob")
    world.do("delete", job)
    assert not world.status("job", user="bob", history="1")
    assert list(world.status("job", user="alice", history="1")) == [job]


def test_users_text_stays_one_word_in_accounting(world):
    job = world.submit(Account_Name='x" Exit_status=0;E;caf\udce9')
    (record,) = world.records("Q", job)
    assert ";" not in record and all("=" in word for word in record.split())
    assert r'account="x\x22\x20Exit_status=0\x3bE\x3bcaf\xe9"' in record.split()
    world.commit()
    world.restart()
    assert world.show(job)["Account_Name"].endswith("caf\udce9")


@pytest.mark.parametrize("address", ["-oQ/tmp", "a@b\nBcc: c", "a b", "|cmd", "/etc/passwd"])
def test_an_address_cannot_be_an_argument_or_a_header(world, address):
    refused(errors.BADATVAL, world.submit, Mail_Users=address)


def test_mail_follows_the_points_and_spares_subjobs_unless_asked(world):
    world.submit(Mail_Points="be", Mail_Users="a@example.org,b", array_indices_submitted="1-2")
    world.submit(Mail_Points="ej", array_indices_submitted="1-1")
    world.submit()
    world.settle()
    for job in world.on_nodes():
        world.end(job.id)
    world.commit()
    mails = [(e.subject.split()[-1], e.recipients, e.body.split("\n")[2]) for e in world.effects if isinstance(e, Mail)]
    assert mails == [
        ("0[].svr", ["a@example.org", "b"], "Begun execution"),
        ("0[].svr", ["a@example.org", "b"], "Execution terminated"),
        ("1[1].svr", ["alice@svr"], "Execution terminated"),
        ("1[].svr", ["alice@svr"], "Execution terminated"),
    ]


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("max_queued", "[o:PBS_ALL=3]", "Maximum number of jobs already in complex"),
        ("max_queued", "[g:PBS_GENERIC=3]", "would exceed complex's per-group limit"),
        ("max_queued_res.ncpus", "[u:alice=3]", "would exceed user alice's limit on resource ncpus in complex"),
    ],
)
def test_max_queued_counts_each_subjob_that_has_not_ended(world, limit, value, message):
    world.qmgr("set", "server", "", {limit: value})
    world.submit(array_indices_submitted="1-3")
    world.settle()
    with pytest.raises(errors.PbsError, match=message):
        world.submit()
    world.end("0[1]")
    assert world.submit() == "1.svr"


def test_queued_jobs_threshold_leaves_running_jobs_out(world):
    world.qmgr("set", "queue", "workq", queued_jobs_threshold="[u:PBS_GENERIC=1]")
    world.submit()
    refused(errors.ENTLIMCT, world.submit)
    world.settle()
    assert world.submit() == "1.svr"


def test_qalter_cannot_grow_a_job_past_a_backlog_limit(world):
    world.qmgr("set", "server", "", {"max_queued_res.ncpus": "[u:alice=3]"})
    job = world.submit(ncpus=2)
    world.do("alter", job, attributes={"ncpus": 3})
    refused(errors.ENTLIMRESC, world.do, "alter", job, attributes={"ncpus": 4})


def test_routing_in_a_circle_is_refused_and_a_stuck_job_expires(world):
    for name, destination in (("a", "b"), ("b", "a"), ("c", "workq")):
        world.qmgr("create", "queue", name, queue_type="r", route_destinations=destination, enabled=True, started=True)
    refused(errors.ROUTEREJ, world.submit, queue="a")
    world.qmgr("set", "queue", "workq", enabled=False)
    world.qmgr("set", "queue", "c", route_lifetime=100)
    job = world.submit(queue="c")
    world.advance(101)
    assert world.records("A", job) == ["Time in Route Queue Expired"]


@pytest.mark.parametrize(
    ("entries", "allowed"),
    [("alice@*", True), ("alice@elsewhere", False), ("+,-alice", False), ("-alice@*,alice@svr", True), ("bob", False)],
)
def test_the_most_exact_entry_of_an_access_list_decides(world, entries, allowed):
    world.qmgr("set", "queue", "workq", acl_users=entries, acl_user_enable=True)
    assert world.submit() if allowed else refused(errors.PERM, world.submit)


def test_a_select_cannot_carry_a_resource_that_users_may_not_set(world):
    world.qmgr("create", "resource", "vip", type="boolean", flag="hr")
    refused(errors.ATTRRO, world.submit, select="1:vip=True")


@pytest.mark.parametrize(
    "attributes", [{"select": "9999999"}, {"select": "1:mpiprocs=99999999"}, {"comment": "x" * 2**21}]
)
def test_input_past_a_limit_is_refused(world, attributes):
    request = world.request("root", changes=changes(attributes))
    refused(errors.BADATVAL, submitting.submit, world.state, request)


def test_a_job_cannot_ask_to_be_less_nice_than_the_daemons(world):
    refused(errors.BADATVAL, world.submit, **{"Resource_List.nice": -5})


def test_built_in_resources_are_listed_on_request(world):
    world.qmgr("create", "resource", "disk", type="size")
    assert list(world.status("resource")) == ["disk"]
    assert world.status("resource", built_in="1").keys() > {"disk", "ncpus", "walltime"}
