from support.world import World, refused

from qyard.model import errors
from qyard.rules.cluster import fairshare

TREE = "physics 10 root 75\nalice 11 physics 20\nbob 12 physics 80\ncarol 20 root 25\n"
TABLE = """\
Fairshare usage units are in: cput
TREEROOT  : Grp: -1     cgrp: 0    Shares: -1     Usage: 60001  Perc: 100.000%
carol     : Grp: 0      cgrp: 20   Shares: 25     Usage: 1      Perc: 25.000%
physics   : Grp: 0      cgrp: 10   Shares: 75     Usage: 60001  Perc: 75.000%
bob       : Grp: 10     cgrp: 12   Shares: 80     Usage: 40000  Perc: 60.000%
alice     : Grp: 10     cgrp: 11   Shares: 20     Usage: 20000  Perc: 15.000%
unknown   : Grp: 0      cgrp: 1    Shares: 0      Usage: 1      Perc:  0.000%"""


def test_usage_is_shown_changed_and_kept(cluster):
    (tree := cluster.home / "sched_priv/resource_group").write_text(TREE)
    cluster.out("pbsfs", "-s", "alice", "20000")
    cluster.out("pbsfs", "-s", "bob", "40000")
    cluster.crash("server")
    cluster.revive("server")
    assert cluster.out("pbsfs") == TABLE
    assert cluster.out("pbsfs", "-t").splitlines()[2:4] == ["     physics(10)", "          bob(12)"]
    assert cluster.out("pbsfs", "-g", "alice").endswith("\nalice     :    11      20000 / 0.150 = 133333")
    assert [cluster.out("pbsfs", "-c", "alice", other) for other in ("bob", "physics")] == ["bob", "alice == physics"]
    cluster.out("pbsfs", "-d")
    assert "usage\t\t\t: 10000 (cput)" in cluster.out("pbsfs", "-g", "alice")
    for words in ("-s physics 5", "-s alice x", "-s nobody 5", "-s alice", "-I other", "-d -e", "-g nobody"):
        done = cluster.run("pbsfs", *words.split())
        assert (done.returncode, done.stdout, bool(done.stderr)) == (1, "", True)
    tree.write_text("alice 11 root 1\n")
    assert "bob       : Grp: 1 " in cluster.out("pbsfs")
    cluster.out("pbsfs", "-e")
    assert "bob" not in cluster.out("pbsfs")


def test_only_a_manager_changes_usage():
    world = World()

    def ask(command):
        return fairshare.perform(world.state, world.request("alice", options={"command": command}), world.policy)

    for command in ("set", "decay", "trim"):
        refused(errors.PERM, ask, command)
    assert "TREEROOT" in ask("tree")
    world.qmgr("set", "server", query_other_jobs=False)
    refused(errors.PERM, ask, "tree")
