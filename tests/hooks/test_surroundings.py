"""What a hook finds around it."""

import grp
import os
import pwd
import subprocess
import sys

import pytest


def test_only_the_clusters_owner_can_reach_a_hooks_configuration(cluster, hook, notes):
    hook("both", "queuejob,execjob_begin", "note(os.path.dirname(pbs.hook_config_filename))")
    (cluster.work / "secret.json").write_text('{"password": "x"}')
    cluster.qmgr("import hook both application/x-config default secret.json")
    cluster.finished(cluster.qsub())
    assert [os.stat(folder).st_mode & 0o077 for folder in notes()] == [0, 0]


def test_a_duration_and_the_installations_paths_read_as_in_openpbs(cluster, hook, notes):
    script = """
        walltime = e.job.Resource_List["walltime"]
        note(repr(walltime), walltime, f"{walltime}", "%s" % walltime, pbs.pbs_conf["PBS_ENVIRONMENT"])
    """
    hook("reader", "queuejob", script)
    cluster.qsub("-h", "-l", "walltime=02:00:00")
    assert notes() == [f"7200 02:00:00 02:00:00 02:00:00 {cluster.home}/pbs_environment"]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs a second user")
def test_pbsuser_has_the_jobs_group():
    script = f"""
import os
from qyard.hooks import events, execution
job = {{"euser": "{pwd.getpwuid(1).pw_name}", "egroup": "{grp.getgrgid(2).gr_name}"}}
execution._become_user(events.Event("execjob_prologue", objects={{"job": {{"1.svr": job}}}}))
print(os.getuid(), os.getgid())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1 2\n"
