"""dumps/ holds what OpenPBS 23.06 printed. The script and the settings of its hook pbs_cgroups are cut out."""

import re
from pathlib import Path

import pytest
from support import until

DUMPS = Path(__file__).parent / "dumps"
RICH = [DUMPS / f"{kind}.qmgr" for kind in ("hook", "node", "sched", "server")]
OLD_HOME = {
    "sched_priv/sched_config": 'fair_share: true ALL\njob_sort_key: "cost HIGH"\nload_balancing: true ALL\n'
    'provision_policy: "aggressive_provision"\n',
    "sched_priv/resource_group": "physics 10 root 60\nalice 11 physics 5\nbob 12 nowhere 5\n",
    "sched_priv/holidays": "* a comment\nYEAR 2030\nweekday 0600 1730\n",
    "sched_priv/dedicated_time": "04/15/2030 12:00 04/15/2030 15:30\nsoon\n",
    "mom_priv/config": "$clienthost old\n$restrict_user_maxsysid 999\n$usecp *:/home /home\n"
    "$max_load 4\n$prologalarm x\n",
    "mom_priv/config.d/sockets": "$configversion 2\ns0: resources_available.ncpus = 3\n"
    "s0: resources_available.hue = 1\n?\n",
    "mom_priv/prologue": "#!/bin/sh\n",
    "server_priv/resourcedef": "# ours\ncost type=float\nseats\tflag=q\nbad type=colour\n",
    "server_priv/hooks/names.HK": "",
    "server_priv/hooks/PBS_power.HK": "",
    "datastore/PG_VERSION": "",
}


def everything(cluster):
    return cluster.qmgr("print server", "print sched", "print node @default", "print hook")


def left_behind(done):
    """Where each thing was, and its text."""
    return re.findall(r"^  (\S.*)", re.split("(?:Left|Would leave) behind:", done.stdout)[1], re.MULTILINE)


