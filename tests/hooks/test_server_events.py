"""The events that the server runs."""

import os
import pwd
import subprocess
import time

import pytest
from support import until

from qyard.client.connection import Connection
from qyard.home import Home
from qyard.model.errors import PbsError


def connect(cluster):
    return Connection(home=Home(cluster.env["PBS_CONF_FILE"]))


def in_background(cluster, *words):
    return subprocess.Popen(words, env=cluster.env, cwd=cluster.work, stdout=subprocess.PIPE, text=True)


def in_an_hour():
    return time.strftime("%Y%m%d%H%M", time.localtime(time.time() + 3600))


def test_values_behave_as_in_openpbs_and_compare_with_text(cluster, hook):
    script = """
        j, s = e.job, pbs.server()
        wanted = j.Resource_List
        assert (e.type, e.hook_name, j.id, j.queue) == (pbs.QUEUEJOB, "values", "", "")
        assert j.project is j.interactive is j.euser is wanted["ncpus"] is None and "ncpus" in wanted
        assert j.Job_Name == "mine" and j.Priority == 0 and j.Rerunable == True and j.Hold_Types == "u"
        assert wanted["walltime"] == 90 == wanted.walltime and "1:00" < wanted["walltime"] < pbs.duration("1:00:00")
        assert sorted(wanted.keys()) == ["place", "select", "walltime"] and repr(wanted["place"]) == "pack"
        assert j.Output_Path == e.requestor_host + ":/dev/null" and j.umask == 22
        assert j.Variable_List["A"] == "1" and j.Variable_List.get("B") is None

        gb = pbs.size("1GB")
        assert gb == "1024mb" == gb and gb > 100 and not gb > None and gb != None and len({gb, pbs.size("1024mb")}) == 1
        sums = gb + pbs.size("10mb"), gb + gb, gb - pbs.size("10mb"), gb + 5, pbs.size(100), gb * 2
        assert list(map(str, sums)) == ["1034mb", "2gb", "1014mb", "1048577kb", "100b", "2gb"]
        assert pbs.size_to_kbytes(gb) == 1048576 and str(pbs.duration(90)) == "90" and pbs.duration(90) + 1 == 91
        grown = pbs.select("ncpus=3:mem=1gb+1:ncpus=2+2:ncpus=1").increment_chunks(2)
        assert grown == "1:ncpus=3:mem=1gb+3:ncpus=2+4:ncpus=1"
        wide = pbs.select("5:ncpus=3+1:ncpus=2+2:ncpus=1")
        assert wide.increment_chunks("23.5%") == "6:ncpus=3+2:ncpus=2+3:ncpus=1"
        assert wide.increment_chunks({0: 0, 1: 4, 2: "50%"}) == "5:ncpus=3+5:ncpus=2+3:ncpus=1"
        a, b = pbs.exec_vnode("(a:ncpus=1:mem=1gb+b:ncpus=2)").chunks
        assert (a.vnode_name, a.chunk_resources["mem"], b.chunk_resources["mem"]) == ("a", gb, None)
        assert (pbs.MODIFYRESV, pbs.MOM_EVENTS, pbs.ND_RESV_EXCLUSIVE, pbs.ND_SLEEP) == (1 << 26, 1998784, 8192, 262144)
        assert (pbs.JOB_SUBSTATE_RUNNING, pbs.JOB_SUBSTATE_STAGEFAIL, pbs.JOB_SUBSTATE_RERUN3) == (42, 37, 63)

        node = s.vnode(pbs.get_local_nodename())
        assert node.state == pbs.ND_FREE == 0 and node.state == "free" and node.sharing == pbs.ND_DEFAULT_SHARED
        assert node.resources_available["mem"] == "8gb" and [v.name for v in s.vnodes()] == [s.name]
        assert s.default_queue == "workq" and s.default_queue.queue_type == pbs.QTYPE_EXECUTION
        (old,) = s.queue("workq").jobs()
        assert old is s.job(old.id) and old.job_state == pbs.JOB_STATE_HELD and old.job_state == "H"
        assert old.queue.name == "workq" and not list(s.resvs()) and list(s.queues()) == ["workq"]
        assert s.job("99") is s.queue("no") is s.vnode("no") is s.resv("R9") is None
        assert os.path.isdir(pbs.pbs_conf["PBS_HOME"] + "/server_priv") and pbs.hook_config_filename is None
        for thing in (j, s, node, old, old.queue):
            [getattr(thing, name) for name in thing.attributes]

        for code, error in {
            "j.nosuch = 1": pbs.UnsetAttributeNameError,
            "wanted['nosuch'] = 1": pbs.UnsetResourceNameError,
            "wanted['mem'] = 'x'": pbs.BadResourceValueTypeError,
            "j.Priority = 'x'": pbs.BadAttributeValueTypeError,
            "j.job_state = 1": pbs.BadAttributeValueError,
            "old.Priority = 1": pbs.BadAttributeValueError,
            "s.comment = 'x'": pbs.BadAttributeValueError,
            "e.job_o": pbs.EventIncompatibleError,
            "pbs.select('x=:')": pbs.BadResourceValueError,
            "pbs.hold_types('z')": pbs.BadAttributeValueError,
            "gb - pbs.size('2gb')": ArithmeticError,
        }.items():
            try:
                exec(code)
            except error:
                continue
            e.reject(code)
    """
    cluster.qsub("-h")
    hook("values", "queuejob", script)
    options = "-h -Nmine -vA=1 -o/dev/null -Wumask=022 -lwalltime=90,select=1:ncpus=2,place=pack"
    done = cluster.run("qsub", *options.split(), stdin="true")
    assert done.returncode == 0, done.stderr + cluster.read("server_logs")


