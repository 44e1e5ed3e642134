"""Input past each limit is refused, and input at the limits harms nobody. The server runs under a memory cap."""

import os
import re
import resource
import time
from contextlib import ExitStack, closing
from pathlib import Path

import psutil
import pytest
from server.test_faults import connect
from support import Cluster, until

from qyard import frame
from qyard.client.connection import Connection, raise_refusal
from qyard.daemon.process import allow_many_files
from qyard.gateway.holdings import holding
from qyard.home import Home
from qyard.model import bounds
from qyard.model.errors import PbsError

CAP = 1 << 30
MIB = 1 << 20


def submit(script=b"true", **attributes):
    named = ("select", "nodes", "software", "ncpus")
    changes = [(f"Resource_List.{name}" if name in named else name, "=", text) for name, text in attributes.items()]
    return "submit", [], {}, changes, script


def manage(command, kind, name, data=b""):
    return "manage", [name], {"command": command, "kind": kind, "content": "application/x-python"}, [], data


def standing(count):
    times = {"reserve_start": str(int(time.time()) + 999), "reserve_duration": "30", "reserve_timezone": "UTC"}
    attributes = times | {"reserve_rrule": f"FREQ=MINUTELY;COUNT={count}"}
    return "resv_submit", [], {}, [(name, "=", text) for name, text in attributes.items()]


# For each limit, a request that is one past `n`.
PAST = {
    "SCRIPT_BYTES": lambda n: submit(b"#" * (n + 1)),
    "ENVIRONMENT_BYTES": lambda n: submit(Variable_List="A=" + "x" * n),
    "ATTRIBUTE_BYTES": lambda n: submit(Account_Name="x" * (n + 1)),
    "RESOURCE_BYTES": lambda n: submit(select="host=" + "x" * (n + 1)),
    "REQUEST_TEXT_BYTES": lambda n: ("delete", ["x" * n]),
    "TARGETS": lambda n: ("delete", ["1"] * (n + 1)),
    "CHANGES": lambda n: ("alter", ["1"], {}, [("Priority", "=", "1")] * (n + 1)),
    "COLUMNS": lambda n: ("status", [], {"attributes": "queue," * (n + 1)}),
    "HOOK_BYTES": lambda n: manage("import", "hook", "big", b"#" * (n + 1)),
    "JOB_NAME_LENGTH": lambda n: submit(Job_Name="x" * (n + 1)),
    "QUEUE_NAME_LENGTH": lambda n: manage("create", "queue", "x" * (n + 1)),
    "MAIL_ADDRESSES": lambda n: submit(Mail_Users=",".join(f"user{number}" for number in range(n + 1))),
    "ADDRESS_LENGTH": lambda n: submit(Mail_Users="x" * (n + 1)),
    "CHUNKS": lambda n: submit(select=f"{n}:ncpus=1+1"),
    "CHUNKS_WITHOUT_CPUS": lambda n: submit(select=f"{n + 1}:ncpus=0"),
    "SELECT_PARTS": lambda n: submit(select="1+" * n + "1"),
    "MPI_RANKS": lambda n: submit(select=f"mpiprocs={n + 1}"),
    "ARRAY_INDEX": lambda n: submit(array_indices_submitted=f"{n}-{n + 1}"),
    "OCCURRENCES": lambda n: standing(n + 1),
    "NUMBER": lambda n: submit(ncpus=str(n + 1)),
}


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("limits"))
    cluster.up()
    cluster.qmgr("create hook big")
    cluster.server = psutil.Process(cluster.pid("server"))
    resource.prlimit(cluster.server.pid, resource.RLIMIT_AS, (CAP, CAP))
    yield cluster
    same = cluster.pid("server") == cluster.server.pid
    cluster.down()
    assert same and "Traceback" not in cluster.read("server_logs")


@pytest.fixture
def connection(capped):
    with closing(Connection(home=Home(capped.env["PBS_CONF_FILE"]))) as connection:
        yield connection


def test_the_manual_has_every_limit():
    page = (Path(__file__).parents[2] / "docs/reliability.md").read_text()
    stated = dict(re.findall(r"^\| `([A-Z_]+)` \| ([^|]+) \|", page, re.MULTILINE))
    units = {"": 1, "KiB": 1 << 10, "MiB": MIB, "days": 86400}
    values = {
        name: int(text.partition(" ")[0].replace(",", "")) * units[text.partition(" ")[2]]
        for name, text in stated.items()
    }
    assert values == {name: value for name, value in vars(bounds).items() if name.isupper()}


