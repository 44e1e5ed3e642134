"""The store's own tests, on PostgreSQL, and the lock that makes a leader."""

import signal
import subprocess
import sys
from contextlib import closing

import pytest
from server.test_store import *  # noqa: F403
from support import until
from support.hosts import LoopbackSite
from support.world import World

from qyard.store.database import StoreError
from qyard.store.postgres import Postgres


@pytest.fixture(scope="module")
def address():
    with LoopbackSite() as site:
        site.found().head.crash("server")
        yield site.head.credential.database


@pytest.fixture
def database(address):
    with closing(Postgres(address)) as database:
        database.commit([("DROP SCHEMA public CASCADE", [()]), ("CREATE SCHEMA public", [()])])
        yield database


def test_a_commit_that_fails_stores_none_of_it(database, address):
    World(database=database)
    with pytest.raises(StoreError, match="duplicate key"):
        database.commit([("INSERT INTO meta VALUES (?, '')", [(f"key{n % 5000}",) for n in range(5001)])])
    with closing(Postgres(address)) as again:
        assert again.query("SELECT * FROM meta WHERE name LIKE 'key%'") == []


def test_one_leads_at_a_time_and_terms_rise(database, address):
    World(database=database)
    with closing(Postgres(address)) as other:
        until(other.try_to_lead)
        assert not database.try_to_lead()
        terms = [other.begin_term(), other.begin_term()]
    until(database.try_to_lead)
    assert terms[0] < terms[1] < database.begin_term()


def test_the_lease_of_a_leader_whose_loop_hangs_runs_out(database, address, monkeypatch):
    monkeypatch.setattr("qyard.store.postgres._HUNG_SECONDS", 0.5)
    with closing(Postgres(address)) as hung:
        hung.stand_for_leader()
        until(hung.try_to_lead)
        until(database.try_to_lead)
        assert not hung.is_alive()


def test_a_leader_that_freezes_half_way_through_a_commit_loses_the_lock_and_the_commit(database, address):
    World(database=database)
    script = """
import os, signal, sys
from qyard.store.postgres import Postgres
def rows():
    yield from ((f"key{n}",) for n in range(2000))
    print(flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)
leader = Postgres(input())
leader.stand_for_leader()
while not leader.try_to_lead(): pass
leader.commit([("INSERT INTO meta VALUES (?, '')", rows())])
"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], text=True, **pipes) as leader:
        try:
            print(address, file=leader.stdin, flush=True)
            assert leader.stdout.readline()
            until(database.try_to_lead)
        finally:
            leader.send_signal(signal.SIGCONT)
        assert "StoreError" in leader.communicate()[1]
    assert database.query("SELECT * FROM meta WHERE name LIKE 'key%'") == []