def test_queuejob_edits_are_seen_by_the_next_hook_and_stored(cluster, hook):
    cluster.qmgr("create queue long queue_type=e,enabled=true")
    first = """
        j = e.job
        j.queue = pbs.server().queue("long")
        j.Resource_List["select"] = pbs.select("2:ncpus=%d" % j.Resource_List["ncpus"])
        j.Resource_List["ncpus"] = j.Account_Name = j.Variable_List["GONE"] = None
        j.Resource_List["walltime"] = 100
        j.Variable_List["LIST"] = "a,b"
        j.Rerunable = False
    """
    hook("second", "queuejob", "e.job.comment = '%s %s' % (e.job.queue, e.job.Account_Name); e.accept()", "order=2")
    hook("first", "queuejob", first)
    job = cluster.job(cluster.qsub("-lncpus=2", "-Aold", "-vGONE=1", "-qnosuch"))
    assert (job["queue"], job["comment"], job["Rerunable"]) == ("long", "long None", "False")
    assert job["Resource_List"].items() >= {"select": "2:ncpus=2", "ncpus": 4, "walltime": "00:01:40"}.items()
    assert job["Variable_List"]["LIST"] == "a,b" and "GONE" not in job["Variable_List"] and "Account_Name" not in job


def test_a_rejected_job_takes_no_id_and_a_retry_makes_one_job(cluster, hook, notes):
    hook("h", "queuejob", "note(e.job.Job_Name)\nif e.job.Job_Name == 'no': e.reject()")
    assert cluster.run("qsub", "-Nno", stdin="true").stderr == "qsub: queuejob request rejected by 'h'\n"
    one, other, request = connect(cluster), connect(cluster), ("submit", [], {"key": "k"}, [("Job_Name", "=", "yes")])
    assert one.request(*request, b"true").values == other.request(*request, b"true").values == [f"0.{cluster.name}"]
    assert notes() == ["no", "yes"]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs a second user")
def test_a_hook_has_a_managers_rights_and_lends_them_to_nobody(cluster, hook):
    cluster.qmgr("create resource secret type=long,flag=hr")
    script = """
        e.job.Hold_Types = pbs.hold_types("s")
        e.job.Resource_List["select"] = pbs.select(e.job.Resource_List["select"] + ":secret=1")
    """
    hook("h", "queuejob,modifyjob", script)
    user = connect(cluster)
    user.request("as", [], {"user": pwd.getpwuid(1).pw_name})
    select = ("Resource_List.select", "=", "1:ncpus=1")
    (job_id,) = user.request("submit", [], {}, [select], b"true").values
    assert not user.request("alter", [job_id], {}, [select]).refusals
    assert cluster.job(job_id)["Hold_Types"] == "s" and cluster.job(job_id)["Resource_List"]["secret"] == 1
    for changes in ([select, ("Hold_Types", "=", "o")], [("Resource_List.select", "=", "1:secret=2+1:ncpus=1")]):
        with pytest.raises(PbsError, match="operator"):
            user.request("submit", [], {}, changes, b"true")
        assert "operator" in str(user.request("alter", [job_id], {}, changes).refusals[0])
    cluster.qmgr(f"set server managers = {pwd.getpwuid(1).pw_name}@*")
    assert "unauthorized" in str(user.request("manage", ["h"], {"command": "delete", "kind": "hook"}).refusals[0])
    with pytest.raises(PbsError, match="unauthorized"):
        user.request("manage", ["h"], {"command": "export", "kind": "hook", "content": "application/x-python"})


