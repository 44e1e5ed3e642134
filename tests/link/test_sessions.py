"""Terms and heartbeats between a hub and an uplink, with the test as the broker and a quick clock."""

import asyncio

import pytest

from qyard.link import hub, uplink
from qyard.link.credential import EVERYONE, FROM_ANYONE, Credential
from qyard.model.messages import Hello, Inventory, Welcome


class Wire:
    def __init__(self):
        self.takers = []
        self.lost, self.is_up = asyncio.Event(), True
        self.drops = lambda subject: False

    async def reach(self, credential):
        return self

    async def subscribe(self, subject, take):
        self.takers.append((subject, take))

    def publish(self, subject, data):
        for wanted, take in self.takers:
            if wanted in (subject, subject.startswith("from.") and FROM_ANYONE) and not self.drops(subject):
                asyncio.get_running_loop().call_soon(take, subject, data)

    async def answers(self, patience=0):
        return True

    close = answers


class Peer:
    def __init__(self, greeting):
        self.greeting, self.session, self.got, self.ends = greeting, None, [], 0

    def opened(self, session):
        self.session = session
        session.send(self.greeting)

    def received(self, session, messages):
        self.got += messages

    def closed(self, session):
        self.ends += 1


class Scene:
    def __init__(self, term_seen=0):
        self.wire = uplink.Broker = Wire()
        self.mom, self.terms = Peer(Hello("n1", Inventory({}), [])), []
        credential = Credential("svr", "n1", "compute", [], "", "")
        link = uplink.Uplink(credential, term_seen, lambda term, linked: linked and self.terms.append(term))
        self.tasks = [asyncio.create_task(link.run()), asyncio.create_task(link.stay_linked(self.mom))]

    def lead(self, term):
        server = Peer(Welcome(str(term)))
        self.tasks.append(asyncio.create_task(hub.Hub(self.wire, term, server, None, lambda: True).serve("svr", 0)))
        return server


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.001)


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(hub, "SHORTEST_ROUND", 0.02)
    monkeypatch.setattr(uplink, "SHORTEST_ROUND", 0.02)
    monkeypatch.setattr(uplink, "Broker", None)


def test_a_host_follows_the_later_leader_and_never_returns_to_the_earlier():
    async def scenario():
        scene = Scene()
        old = scene.lead(1)
        await until(lambda: scene.mom.got)
        scene.lead(2)
        await until(lambda: Welcome("2") in scene.mom.got)
        old.session.send(Welcome("stale"))
        await until(lambda: old.ends)
        assert Welcome("stale") not in scene.mom.got
        assert scene.terms == sorted(scene.terms)

    asyncio.run(scenario())


def test_a_host_that_restarts_remembers_the_term():
    async def scenario():
        scene = Scene(term_seen=5)
        old = scene.lead(4)
        await until(lambda: len(scene.wire.takers) == 3)
        scene.lead(5)
        await until(lambda: scene.mom.got)
        assert (scene.mom.got[0], old.got) == (Welcome("5"), [])

    asyncio.run(scenario())


@pytest.mark.parametrize("lost", [["to.n1"], ["from.n1.compute"], ["to.n1", EVERYONE, "from.n1.compute"]], ids=str)
def test_losing_the_last_packets_ends_the_session_and_another_begins(lost):
    async def scenario():
        scene = Scene()
        server = scene.lead(1)
        await until(lambda: scene.mom.got and server.got)
        scene.wire.drops = lambda subject: subject in lost
        server.session.send(Welcome("lost"))
        ends = server.ends, scene.mom.ends
        await until(lambda: server.ends > ends[0] and (scene.mom.ends > ends[1] or EVERYONE not in lost))
        scene.wire.drops, greetings = lambda subject: False, len(server.got)
        await until(lambda: len(server.got) > greetings)
        assert "to.n1" not in lost or Welcome("lost") not in scene.mom.got

    asyncio.run(scenario())