def old_home(cluster, save=str.encode):
    for name, text in OLD_HOME.items():
        (path := cluster.work / "old" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(save(text))
    return "old"


def test_a_stock_dump_loads_in_plain_qmgr_without_a_word(cluster):
    done = cluster.run("qmgr", "-a", stdin=(DUMPS / "stock.qmgr").read_text())
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert "log_events = 511" in cluster.qmgr("list server")
    assert "pbs_cgroups" not in cluster.qmgr("print hook")


def test_a_rich_dump_comes_over_but_for_what_is_listed(svr):
    done = svr.run("qyard", "import", *RICH)
    left = [entry.removeprefix(f"{DUMPS}/").split(": ", 1) for entry in left_behind(done)]
    assert done.returncode == 3
    for place, text in left:
        name, line = place.split(":")
        assert (DUMPS / name).read_text().split("\n")[int(line) - 1] == text
    assert [text for _, text in left if " second" not in text] == [
        "set hook prov event = provision",
        "set sched sched_cycle_length = 00:10:00",
        "set queue gpu checkpoint_min = 10",
        "set server default_qdel_arguments = -Wsuppress_email=10",
        "set server reserve_retry_time = 300",
        "set server job_requeue_timeout = 00:01:00",
        "set server python_restart_max_hooks = 200",
    ]
    assert {
        "set queue short max_run = [g:staff=20]",
        "set queue short max_run += [u:PBS_GENERIC=10]",
        "set queue gpu acl_users += -bob@*",
        "set queue route route_destinations += workq",
        'set server comment = "Maintenance on Friday, 9:00; it\'s # 1"',
        "set sched only_explicit_psets = True",
        'set node svr comment = "head node, keep it free"',
        "create node svr[1] Mom=svr",
        "set node svr[1] queue = gpu",
        "set hook names event += modifyjob",
    } <= set(everything(svr).splitlines())
    assert "not that name" in svr.run("qsub", "-N", "bad", stdin="true").stderr
    assert svr.qmgr("export hook names application/x-config default") == '{"limit": 3}'


def test_qmgr_and_import_agree_and_a_second_import_changes_nothing(svr):
    svr.run("qmgr", stdin="".join(path.read_text() for path in reversed(RICH)))
    loaded = everything(svr)
    assert "max_run += [u:PBS_GENERIC=10]" in loaded
    svr.run("qyard", "import", *RICH)
    assert everything(svr) == loaded


def test_a_dry_run_foretells_the_import_and_changes_nothing(svr):
    svr.qmgr("create resource seats type=long, flag=q", "create queue ours", "set server max_user_run = 3")
    (svr.work / "more").write_text(
        "set queue ours Priority = 1\nset queue theirs Priority = 1\nlist server\nset what\n"
    )
    named = [*RICH, "more", old_home(svr)]
    before = everything(svr), (svr.home / "sched_priv/sched_config").read_text()
    dry = svr.run("qyard", "import", "--dry-run", *named)
    assert (everything(svr), (svr.home / "sched_priv/sched_config").read_text()) == before
    real = svr.run("qyard", "import", *named)
    assert dry.stdout.replace("Would carry", "Carried").replace("Would leave", "Left") == real.stdout
    assert [entry.partition(": ")[0] for entry in left_behind(dry) if "more" in entry] == ["more:2", "more:3", "more:4"]
    assert "max_user_run is set" in dry.stdout


def test_a_dry_run_needs_no_cluster(new_cluster):
    done = new_cluster.run("qyard", "import", "--dry-run", DUMPS / "stock.qmgr")
    assert (done.returncode, "new cluster" in done.stderr, "behind" in done.stdout) == (0, True, False)
    assert new_cluster.run("qyard", "import", DUMPS / "stock.qmgr").returncode == 1


@pytest.mark.parametrize("save", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_an_old_home_takes_effect_and_its_faults_are_listed_by_line(svr, save):
    done = svr.run("qyard", "import", old_home(svr, save))
    assert [entry.partition(": ")[0].removeprefix("old/") for entry in left_behind(done)] == [
        "datastore",
        "mom_priv/config:4",
        "mom_priv/config:5",
        "mom_priv/config.d/sockets:3",
        "mom_priv/config.d/sockets:4",
        "sched_priv/dedicated_time:2",
        "sched_priv/resource_group:3",
        "sched_priv/sched_config:3",
        "server_priv/hooks/names.HK",
        "server_priv/resourcedef:4",
    ]
    assert "type = long" in svr.qmgr("list resource seats")
    until(lambda: "resources_available.ncpus = 3" in svr.run("pbsnodes", "-v", "s0").stdout)
    until(lambda: "physics" in svr.out("pbsfs"))
    assert "responsive" in (svr.home / "sched_priv/.sched_config.before-import").read_text()
    svr.down()
    assert svr.run("qyard", "up", "--detach", "--home", svr.home).stderr == ""


def test_what_cannot_be_read_stops_it_before_any_change(svr):
    (svr.work / "wide").write_text("create queue wide\n", encoding="utf-16")
    (svr.work / "good").write_text("create queue good\n")
    for bad, cause in (("wide", "UTF-16"), ("missing", "No such file"), (".", "not a PBS_HOME")):
        done = svr.run("qyard", "import", "good", bad)
        assert (done.returncode, cause in done.stderr) == (1, True)
    assert "good" not in everything(svr)


def test_a_setting_that_qyard_lacks_is_taken_only_if_it_asks_for_nothing(cluster):
    cluster.qmgr("set server power_provisioning = false, flatuid = t, comment = ours", "unset server flatuid")
    done = cluster.run("qmgr", "-c", "set server comment = theirs, power_provisioning = True")
    assert "power_provisioning can only be False: the power of nodes is not managed" in done.stderr
    assert "comment = ours" in cluster.qmgr("list server")


def test_creating_a_vnode_that_its_mom_has_made_sets_it(svr):
    svr.qmgr("unset node svr resources_available.ncpus", "create node svr resources_available.ncpus = 7")
    assert "ncpus = 7" in svr.qmgr("list node svr")
    assert "already exists" in svr.run("qmgr", "-c", "create node svr").stderr
