"""Mail, and hooks that hear of an end, outlive the server."""

import asyncio
import sqlite3
import time
import tracemalloc
from contextlib import closing
from types import SimpleNamespace

from support import until
from support.faulty import faulty_server
from support.world import START, Accounts

from qyard.hooks.events import Event
from qyard.model.effects import Over
from qyard.server import hook_events
from qyard.server.outbox import Outbox
from qyard.store.database import Sqlite
from qyard.store.store import Store


def mailer(cluster, first):
    """Gives what reads the subjects that it has sent."""
    path, sent = cluster.work / "mailer", cluster.work / "sent"
    path.write_text(f"#!/bin/sh\ncd {cluster.work}\n{first}\ngrep Subject >>sent\n")
    path.chmod(0o755)
    sent.touch()
    cluster.qmgr(f"set server mailer = {path}")
    return lambda: [line.split()[-1] for line in sent.read_text().splitlines()]


def waiting(cluster):
    with closing(sqlite3.connect(f"file:{cluster.home}/server_priv/qyard.db?mode=ro", uri=True)) as store:
        return store.execute("SELECT count(*) FROM records WHERE kind IN ('mail', 'jobobit', 'resv_end')").fetchone()[0]


def test_mail_and_hooks_that_are_due_survive_a_killed_server(cluster, hook, notes):
    sent = mailer(cluster, "[ -e open ] || { while kill -0 $PPID; do sleep 0.05; done; exit; }")
    script = f"""
        os.path.exists("{cluster.work}/open") or __import__("time").sleep(100)
        note(e.resv.resvid if e.type == pbs.RESV_END else f"{{e.job.id}}={{e.job.Exit_status}}")
    """
    hook("h", "jobobit,resv_end", script, "alarm=100")
    jobs = [cluster.qsub("-m", "e", script="exit 3") for _ in range(2)]
    begin = time.strftime("%Y%m%d%H%M", time.localtime(time.time() + 3600))
    reservation = cluster.out("pbs_rsub", "-I", "30", "-m", "n", "-R", begin, "-D", "60").split()[0]
    cluster.out("pbs_rdel", reservation)
    for job in jobs:
        cluster.finished(job)
    cluster.crash("server")
    assert (sent(), notes()) == ([], [])
    (cluster.work / "open").touch()
    cluster.revive("server")
    until(lambda: not waiting(cluster))
    assert set(sent()) == set(jobs) and set(notes()) == {*(f"{job}=3" for job in jobs), reservation}


def test_a_mailer_that_is_busy_is_tried_again_and_a_clean_stop_repeats_nothing(cluster):
    sent = mailer(cluster, "[ -e tried ] || { touch tried; exit 75; }")
    job = cluster.qsub("-m", "b")
    assert until(sent) == [job]
    cluster.down()
    assert not waiting(cluster)


def test_a_mailer_that_delivers_in_the_background_holds_up_no_mail(cluster):
    sent = mailer(cluster, "(while kill -0 $PPID; do sleep 0.1; done) &")
    job = cluster.qsub("-m", "be")
    until(lambda: sent() == [job, job])


def test_what_is_due_waits_until_there_is_room_for_a_process(cluster, hook, notes):
    sent = mailer(cluster, "")
    hook("h", "jobobit", "note(e.job.id)")
    (crowded := cluster.work / "crowded").touch()
    with faulty_server(cluster):
        cluster.finished(job := cluster.qsub("-m", "e"))
        until(lambda: "cannot start a worker" in cluster.read("server_logs"))
        crowded.unlink()
        until(lambda: not waiting(cluster))
    assert sent() == notes() == [job]


def test_a_store_that_cannot_be_written_does_not_have_mail_sent_at_each_reload(cluster):
    sent = mailer(cluster, "[ -s sent ] || touch full")
    with faulty_server(cluster):
        job = cluster.qsub("-h", "-m", "a", "-W", f"depend=afterok:{(first := cluster.qsub('-h'))}")
        cluster.out("qdel", first)
        until(lambda: cluster.read("server_logs").count("Recovering from the store") > 2)
        assert sent() == [job]
        (cluster.work / "full").unlink()
        until(lambda: not waiting(cluster))
    assert sent() == [job, job]


def test_a_backlog_waits_in_the_store_and_is_worked_off_in_order(monkeypatch):
    count, size, told = 1000, 50_000, []
    monkeypatch.setattr(hook_events, "ended", lambda state, number: Event("jobobit", str(number), "x" * size))

    async def fall_behind():
        async def tell(event):
            told.append(int(event.requestor))
            await go.wait()

        go, store = asyncio.Event(), Store(Sqlite(":memory:"), "svr", Accounts(), START)
        outbox = Outbox(store, SimpleNamespace(tell=tell))
        tracemalloc.start()
        for number in range(count):
            outbox.stage(Over(number))
            store.commit()
            outbox.send()
            await asyncio.sleep(0)
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        go.set()
        await asyncio.wait(asyncio.all_tasks() - {asyncio.current_task()})
        store.commit(outbox.sweep())
        assert not store.database.query("SELECT name FROM records WHERE kind = 'jobobit'")
        return held

    assert asyncio.run(fall_behind()) < count * size / 5 and told == list(range(count))
