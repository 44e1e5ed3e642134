"""Cray ALPS, against the stand-in for apbasil."""

import asyncio
import sys
from itertools import pairwise
from pathlib import Path
from xml.etree.ElementTree import canonicalize, fromstring, tostring

import pytest
import uvloop
from support import until
from support.nodes import FOREVER

from qyard.keeper.plan import Failure
from qyard.model.messages import ChunkOnHost, Launch
from qyard.mom.alps.inventory import ComputeNode, Machine, read_machine
from qyard.mom.alps.request import reserve_parameters
from qyard.mom.alps.reservations import Alps
from qyard.mom.config import Config
from qyard.mom.log import Log

COMPUTE = ("-l", "select=2:ncpus=8:mpiprocs=2:vntype=cray_compute")
QUICK = ("$alps_release_wait_time 0.05", "$alps_release_jitter 0")


class StandIn:
    def __init__(self, folder):
        self.folder = folder
        self.path = folder / "apbasil"
        source = (Path(__file__).parents[1] / "conformance/apbasil").read_text()
        self.path.write_text(f"#!{sys.executable} -S\n" + source.partition("\n")[2])
        self.path.chmod(0o755)
        self.set("requests", "")

    def set(self, name, *lines):
        (self.folder / "new").write_text("".join(f"{line}\n" for line in lines if line != ""))
        (self.folder / "new").rename(self.folder / name)

    def requests(self, method):
        """The time and the note of each."""
        lines = (line.split(" ", 2) for line in (self.folder / "requests").read_text().splitlines())
        return [(float(time), note) for time, said, note in lines if said == method]

    def notes(self, method):
        return [note for _, note in self.requests(method)]


@pytest.fixture
def cray(node):
    node.alps = StandIn(node.work)
    node.tune = lambda *lines: node.configure(f"$alps_client {node.alps.path}", *lines)
    node.tune(*QUICK)
    until(lambda: node.vnode("kite_23").get("state") == "free")
    return node


def test_ap1_release_follows_the_epilogue_not_the_stage_out_and_holds_the_nodes(new_node):
    node, work = new_node, new_node.work
    alps = StandIn(work)
    (work / "scp").write_text(f"#!/bin/sh\nuntil [ -e {work}/copied ]; do sleep 0.05; done")
    (work / "scp").chmod(0o755)
    node.env["PBS_SCP"] = str(work / "scp")
    node.start()
    node.configure(f"$alps_client {alps.path}", *QUICK)
    node.site_script("epilogue", f"cp {work}/requests {work}/seen")
    alps.set("claims", 10_000)
    job = node.submit("touch r", "-l", "select=4:ncpus=8:vntype=cray_compute", "-W", f"stageout={work}/r@far:/r")
    following = node.submit("true", *COMPUTE)
    until(lambda: len(alps.notes("RELEASE")) >= 3)
    assert "CONFIRM" in node.text("seen") and "RELEASE" not in node.text("seen")
    (work / "copied").touch()
    until(lambda: not (work / "r").exists())
    assert (node.job(job)["job_state"], node.job(following)["job_state"]) == ("E", "Q")
    alps.set("claims", 0)
    assert node.finished(job)["Exit_status"] == node.finished(following)["Exit_status"] == 0


def test_ap1_only_a_permanent_error_ends_the_polling_early(cray):
    cray.alps.set("faults", "RELEASE transient", "RELEASE garbage", "RELEASE silence")
    assert cray.perform("true", *COMPUTE)["Exit_status"] == 0
    assert cray.alps.notes("RELEASE") == ["41 transient", "41 garbage", "41 silence", "41"]
    cray.alps.set("faults", "RELEASE permanent")
    assert cray.perform("true", *COMPUTE)["Exit_status"] == 0
    assert cray.alps.notes("RELEASE")[4:] == ["42 permanent"]
    cray.logged("Failed to cancel ALPS reservation 42. BASIL response error: ERROR: no")


class Claim:
    def __init__(self, job, **memo):
        self.job, self.memo, self.discarded = job, memo, False

    def remember(self, **notes):
        self.memo |= notes


