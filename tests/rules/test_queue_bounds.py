"""What a queue's maximums, defaults and access lists do to a job."""

import pytest
from support.world import World, refused

from qyard.model import errors

SHRINKING = {"Resource_List.min_walltime": "60"}


@pytest.mark.parametrize(("kind", "name"), [("queue", "workq"), ("server", "")])
def test_a_job_that_shrinks_to_fit_stays_within_the_longest_walltime(kind, name):
    world = World()
    world.qmgr("set", kind, name, {"resources_max.walltime": "01:00:00"})
    job = world.submit(**SHRINKING)
    world.settle()
    assert (world.states(job), world.job(job).ask.walltime) == ("R", 3600)


def test_a_running_job_cannot_shed_its_walltime_by_asking_to_shrink():
    world = World()
    world.qmgr("set", "queue", "workq", {"resources_max.walltime": "01:00:00"})
    job = world.submit()
    world.settle()
    refused(errors.MODATRRUN, world.do, "alter", job, attributes=SHRINKING)
    assert world.job(job).ask.walltime == 3600


def test_a_default_soft_walltime_does_not_shut_out_shorter_jobs():
    world = World()
    world.qmgr("set", "queue", "workq", {"resources_default.soft_walltime": "01:00:00"})
    asks = [world.job(world.submit(walltime=seconds)).ask for seconds in (60, 7200)]
    assert [ask["soft_walltime"] for ask in asks] == ["00:01:00", "01:00:00"]


def test_a_queue_that_shuts_out_a_host_says_so():
    world = World()
    world.qmgr("set", "queue", "workq", {"acl_host_enable": "True", "acl_hosts": "elsewhere"})
    refused(errors.BADHOST, world.submit)


def test_a_list_of_hosts_ignores_letter_case():
    world = World()
    host = world.job(world.submit()).host
    world.qmgr("set", "queue", "workq", {"acl_host_enable": "True", "acl_hosts": f"-{host.upper()},+"})
    refused(errors.BADHOST, world.submit)
    world.qmgr("set", "queue", "workq", {"acl_hosts": host.upper()})
    world.submit()


@pytest.mark.parametrize(("kind", "name"), [("queue", "workq"), ("server", "")])
def test_a_max_array_size_of_0_allows_no_array(kind, name):
    world = World()
    world.qmgr("set", kind, name, {"max_array_size": "0"})
    refused(errors.MAXARRAYSIZE, world.submit, array_indices_submitted="1-2")
    world.submit()
