"""Output, staging and the site's scripts."""

import os
import re
import shutil

from support import until
from support.nodes import FOREVER

from qyard.keeper.runs.site_scripts import objection

# Copies to and from the host "far", whose files are in the folder `far`.
SCP = """#!/bin/bash
[[ $1 == -Brp && $2 == -- && $* != *nowhere:* ]] || { echo "no route" >&2; exit 1; }
shift 2; exec cp -rp "${@/#far:/$(dirname "$0")/far}"
"""


def test_output_reaches_a_folder_that_the_job_itself_makes(shared):
    shared.perform("echo early; mkdir later", "-o", "later/out")
    assert shared.text("later/out").endswith("early\n")
    assert not os.listdir(shared.home / "undelivered")


def test_output_that_cannot_be_delivered_is_kept_and_the_comment_says_where(shared):
    job = shared.perform("echo precious", "-o", "missing/out")
    assert (job["Exit_status"], job["Stageout_status"]) == (0, 0)
    kept = re.search(r"is kept as (\S+)", job["comment"])[1]
    with open(kept) as file:
        assert file.read().endswith("precious\n")
    os.unlink(kept)


def test_remove_spares_the_output_of_a_failure(shared):
    assert shared.perform("echo why; exit 1", "-R", "oe")["out"].endswith("why\n")
    shared.perform("echo fine", "-R", "oe")
    assert not (shared.work / "out").exists()


def test_staging_a_file_onto_itself_loses_nothing(shared):
    (shared.work / "only").write_text("copy")
    item = f"{shared.work}/only@{shared.name}:{shared.work}/only"
    assert shared.perform("true", "-W", f"stagein={item}", "-W", f"stageout={item}")["Stageout_status"] == 1
    assert shared.text("only") == "copy"


def test_results_that_cannot_be_staged_out_stay(shared):
    work, host = shared.work, shared.name
    (work / "seed").write_text("seed\n")
    staging = ["-W", f"stagein={work}/grown@{host}:{work}/seed", "-W", f"stageout={work}/grown@{host}:{work}/no/such"]
    assert shared.perform("echo more >>grown", *staging)["Stageout_status"] == 0
    assert shared.text("grown") == "seed\nmore\n"


def test_a_sandbox_is_kept_if_its_results_are_nowhere_else(node):
    node.configure(f"$jobdir_root {node.work}", f"$tmpdir {node.work}")
    job = node.perform("echo result >r", "-W", f"sandbox=PRIVATE,stageout=r@{node.name}:{node.work}/no/such")
    assert job["jobdir"] in job["comment"]
    assert [str(path) for path in node.work.glob("pbs.*/r")] == [job["jobdir"] + "/r"]


def test_other_hosts_are_reached_by_usecp_or_pbs_scp(new_node):
    node, work = new_node, new_node.work
    (work / "scp").write_text(SCP)
    (work / "scp").chmod(0o755)
    (work / "far").mkdir()
    (work / "far/in").write_text("input\n")
    node.env["PBS_SCP"] = str(work / "scp")
    node.start()
    node.configure(f"$usecp *.example:/export {work}")
    staging = ["-W", f"stagein={work}/i@far:/in", "-W", f"stageout={work}/o@far:/result"]
    node.perform("cat i; rev i >o", "-o", "far:/out", *staging)
    assert (node.text("far/out")[-6:], node.text("far/result")) == ("input\n", "tupni\n")
    assert not (work / "i").exists() and not (work / "o").exists()
    assert "no route" in node.perform("true", "-o", "nowhere:/out")["comment"]
    node.submit(f"echo live; {FOREVER}", "-o", "head.example:/export/mapped")
    until(lambda: "live" in node.text("mapped"))


def test_a_job_can_be_deleted_while_its_stage_in_hangs(new_node):
    node = new_node
    (node.work / "scp").write_text(f"#!/bin/sh\necho $$ >{node.work}/copier; exec {shutil.which('sleep')} 1000")
    (node.work / "scp").chmod(0o755)
    node.env["PBS_SCP"] = str(node.work / "scp")
    node.start()
    job = node.submit("touch ran", "-W", f"stagein={node.work}/i@far:/in")
    node.number("copier")
    node.out("qdel", job)
    node.finished(job)
    assert not (node.work / "ran").exists()


def test_prologue_and_epilogue(node):
    node.site_script("prologue", 'echo "before $1"')
    node.site_script("epilogue", 'echo "after $4 $5 $8 $9 ${10}"; echo "$6 $7"')
    job = node.perform("echo job; exit 3", "-N", "name", "-A", "grant", "-l", "walltime=100")
    lines = job["out"].splitlines()
    assert re.fullmatch(r"before 0\.\S+", lines[0])
    assert lines[-3:-1] == ["job", f"after name {job['session_id']} workq grant 3"]
    assert "walltime=00:01:40 cpupercent=" in lines[-1]
    assert job["Exit_status"] == 3

    node.site_script("prologue", "exit 1")
    job = node.perform("touch ran")
    assert job["Exit_status"] == -2
    assert "the prologue ended with status 1" in job["out"]
    assert not (node.work / "ran").exists()


def test_a_prologue_that_hangs_or_is_open_to_others_requeues_the_job(node):
    node.configure("$prologalarm 0.3")
    node.site_script("prologue", f"test -e {node.work}/once && exit; touch {node.work}/once; sleep 1000")
    job = node.perform("true")
    assert job["Exit_status"] == 0
    assert job["run_count"] >= 2
    node.site_script("prologue", f"touch {node.work}/ran", 0o777)
    job = node.submit("true")
    node.logged("out of service: ")
    assert "others than the cluster's owner can change it" in node.read("mom_logs")
    assert not (node.work / "ran").exists()
    (node.home / "mom_priv/prologue").chmod(0o755)
    assert node.finished(job)["run_count"] == 1


def test_a_prologue_that_the_kernel_would_refuse_takes_the_node_out_and_holds_no_job(node):
    node.site_script("prologue", "true")
    prologue, draft = node.home / "mom_priv/prologue", node.home / "mom_priv/draft"
    prologue.write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    job = node.submit("true")
    node.logged(f"out of service: {prologue} was not run, as it has Windows line ends")
    for text, flaw in {
        b"\xef\xbb\xbf#!/bin/sh\n": "byte-order mark",
        b"true\n": "does not name an interpreter",
        b"": "does not name an interpreter",
        b"#! /no/python2 -u\n": "/no/python2, cannot be run",
    }.items():
        node.site_script("draft", "")
        draft.write_bytes(text)
        assert flaw in objection(str(draft))
    shutil.copy("/bin/true", draft)
    draft.rename(prologue)
    assert node.finished(job).items() >= {"Exit_status": 0, "run_count": 1}.items()


def test_a_jobs_umask_does_not_reach_the_sites_scripts(node):
    node.site_script("prologue", "umask")
    node.site_script("epilogue", "umask")
    assert node.perform("umask", "-W", "umask=000")["out"].split()[-3:] == ["0022", "0000", "0022"]