def allocator(folder, **settings):
    stand_in = StandIn(folder)
    config = Config(alps_client=str(stand_in.path), **settings)
    return stand_in, Alps(lambda: config, Log(str(folder)), lambda: None)


def reserved(stand_in, count):
    numbers = [str(number) for number in range(count)]
    stand_in.set("state", str({"last": count, "releases": dict.fromkeys(numbers, 0)}).replace("'", '"'))
    return [Claim(f"{number}.svr", reservation=number, pagg="1") for number in numbers]


def test_ap2_each_pause_is_the_wait_time_plus_a_fresh_jitter(tmp_path, monkeypatch):
    stand_in, alps = allocator(tmp_path, alps_release_wait_time=4, alps_release_jitter=2)
    stand_in.set("claims", 20)
    pauses = []

    async def note(seconds):
        pauses.append(seconds)

    monkeypatch.setattr(asyncio, "sleep", note)
    uvloop.run(alps.release(*reserved(stand_in, 1)))
    assert len(set(pauses)) == 20
    assert all(4 <= pause <= 6.01 for pause in pauses)
    assert pauses != sorted(pauses)


def test_ap4_the_mom_gives_up_after_the_timeout(cray):
    cray.tune(*QUICK, "$alps_release_timeout 1")
    cray.alps.set("claims", 10_000)
    assert cray.perform("true", *COMPUTE)["Exit_status"] == 0
    sent = cray.alps.requests("RELEASE")
    cray.logged(f"Timed out after {len(sent)} attempts over ")
    assert all(later - earlier >= 0.05 for (earlier, _), (later, _) in pairwise(sent))
    cray.alps.set("claims", 0)
    cray.perform("true", "-l", "select=4:ncpus=8:vntype=cray_compute")
    assert cray.alps.notes("RELEASE")[len(sent) :] == ["42"]


def test_ap5_200_jobs_that_end_together_neither_poll_in_step_nor_delay_a_start(tmp_path):
    stand_in, alps = allocator(tmp_path, alps_release_wait_time=0.01, alps_release_jitter=1)
    stand_in.set("claims", 1)

    async def scene():
        await alps.survey()
        releases = asyncio.gather(*map(alps.release, reserved(stand_in, 200)))
        await asyncio.sleep(0)
        await alps.allocate(Claim("new.svr"), "<ReserveParamArray/>", 1)
        await releases

    uvloop.run(scene())
    sent = stand_in.requests("RELEASE")
    order = [int(number) for _, number in sent]
    assert sorted(order) == sorted([*range(200)] * 2)
    second_round = list(dict.fromkeys(reversed(order)))[::-1]
    assert second_round != list(dict.fromkeys(order))
    assert stand_in.requests("CONFIRM")[0][0] < sent[150][0]


def test_ap6_polling_resumes_after_a_restart(cray):
    cray.alps.set("claims", 10_000)
    job = cray.submit("exit 4", *COMPUTE)
    until(lambda: cray.alps.notes("RELEASE"))
    cray.crash("mom")
    sent = len(cray.alps.notes("RELEASE"))
    cray.revive("mom")
    until(lambda: len(cray.alps.notes("RELEASE")) > sent + 2)
    assert cray.job(job)["job_state"] == "E"
    cray.alps.set("claims", 0)
    assert cray.finished(job)["Exit_status"] == 4
    assert len(cray.alps.notes("RESERVE")) == 1


def test_ap6_a_hung_apbasil_is_timed_out_and_delays_no_other_job(cray):
    cray.tune(*QUICK, "$alps_client_timeout 3")
    cray.alps.set("faults", "RELEASE hang")
    job = cray.submit("true", *COMPUTE)
    until(lambda: cray.alps.notes("RELEASE"))
    assert cray.perform("exit 5", "-l", "select=1:vntype=cray_login")["Exit_status"] == 5
    assert cray.finished(job)["Exit_status"] == 0
    assert cray.alps.notes("RELEASE") == ["41 hang", "41"]
    cray.logged("apbasil timed out after 3 seconds")


