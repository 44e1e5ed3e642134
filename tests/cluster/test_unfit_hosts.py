"""A host that can begin no job costs the jobs nothing."""

import pytest
from support import until


@pytest.mark.parametrize("select", ["1", "1:host=n2+1:host=n1"])
def test_a_job_goes_elsewhere_or_waits_and_is_not_charged(site, select):
    broken, head = site["n1"], site.head
    (broken.home / "aux").rename(broken.home / "gone")
    try:
        head.qmgr("set node n1 priority = 10")
        job = head.qsub("-r", "n", "-l", f"select={select}")
        until(lambda: "state = down" in head.out("pbsnodes", "n1"))
        assert "comment = out of service: " in head.out("pbsnodes", "n1")
        if select == "1":
            assert not head.finished(job)["exec_host"].startswith("n1")
        else:
            head.wait_for(job, job_state="Q")
            assert "n1 is out of service" in head.out("qyard", "why", job)
    finally:
        (broken.home / "gone").rename(broken.home / "aux")
    assert head.finished(job).items() >= {"Exit_status": 0, "run_count": 1}.items()
    until(lambda: "state = free" in head.out("pbsnodes", "n1"))