def test_modifyjob_runs_again_if_the_job_changed_meanwhile(cluster, hook, notes):
    script = f"""
        import time
        note(e.job.Job_Name, e.job.Priority, e.job_o.Job_Name, e.job_o.Hold_Types)
        while not os.path.exists("{cluster.work}/go"):
            time.sleep(0.01)
        e.job.Account_Name = "holds-" + e.job_o.Hold_Types
        del e.job.Variable_List["A"]
    """
    job_id = cluster.qsub("-h", "-Nold", "-vA=1")
    hook("h", "modifyjob", script)
    with in_background(cluster, "qalter", "-Nnew", job_id) as qalter:
        until(notes)
        cluster.out("qhold", "-ho", job_id)
        (cluster.work / "go").touch()
    assert qalter.returncode == 0 and notes() == ["new None old u", "new None old uo"]
    job = cluster.job(job_id)
    assert (job["Job_Name"], job["Account_Name"]) == ("new", "holds-uo") and "A" not in job["Variable_List"]


def test_movejob_may_refuse_or_redirect(cluster, hook):
    cluster.qmgr(*(f"create queue {name} queue_type=e,enabled=true" for name in ("a", "b")))
    script = """
        if e.src_queue == "b":
            e.reject("nothing leaves b for %s" % e.job.queue.name)
        e.job.queue = pbs.server().queue("b")
    """
    hook("h", "movejob", script)
    cluster.out("qmove", "a", job_id := cluster.qsub("-h"))
    assert "nothing leaves b for workq" in cluster.run("qmove", "workq", job_id).stderr
    assert cluster.job(job_id)["queue"] == "b"


def test_runjob_edits_the_job_or_subjob_that_it_lets_start(cluster, hook):
    script = """
        e.job.Variable_List["WHERE"] = "%s %s" % (e.job.array_index, e.job.exec_vnode.chunks[0].vnode_name)
        e.job.Resource_List["walltime"] = 500
    """
    hook("h", "runjob", script)
    ids = [cluster.qsub(*options, script='echo "$WHERE"') for options in ([], ["-J1-2"])]
    assert [cluster.finished(one)["Resource_List"].get("walltime") for one in ids] == ["00:08:20", None]
    outputs = [(cluster.work / f"STDIN.o{end}").read_text() for end in ("0", "1.1", "1.2")]
    assert outputs == [f"{index} {cluster.name}\n" for index in (None, 1, 2)]


def test_runjob_refuses_the_scheduler_and_qrun_and_others_go_on(cluster, hook):
    script = """
        if e.job.Job_Name == "held":
            e.job.Hold_Types = pbs.hold_types("s")
        if e.job.Job_Name == "drain":
            pbs.server().vnode(e.job.exec_vnode.chunks[0].vnode_name).state = pbs.ND_OFFLINE
        if e.job.Job_Name != "good":
            e.reject("not for " + e.requestor)
    """
    hook("h", "runjob", script)
    bad, held, good = (cluster.qsub("-N", name) for name in ("bad", "held", "good"))
    cluster.finished(good)
    cluster.wait_for(bad, job_state="Q", comment="Not Running: PBS Error: not for Scheduler")
    cluster.wait_for(held, job_state="H", Hold_Types="s")
    assert f"not for {pwd.getpwuid(os.getuid()).pw_name}" in cluster.run("qrun", bad).stderr
    cluster.out("qrun", by_hand := cluster.qsub("-h", "-Ngood"))
    cluster.finished(by_hand)
    cluster.qsub("-Ndrain")
    until(lambda: "state = offline" in cluster.out("pbsnodes", "-a"))