def test_ap6_a_bad_value_at_sighup_is_logged_and_the_old_values_stay(cray):
    cray.tune(*QUICK, "$alps_release_timeout 1")
    cray.tune("$alps_release_timeout 1000", "$alps_release_jitter soon")
    cray.logged('config[3] command "$alps_release_jitter soon" failed: bad value "soon"')
    cray.alps.set("claims", 10_000)
    assert cray.perform("true", *COMPUTE)["Exit_status"] == 0
    cray.logged("Timed out after")


def test_a_start_that_a_restart_cut_short_goes_on_with_its_reservation(cray):
    cray.tune("$alps_client_timeout 1000")
    cray.alps.set("faults", "CONFIRM hang")
    job = cray.submit("exit 4", *COMPUTE)
    until(lambda: cray.alps.notes("CONFIRM"))
    cray.out("qyard", "down")
    cray.up()
    assert cray.finished(job)["Exit_status"] == 4
    assert (len(cray.alps.notes("RESERVE")), cray.alps.notes("CONFIRM")) == (1, ["41 hang", "41"])


def test_a_reservation_whose_answer_a_restart_lost_is_found_and_used(cray):
    cray.tune("$alps_client_timeout 1000")
    cray.alps.set("faults", "RESERVE late")
    job = cray.submit("exit 4", *COMPUTE)
    until(lambda: cray.alps.notes("RESERVE"))
    cray.out("qyard", "down")
    cray.up()
    assert cray.finished(job)["Exit_status"] == 4
    assert (len(cray.alps.notes("RESERVE")), cray.alps.notes("CONFIRM"), cray.alps.notes("RELEASE")) == (
        1,
        ["41"],
        ["41"],
    )


@pytest.mark.parametrize(("discarded", "released"), [(False, ["2"]), (True, [])])
def test_a_reservation_whose_answer_came_too_late_is_released_and_no_other(tmp_path, discarded, released):
    stand_in, alps = allocator(tmp_path, alps_client_timeout=3)
    reserved(stand_in, 1)
    stand_in.set("faults", "RESERVE late")
    claim = Claim("7.svr")

    async def start_and_end():
        with pytest.raises(Failure, match="timed out"):
            await alps.allocate(claim, '<ReserveParamArray batch_id="7.svr"/>', 1)
        claim.discarded = discarded
        await alps.release(claim)

    uvloop.run(start_and_end())
    assert stand_in.notes("RELEASE") == released


def test_a_transient_failure_requeues_the_job_and_a_permanent_one_ends_it(cray):
    cray.alps.set("faults", "RESERVE backend", "CONFIRM transient")
    job = cray.perform("true", *COMPUTE)
    assert (job["Exit_status"], job["run_count"]) == (0, 3)
    assert cray.alps.notes("RELEASE") == ["41", "42"]
    for fault in ("RESERVE permanent", "RESERVE garbage", "CONFIRM permanent"):
        cray.alps.set("faults", fault)
        job = cray.perform("touch ran", *COMPUTE)
        assert job["Exit_status"] == -2
        assert "Fatal MPP reservation error" in job["out"]
    assert cray.perform("touch ran", "-l", "select=ncpus=8:mpiprocs=3:vntype=cray_compute")["Exit_status"] == -2
    assert not (cray.work / "ran").exists()


def test_suspend_and_resume_switch_the_reservation(cray):
    job = cray.submit(FOREVER, *COMPUTE)
    session = cray.running(job)["session_id"]
    cray.logged(f'method="CONFIRM" reservation_id="41" pagg_id="{session}"')
    cray.alps.set("statuses", "INVALID")
    assert "Switching ALPS reservation failed" in cray.run("qsig", "-s", "suspend", job).stderr
    cray.wait_for(job, job_state="R")
    cray.alps.set("statuses", "MIX", "RUN")
    cray.out("qsig", "-s", "suspend", job)
    cray.logged("successfully switched to 'SUSPEND'")
    cray.out("qsig", "-s", "resume", job)
    cray.logged("successfully switched to 'RUN'")
    assert cray.alps.notes("SWITCH") == ["41 OUT", "41 OUT", "41 IN"]


