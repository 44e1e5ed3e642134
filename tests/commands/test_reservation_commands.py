import time

import pytest
from support import until


def at(hours):
    return time.strftime("%Y%m%d%H%M", time.localtime(time.time() + 3600 * hours))


@pytest.fixture
def reservation(cluster):
    return cluster.out("pbs_rsub", "-I", 20, "-R", at(1), "-D", "1:00:00", "-l", "select=1:ncpus=4").removesuffix(
        " CONFIRMED"
    )


def test_ra7_without_a_wait_it_returns_at_once(cluster, reservation):
    assert cluster.out("pbs_ralter", "-D", 60, reservation) == f"pbs_ralter: {reservation} ALTER REQUESTED"
    until(lambda: "reserve_duration = 60\n" in cluster.out("pbs_rstat", "-f"))


def test_ra8_a_wait_gives_the_answer(cluster, reservation):
    cluster.out("pbs_rsub", "-I", 20, "-R", at(4), "-D", 600)
    assert cluster.out("pbs_ralter", "-I", 20, "-E", at(3), reservation) == f"pbs_ralter: {reservation} CONFIRMED"
    assert cluster.out("pbs_ralter", "-I", 20, "-E", at(5), reservation) == f"pbs_ralter: {reservation} DENIED"
    for seconds in ("0", "-5", "soon"):
        assert cluster.run("pbs_ralter", "-I", seconds, reservation).stderr.startswith("pbs_ralter: illegal -I time")


def test_ra8_ra9_until_the_answer_it_is_being_altered(cluster, reservation):
    cluster.qmgr("set server scheduling = False")
    assert cluster.out("pbs_ralter", "-I", 1, "-E", at(3), reservation) == f"pbs_ralter: {reservation} UNCONFIRMED"
    assert cluster.out("pbs_rstat").splitlines()[2].split()[3] == "AL"
    assert "reserve_state = RESV_BEING_ALTERED\n" in cluster.out("pbs_rstat", "-f", reservation)
    cluster.out("pbs_rdel", reservation)
    assert cluster.out("pbs_rstat", "-B") == ""
