"""Each test imports its own program, since importing them all takes longer than most of the tests."""

import os

import pytest


@pytest.fixture
def site(cluster, monkeypatch):
    """A cluster that this process finds as a user's program would: by its environment."""
    for name in os.environ.keys() - cluster.env.keys():
        monkeypatch.delenv(name)
    for name, value in cluster.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(cluster.work)
    return cluster