SEGMENT = """<Segment><ProcessorArray><Processor/><Processor/></ProcessorArray>
<MemoryArray><Memory page_size_kb="4" page_count="10"/></MemoryArray>
<LabelArray><Label name="big"/></LabelArray></Segment>"""
INVENTORY = f"""<ResponseData><Inventory mpp_host="k"><NodeArray><Node node_id="1" role="BATCH" state="DOWN"/>
<Node node_id="2" architecture="XT" role="BATCH" state="UP"><SegmentArray>{SEGMENT * 2}</SegmentArray><AcceleratorArray>
<Accelerator state="UP" family="K20" memory_mb="6"/></AcceleratorArray>
<Novelty/></Node></NodeArray></Inventory></ResponseData>"""


def test_the_inventory_becomes_vnodes():
    def vnodes(per_numa_node):
        found = read_machine(fromstring(INVENTORY), per_numa_node).vnodes
        return {name: {key.rpartition(".")[2]: text for key, text in found[name].items()} for name in found}

    ((name, whole),) = vnodes(False).items()
    expected = {"ncpus": "4", "mem": "80kb", "PBScrayorder": "2", "PBScraylabel_big": "true", "naccelerators": "1"}
    assert name == "k_2"
    assert whole.items() >= (expected | {"accelerator_model": "K20", "accelerator_memory": "6mb"}).items()
    parts = {
        name: (it["ncpus"], it["host"], it["PBScrayseg"], "accelerator" in it) for name, it in vnodes(True).items()
    }
    assert parts == {"k_2_0": ("2", "k_2", "0", True), "k_2_1": ("2", "k_2", "1", False)}


def test_chunks_become_reserve_parameters():
    machine = Machine("k", {}, {f"k_{node}": ComputeNode(node, "XT") for node in range(20, 30)}, set())
    chunks = [ChunkOnHost("login", {"login": {"ncpus": 1}}, 1, 1)]
    chunks += [ChunkOnHost("k", {f"k_{node}": {"ncpus": 8, "mem": 2 << 30}}, 2, 4) for node in (20, 21, 24)]
    chunks += [ChunkOnHost("k", {"k_25": {"ncpus": 1}}, 1, 1)] * 2
    resources = {"select": "1+3:ncpus=8+2:accelerator=True:accelerator_model=K20"}
    launch = Launch("7.sdb", 1, "", "", "ann", "", "", "", b"", "", resources, {}, chunks, "", 0)
    expected = """<ReserveParamArray user_name="ann" batch_id="7.sdb">
      <ReserveParam architecture="XT" width="6" depth="4" nppn="2">
        <MemoryParamArray><MemoryParam type="OS" size_mb="1024"/></MemoryParamArray>
        <NodeParamArray><NodeParam>20-21,24</NodeParam></NodeParamArray></ReserveParam>
      <ReserveParam architecture="XT" width="2" depth="1" nppn="2">
        <NodeParamArray><NodeParam>25</NodeParam></NodeParamArray>
        <AccelParamArray><AccelParam type="GPU" family="K20"/></AccelParamArray></ReserveParam></ReserveParamArray>"""
    assert canonicalize(tostring(reserve_parameters(launch, machine))) == canonicalize(expected, strip_text=True)


def test_a_job_on_compute_nodes_does_not_start_without_an_inventory(tmp_path):
    def launch(vnode):
        chunks = [ChunkOnHost(vnode, {vnode: {"ncpus": 1}}, 1, 1)]
        return Launch("7.sdb", 1, "", "", "ann", "", "", "", b"", "", {}, {}, chunks, "", 0)

    _, alps = allocator(tmp_path)
    assert alps.request(launch("login")) is None
    with pytest.raises(Failure, match=r"Transient .* no inventory"):
        alps.request(launch("kite_20"))
