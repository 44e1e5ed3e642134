from types import SimpleNamespace

from qyard.model import bounds
from qyard.model.request import MANAGER, Caller
from qyard.server.feed import Watcher


def test_a_reader_that_falls_far_behind_costs_bounded_memory_and_is_told():
    state = SimpleNamespace()
    watcher = Watcher(Caller("root", "svr", MANAGER), {"node"})
    for _ in range(3):
        watcher.add(state, {("node", "n1"): None, ("queue", "workq"): None})
    assert watcher.take() == {("node", "n1"): None}
    watcher.add(state, {("node", f"n{number}"): None for number in range(bounds.PENDING_CHANGES + 1)})
    watcher.add(state, {("node", "n1"): None})
    assert watcher.take() is None
    watcher.add(state, {("node", "n2"): None})
    assert watcher.take() == {("node", "n2"): None}
