"""What a stranger can learn of another's job, by every route."""

import os
import re
import stat
from contextlib import closing

import pytest
from support import until
from support.people import ACCOUNTS, acting

from qyard.client.connection import Connection
from qyard.gateway.batch.requests import Kind

OWNER, STRANGER = ACCOUNTS["owner"], ACCOUNTS["stranger"]
SECRET, NAME = "swordfish", "moonshot"


@pytest.fixture(scope="module")
def jobs(site):
    """One that runs and has a reservation, one that waits for it, one that cannot run, and one that is over."""
    script = f"echo {SECRET}; echo {SECRET} >$TMPDIR/file; sleep 100"
    common = {"Job_Name": NAME, "Variable_List": f"WORD={SECRET}", "Submit_arguments": SECRET, "script": script}
    output = {"Output_Path": f"{site.work}/out", "Resource_List.walltime": "100"}
    running = site.start_job(**common, **output)
    site.reserve(reserve_job=running, Variable_List=f"WORD={SECRET}")
    waiting = site.submit(**common, depend=f"afterok:{running}")
    over = site.submit(**common | {"script": ""}, executable="/bin/echo", argument_list=SECRET)
    site.finished(over)
    large = site.submit(**common, **{"Resource_List.ncpus": "64"})
    return running, waiting, large, over


def listings(site, user):
    own = site.submit(user, **{"Resource_List.ncpus": "64"})
    lines = "qstat -xft", "qstat -xf -F json", "qstat -xansw", "qselect -x", "pbsnodes -av", "pbsnodes -aSj"
    yield from (site.command(user, line) for line in (*lines, "pbs_rstat -f", "qyard status", f"qyard why {own}"))
    yield site.command(user, f"qstat -f {own}; for r in $(pbs_rstat -B | grep -o 'R[0-9].*'); do qyard why $r; done")
    yield from (site.client(user, (call,)) for call in ("jobs", "nodes", "reservations"))
    yield from (site.ifl(user, (f"pbs_stat{kind}", "", None)) for kind in ("job", "vnode", "host", "resv"))
    yield from (site.batch(user, (kind, "", {})) for kind in (Kind.STATUS_JOB, Kind.STATUS_NODE))
    yield site.batch(user, (Kind.SELECT_STATUS, {}, {}))
    yield from (site.rest(user, ("GET", path)) for path in ("jobs?finished=true", "nodes", "reservations", "/metrics"))
    site.ask(user, "delete", [own], {"history": "1"})


def questions(site, job):
    lines = "qstat -xf", "qyard why", "qdel", "qalter -v A=1", "pbs_rsub --job", "qyard logs", "tracejob -m"
    yield from (site.command(STRANGER, f"{line} {job}") for line in lines)
    yield site.protocol(STRANGER, ("attach", [job]))
    for kind in ("afterok", "beforeok", "runone"):
        yield site.command(STRANGER, f"qstat -xf $(qsub -h -W depend={kind}:{job} -- /bin/true) 9999")
    yield site.rest(STRANGER, ("GET", f"jobs/{job}?fields=Variable_List,argument_list,Submit_arguments"))


def text_of(answers):
    return "\n".join(said for _, said in answers)


def files(site):
    return site.command(STRANGER, f"grep -rs -D skip '' {site.home} {site.work} /var/tmp/pbs.*.{site.name}")


def test_a_stranger_cannot_read_a_script_or_an_environment(site, jobs):
    assert SECRET in text_of(listings(site, OWNER))
    heard = text_of([*listings(site, STRANGER), *(answer for job in jobs for answer in questions(site, job))])
    assert NAME in heard and SECRET not in heard
    assert NAME in files(site)[1] and SECRET not in files(site)[1]
    script = next(site.home.glob("mom_priv/jobs/*"))
    assert SECRET in script.read_text() and site.command(STRANGER, f"cat {script}")[0]
    site.run("sh", "-c", f"qdel $(qselect -u {STRANGER})")


@pytest.mark.parametrize("name", ["Variable_List", "Submit_arguments", "argument_list"])
def test_a_condition_tells_nothing_of_them(site, jobs, name):
    def selected(user):
        with closing(Connection()) as connection:
            with acting(user):
                connection.open()
            return list(connection.status("job", list(jobs), {"history": "1"}, print, [(name, "gt", " ")]))

    assert selected(OWNER) and not selected(STRANGER)


def test_root_of_another_host_is_a_stranger_to_roots_jobs(site):
    job = site.qsub("-h", "-v", f"WORD={SECRET}")
    with closing(Connection()) as connection:
        connection.request("as", [], {"user": "root", "host": "elsewhere"})
        (page,) = connection.status("job", [job], {}, print)
    assert f"#{job}" in page and SECRET not in str(page)


def test_without_query_other_jobs_a_stranger_sees_no_job(site, jobs):
    site.run("sh", "-c", f"qdel -x $(qselect -x -u {STRANGER})")
    site.qmgr("set server query_other_jobs = false")
    try:
        listed = text_of(listings(site, STRANGER))
        assert [job for job in jobs if re.search(rf"\b{job}", listed)] == []
        asked = text_of(answer for job in jobs for answer in questions(site, job))
        assert NAME not in listed + asked + files(site)[1] and OWNER not in asked
        assert jobs[0] in site.command(OWNER, "pbsnodes -av")[1]
        until(lambda: site.command(STRANGER, f"ls {site.home}/mom_logs")[0])
        assert "Started" not in site.command(STRANGER, f"tracejob {jobs[0]}")[1]
        with closing(Connection()) as watching, pytest.raises(StopIteration) as stopped:
            with acting(STRANGER):
                watching.open()
            watching.request("watch", [], {"kinds": "job"}, on_note=lambda note: change_both(site, jobs[1], note))
        assert stopped.value.value[1] not in jobs and len(stopped.value.value) == 7
    finally:
        site.qmgr("unset server query_other_jobs")
    assert NAME in site.command(STRANGER, f"tracejob {jobs[0]}")[1]
    until(lambda: "Started" in site.command(STRANGER, f"tracejob {jobs[0]}")[1])


def change_both(site, job, note):
    if note:
        raise StopIteration(note)
    site.ask(OWNER, "hold", [job])
    site.submit(STRANGER, Hold_Types="u")


def test_the_home_is_no_more_open_than_it_must_be(site, jobs):
    found = {}
    for folder, folders, names in os.walk(site.home):
        for path in (os.path.join(folder, name) for name in folders + names):
            mode = os.lstat(path).st_mode
            assert stat.S_ISSOCK(mode) or not mode & 0o022, path
            found[os.path.relpath(path, site.home)] = mode & 0o007
        folders[:] = [name for name in folders if os.stat(os.path.join(folder, name)).st_mode & 0o001]
    assert {name for name, mode in found.items() if mode and "/" not in name} == {
        *("pbs.conf", "pbs_environment", "server.sock", "server_logs", "mom_logs"),
        *("aux", "mom_priv", "spool", "undelivered"),
    }
    assert [found[name] for name in ("aux", "mom_priv", "mom_priv/jobs", "spool")] == [0o001] * 4
    assert (site.home / "server_priv/qyard.db").stat().st_mode & 0o077 == 0
