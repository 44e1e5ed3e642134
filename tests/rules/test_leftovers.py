"""What remains when a job or a resource goes."""

import pytest
from support.world import World


@pytest.fixture
def world():
    return World(n1=4)


def test_history_stays_readable_after_a_resource_changes_type(world):
    world.qmgr("create", "resource", "disk", type="size")
    job = world.submit(**{"Resource_List.disk": "1gb"})
    world.do("delete", job)
    world.commit()
    world.qmgr("set", "resource", "disk", type="long")
    assert world.status("job", conditions=[("Resource_List.disk", "gt", "1")], history="1") == {}
    assert "Resource_List.disk" not in world.show(job)


def test_a_deleted_resource_is_gone_from_every_object_after_a_restart(world):
    world.qmgr("create", "resource", "disk", type="size", flag="nh")
    owners = {"server": "", "queue": "workq", "node": "n1"}
    for kind, name in owners.items():
        world.qmgr("set", kind, name, {"resources_available.disk": "1gb"})
    world.qmgr("delete", "resource", "disk")
    world.commit()
    world.restart()
    assert "disk" not in str([world.status(kind) for kind in owners])


def test_qdel_x_of_a_running_array_holds_across_a_restart(world):
    array = world.submit(array_indices_submitted="1-9")
    world.settle()
    world.do("delete", array, history="1")
    world.commit()
    world.restart()
    for subjob in world.on_nodes():
        world.end(subjob.id)
    world.commit()
    assert world.status("job", history="1", subjobs="1") == {}


def test_a_large_submission_is_not_kept_in_memory_after_its_job(world):
    world.do("delete", world.submit(Submit_arguments="x" * 100_000))
    assert "x" * 100_000 not in repr(list(world.state.memo))
