import json

import pytest

from qyard.client import Client, NotFound


def test_the_commands_that_it_gives_work(cluster):
    cluster.running(cluster.qsub("-l", "ncpus=2,walltime=1:00:00", "--", "/bin/sleep", "100"))
    cluster.qsub("-l", "ncpus=4,walltime=600")
    job = cluster.qsub("-h", "-a", "203501010000", "-l", "nodes=1:ppn=3,walltime=2:00:00", "--", "/bin/true")
    for reason in json.loads(cluster.out("qyard", "why", job, "--json"))["reasons"]:
        cluster.out("sh", "-c", reason["details"]["command"])
    last = cluster.out("qyard", "why", job).splitlines()[-1]
    cluster.out("sh", "-c", last.removeprefix("It would start now after: "))
    assert cluster.finished(job)["Exit_status"] == 0
    with Client(cluster.env["PBS_CONF_FILE"]) as client:
        assert client.why(job).reasons[0].text == "It succeeded."
        with pytest.raises(NotFound):
            client.why("99")


@pytest.mark.parametrize("name", ["99", "R99", "", "workq", "0[1-2]", "\x1b[2J"])
def test_a_name_of_nothing_is_an_error(cluster, name):
    done = cluster.run("qyard", "why", name)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("qyard why: ")
    assert "\x1b" not in done.stderr
