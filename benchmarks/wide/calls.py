"""Each command and each call, on an idle server and on a loaded one."""

import statistics
import subprocess
from functools import partial

import gateways
from rig import date, sh, timed

import pbs_ifl

ROUNDS = 9


def _median_ms(steps):
    """`steps` yields (name, action) for one round. An action's result is sent back in."""
    took = {}
    for _ in range(ROUNDS):
        round_, results = steps(), [None]
        try:
            while True:
                name, action = round_.send(results.pop())
                took.setdefault(name, []).append(timed(lambda a=action, r=results: r.append(a())))
        except StopIteration:
            pass
    return {name: 1000 * statistics.median(times) for name, times in took.items()}


def _commands(rig):
    def run(*words, name=""):
        return name or words[0], lambda: subprocess.run(words, check=True, text=True, capture_output=True).stdout

    job = (yield run("qsub", "-h", "-q", "idle", "-l", "select=1:ncpus=1:vnode=svr,walltime=600", "job.sh")).strip()
    other = (yield run("qsub", "-h", "-q", "idle", "job.sh")).strip()
    yield run("qstat", "-f", job, name="qstat -f ID")
    yield run("qstat", "-u", "bob", name="qstat -u USER")
    yield run("qstat", "-Q", name="qstat -Q")
    yield run("qstat", "-Bf", name="qstat -Bf")
    yield run("qselect", "-N", "none")
    yield run("qalter", "-N", "renamed", job)
    yield run("qorder", job, other)
    yield run("qmove", "workq", other)
    yield run("qrls", job)
    yield run("qhold", other)
    yield run("qyard", "why", job, name="qyard why")
    yield run("qrun", "-H", "(svr:ncpus=0)", job)
    rig.started(job)
    yield run("qsig", "-s", "CONT", job)
    yield run("qmsg", "hello", job)
    yield run("qrerun", job)
    yield run("qdel", job, other)
    yield run("qyard", "status", name="qyard status")
    yield run("pbsfs")
    yield run("tracejob", job)
    yield run("qmgr", "-c", "set queue idle Priority = 1", name="qmgr set")
    yield run("qmgr", "-c", "print server", name="qmgr print")
    for command in ("qdisable", "qenable", "qstart", "qstop"):
        yield run(command, "idle")
    yield run("pbsnodes", "-v", "n0", name="pbsnodes -v NAME")
    yield run("pbsnodes", "-l", name="pbsnodes -l")
    yield run("pbsnodes", "-o", "n0", name="pbsnodes -o")
    yield run("pbsnodes", "-r", "n0", name="pbsnodes -r")
    reservation = (yield run("pbs_rsub", "-I", "60", "-R", date(200_000), "-D", "600")).split()[0]
    yield run("pbs_ralter", "-I", "60", "-D", "1200", reservation)
    yield run("pbs_rstat", "-f", reservation)
    yield run("pbs_rdel", reservation)


def _ifl(rig, connection):
    def call(name, *arguments):
        def action():
            result = getattr(pbs_ifl, name)(connection, *arguments, None)
            assert not pbs_ifl.get_pbs_errno(), (name, pbs_ifl.pbs_geterrmsg(connection))
            return result

        return name, action

    def one(name, value, kind=pbs_ifl.attropl, operation=pbs_ifl.SET, following=None):
        link = kind()
        link.name, link.value, link.op, link.next = name, value, operation, following
        return link

    job = yield call("pbs_submit", one("Hold_Types", "u"), "job.sh", "idle")
    yield call("pbs_statjob", job, None)
    yield call("pbs_alterjob", job, one("Job_Name", "renamed", pbs_ifl.attrl))
    yield call("pbs_rlsjob", job, "u")
    yield call("pbs_holdjob", job, "u")
    yield call("pbs_selectjob", one("Job_Name", "renamed", operation=pbs_ifl.EQ))
    yield call("pbs_selstat", one("Job_Name", "renamed", operation=pbs_ifl.EQ), None)
    yield call("pbs_locjob", job)
    other = rig.small_job()
    yield call("pbs_orderjob", job, other)
    yield call("pbs_movejob", job, "workq")
    yield call("pbs_runjob", other, "(svr:ncpus=0)")
    rig.started(other)
    yield call("pbs_sigjob", other, "CONT")
    yield call("pbs_msgjob", other, pbs_ifl.MSG_ERR, "hello")
    yield call("pbs_rerunjob", other)
    yield call("pbs_deljoblist", [other], 1)
    yield call("pbs_deljob", job)
    yield call("pbs_statsched", None)
    yield call("pbs_statrsc", None, None)
    yield call("pbs_stathook", None, None)
    yield call("pbs_stathost", "n0", None)
    yield call("pbs_statserver", None)
    yield call("pbs_statque", None, None)
    yield call("pbs_statvnode", "n0", None)
    yield call("pbs_manager", pbs_ifl.MGR_CMD_SET, pbs_ifl.MGR_OBJ_QUEUE, "idle", one("Priority", "1"))
    start = one("reserve_start", "4000000000", following=one("interactive", "60"))
    reservation = (yield call("pbs_submit_resv", one("reserve_duration", "600", following=start))).split()[0]
    yield call("pbs_modify_resv", reservation, one("reserve_duration", "1200", following=one("interactive", "60")))
    yield call("pbs_statresv", reservation, None)
    yield call("pbs_delresv", reservation)


def _every_call(rig):
    rig.qmgr("create queue idle queue_type=e, enabled=true")
    for steps in (
        partial(_commands, rig),
        partial(_ifl, rig, pbs_ifl.pbs_connect("svr")),
        partial(gateways.batch, rig, gateways.connect_batch()),
        partial(gateways.rest, rig, gateways.start_web()),
    ):
        for name, milliseconds in _median_ms(steps).items():
            yield f"{name} ms", milliseconds


def idle(rig):
    rig.mock_vnodes(4)
    yield from _every_call(rig)


def loaded(rig):
    """10,000 vnodes, full, and 50,000 jobs."""
    rig.mock_vnodes(rig.scaled(10_000))
    rig.qmgr("set server scheduling = False, backfill_depth = 20")
    rig.load([rig.shape() for _ in range(rig.scaled(50_000))])
    yield "fill_s", timed(rig.settle)
    yield from _every_call(rig)
    for command in ("qstat", "qstat -a -n", "qstat -f", "qstat -f -F json", "qstat -f -F dsv", "pbsnodes -aSj"):
        yield f"{command} s", timed(lambda c=command: sh(f"{c} >/dev/null"))
    yield "restart_s", timed(rig.restart)


CASES = {"idle": idle, "loaded": loaded}