@pytest.mark.parametrize("name", PAST)
def test_input_past_a_limit_is_refused_with_the_limit(connection, name):
    limit = getattr(bounds, name)
    with pytest.raises(PbsError) as refused:
        for refusal in connection.request(*PAST[name](limit)).refusals:
            raise refusal
    assert re.search(rf"\b({limit}|{limit >> 20} Mi?B)\b", str(refused.value))


def test_what_would_grow_past_a_limit_is_refused(connection):
    with pytest.raises(PbsError, match="as a select it would pass"):
        connection.request(*submit(nodes="1+" * 10_000 + "1#host=" + "x" * 10_000))
    (job,) = connection.request(*submit(Hold_Types="u", Variable_List="A=" + "x" * MIB)).values
    (refusal,) = connection.request("alter", [job], {}, [("Variable_List", "=", "B=" + "x" * MIB)]).refusals
    assert str(bounds.ENVIRONMENT_BYTES) in refusal.hint


def test_the_largest_selects_are_taken_and_explained(connection):
    for select in (f"{bounds.CHUNKS}:ncpus=1", "+".join(f"host=n{n}" for n in range(bounds.SELECT_PARTS))):
        job = connection.request(*submit(select=select)).values
        assert job[0] in connection.request("why", job).values[0]
        assert not connection.request("delete", job).refusals


def test_huge_attributes_are_not_kept_once_their_jobs_have_gone(capped, connection):
    before = capped.server.memory_info().rss
    for number in range(100):
        job = connection.request(*submit(software=f"{number}{'x' * (MIB - 9)}", Hold_Types="u")).values
        connection.request("delete", job, {"history": "1"})
    assert capped.server.memory_info().rss - before < 80 * MIB


def test_a_listing_of_huge_environments_goes_out_in_pages(connection):
    array = submit(Variable_List="A=" + "x" * MIB, array_indices_submitted="1-99", Hold_Types="u")
    pages = connection.status("job", connection.request(*array).values, {"subjobs": "1"}, raise_refusal)
    sizes = [sum(map(len, page)) for page in pages]
    assert max(sizes) < 40 * MIB < 100 * MIB < sum(sizes)


def test_the_longest_list_of_targets_is_answered_in_turns(capped, connection):
    """The job is deleted by the last target, unless the request that follows gets in first."""
    (job,) = connection.request(*submit(Hold_Types="u")).values
    with connect(capped) as greedy:
        targets = [*["999999"] * (bounds.TARGETS - 1), job]
        greedy.sendall(frame.encode(frame.join_request("delete", targets, {}, [])))
        assert greedy.recv(1)
        assert not connection.request("delete", [job]).refusals


def test_unfinished_frames_count_against_their_user(capped, connection):
    size = 100 * MIB
    with ExitStack() as stack:
        for _ in range(12):
            stalling = stack.enter_context(connect(capped))
            stalling.sendall(size.to_bytes(frame.HEADER) + bytes(size - 1))
        assert capped.server.memory_info().rss < bounds.HELD_BYTES_PER_USER + 300 * MIB
        with pytest.raises(PbsError, match="512 MiB at once"):
            connection.request(*submit(b"#" * (20 * MIB)))
        assert capped.run("qsub", "-W", "block=true", stdin="exit 5").returncode == 5
    until(lambda: capped.run("qsub", "-h", stdin="#" * (20 * MIB)).returncode == 0)


def test_a_gateway_holds_no_more_for_one_user():
    with holding("alice", bounds.HELD_BYTES_PER_USER), holding("bob", 1), pytest.raises(PbsError), holding("alice", 1):
        pass
    with holding("alice", bounds.HELD_BYTES_PER_USER):
        pass


def test_replies_that_nobody_reads_count_against_their_user(capped, connection):
    array = submit(Variable_List="A=" + "y" * MIB, array_indices_submitted="1-99", Hold_Types="u")
    request = frame.join_request("status", connection.request(*array).values, {"subjobs": "1"}, [])
    with ExitStack() as stack:
        for _ in range(40):
            stalling = stack.enter_context(connect(capped))
            stalling.sendall(frame.encode(request))
            assert stalling.recv(1)
        assert "unread replies may take 512 MiB" in capped.read("server_logs")
        assert list(connection.status("server", [], {}, raise_refusal))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may speak for others")
def test_connections_through_a_gateway_count_against_their_user(capped):
    def vouch(user):
        client = stack.enter_context(connect(capped))
        client.sendall(frame.encode(frame.join_request("as", [], {"user": user}, [])))
        return frame.decode(client.recv(4096))[0]

    allow_many_files()
    with ExitStack() as stack:
        assert all(vouch("alice") == ["ok"] for _ in range(bounds.CONNECTIONS_PER_USER))
        assert f"{bounds.CONNECTIONS_PER_USER} connections" in vouch("alice")[3] and vouch("bob") == ["ok"]