def test_runjob_holds_the_resources_until_it_has_decided(cluster, hook, notes):
    hook(
        "h", "runjob", f"note(e.job.id)\nwhile not os.path.exists('{cluster.work}/go'): __import__('time').sleep(0.01)"
    )
    first = cluster.qsub("-lncpus=4", script="sleep 100")
    until(notes)
    second = cluster.qsub("-lncpus=4", "-p100")
    with in_background(cluster, "qrun", second) as qrun:
        assert cluster.job(first)["job_state"] == "Q"
        (cluster.work / "go").touch()
    cluster.running(first)
    assert qrun.returncode and notes() == [first]


def test_a_hanging_runjob_hook_holds_up_only_its_job(cluster, hook):
    waits = f"e.job.Job_Name == 'slow' and not os.path.exists('{cluster.work}/go')"
    hook("h", "runjob", f"while {waits}: __import__('time').sleep(0.01)")
    slow = cluster.qsub("-Nslow", "-lncpus=3", script="sleep 100")
    cluster.finished(cluster.qsub())
    wide = cluster.qsub("-lncpus=2")
    cluster.wait_for(wide, comment="Not Running: Insufficient amount of resource: ncpus (R: 2 A: 1 T: 4)")
    assert cluster.job(slow)["job_state"] == "Q"
    (cluster.work / "go").touch()
    cluster.running(slow)


@pytest.mark.parametrize("options", [(), ("-J1-1",)])
def test_one_that_hangs_in_a_qrun_does_so_too(cluster, hook, notes, options):
    waits = f"e.job.Job_Name == 'slow' and not os.path.exists('{cluster.work}/go')"
    hook("h", "runjob", f"note(e.job.Job_Name)\nwhile {waits}: __import__('time').sleep(0.01)", "alarm=100")
    cluster.qmgr("create queue idle queue_type = execution, enabled = true")
    slow = cluster.qsub("-Nslow", "-qidle", "-lncpus=3", *options, script="sleep 100").replace("[]", "[1]")
    with in_background(cluster, "qrun", slow) as qrun:
        try:
            until(notes)
            cluster.finished(cluster.qsub())
            cluster.out("qrun", cluster.qsub("-h"))
            wide = cluster.qsub("-lncpus=2")
            cluster.wait_for(wide, comment="Not Running: Insufficient amount of resource: ncpus (R: 2 A: 1 T: 4)")
        finally:
            (cluster.work / "go").touch()
    assert qrun.returncode == 0 and cluster.running(slow) and notes().count("slow") == 1


def test_jobobit_hears_of_each_run(cluster, hook, notes):
    hook("h", "jobobit", "note(e.job.id, e.job.Exit_status, e.job.resources_used['ncpus'], e.job.Variable_List['A'])")
    job_id = cluster.qsub("-vA=1", f"-Wdepend=runone:{cluster.qsub('-h')}", script="exit 3")
    assert until(notes) == [f"{job_id} 3 1 1"]


def test_reservations_are_vetted_and_their_end_is_told(cluster, hook, notes):
    script = """
        if e.type == pbs.RESV_END:
            note(e.resv.resvid, e.resv.Reserve_Name, int(e.resv.reserve_duration))
        elif e.type == pbs.RESVSUB:
            e.resv.Reserve_Name = "for%d" % e.resv.Resource_List["ncpus"]
        elif e.resv.reserve_duration > e.resv_o.reserve_duration:
            e.reject("no longer than %d" % e.resv_o.reserve_duration)
    """
    hook("h", "resvsub,modifyresv,resv_end", script)
    resv_id = cluster.out("pbs_rsub", "-I20", "-R", in_an_hour(), "-D600", "-lncpus=2").split()[0]
    assert "no longer than 600" in cluster.run("pbs_ralter", "-D700", resv_id).stderr
    assert "CONFIRMED" in cluster.out("pbs_ralter", "-I20", "-D500", resv_id)
    cluster.out("pbs_rdel", resv_id)
    assert until(notes) == [f"{resv_id} for2 500"]


def test_periodic_edits_vnodes(cluster, hook):
    script = """
        for node in e.vnode_list.values():
            node.resources_available["ncpus"] += 1
            node.comment = "%d every %d" % (len(e.resv_list), e.freq)
    """
    hook("h", "periodic", script, "freq=1")
    until(lambda: "ncpus = 6" in (listed := cluster.out("pbsnodes", "-a")) and "0 every 1" in listed)
