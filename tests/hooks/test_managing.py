"""qmgr's work on hooks."""

import pytest


def test_a_hook_survives_a_crash_and_print_rebuilds_it(cluster, hook):
    script = "import json; e.job.Account_Name = json.load(open(pbs.hook_config_filename))['account']"
    hook("tag", "queuejob,periodic", script, "order=7,freq=900")
    (cluster.work / "tag.json").write_text('{"account": "physics"}')
    cluster.qmgr("import hook tag application/x-config default tag.json")
    cluster.crash("server")
    cluster.revive("server")
    assert cluster.job(cluster.qsub("-h"))["Account_Name"] == "physics"

    printed = cluster.qmgr("print hook")
    cluster.qmgr("delete hook tag")
    assert "Account_Name" not in cluster.job(cluster.qsub("-h"))
    assert not (cluster.home / "server_priv/hooks/tag.CF").exists()
    cluster.out("qmgr", stdin=printed + "\n\n")
    assert cluster.qmgr("print hook") == printed
    assert "set hook tag freq = 900" in printed
    assert cluster.job(cluster.qsub("-h"))["Account_Name"] == "physics"


def test_attributes_are_added_to_and_unset(cluster):
    cluster.qmgr("create hook h")
    assert 'event = ""' in cluster.qmgr("list hook h")
    cluster.out("qmgr", stdin=cluster.qmgr("print hook h").replace("create hook h", "") + "\n")
    cluster.qmgr("set hook h event = execjob_begin", "set hook h event += runjob", "set hook h alarm = 5")
    cluster.qmgr("set hook h fail_action += offline_vnodes", "set hook h event -= runjob", "unset hook h alarm")
    listed = cluster.qmgr("list hook h").splitlines()
    assert {"    event = execjob_begin", "    alarm = 30", "    fail_action = offline_vnodes"} <= set(listed)


def test_what_cannot_work_is_refused_with_its_cause(cluster, hook):
    hook("h", "queuejob", "pass")
    (cluster.work / "bad.py").write_text("x = 1\nprint 'two'\n")
    before = cluster.qmgr("print hook")
    for directive, cause in {
        "create hook h": "already registered",
        "create hook ../h": "a hook's name",
        "set hook h event = provision": "'provision' is not one of queuejob,",
        "set hook h order = 0": "less than 1",
        "set hook h freq = 5": "periodic, exechost_periodic",
        "set hook h user = pbsuser": "execjob_prologue, execjob_epilogue",
        "set hook h fail_action = offline_vnodes": "execjob_begin",
        "import hook h application/x-python default bad.py": "line 2",
        "list hook other": "hook not found",
        "export hook other application/x-python default": "hook not found",
    }.items():
        done = cluster.run("qmgr", "-c", directive)
        assert done.returncode and cause in done.stderr, directive
    assert cluster.qmgr("print hook") == before


@pytest.mark.parametrize("start", [b"\xef\xbb\xbf", b"# -*- coding: latin-1 -*-\r\n# caf\xe9\r\n"])
def test_a_script_runs_as_an_editor_saved_it(cluster, start):
    script = start + b"import pbs\r\nif True:\r\n\tpbs.event().job.project = 'p'\r\n"
    (cluster.work / "h.py").write_bytes(script)
    cluster.qmgr("create hook h event=queuejob", "import hook h application/x-python default h.py")
    assert cluster.job(cluster.qsub("-h"))["project"] == "p"
    cluster.qmgr("export hook h application/x-python default copy.py")
    assert (cluster.work / "copy.py").read_bytes() == script
