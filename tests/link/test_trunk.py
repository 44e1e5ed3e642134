"""A session's numbering, chunks and windows, with the test as the broker."""

import asyncio
import random
from collections import deque

import pytest

from qyard.link.packets import DATA, HEADER
from qyard.link.trunk import CHUNK, WINDOW, Channel, Trunk


class End(asyncio.Protocol):
    def __init__(self):
        self.packets = deque()
        self.trunk = Trunk(1, 1, self.packets.append)
        self.got, self.lost, self.paused = bytearray(), [], False
        self.channel = Channel(self.trunk, 1, self, {})
        self.channel.begin()

    def data_received(self, data):
        self.got += data

    def connection_lost(self, error):
        self.lost.append(error)

    def pause_writing(self):
        self.paused = True

    def resume_writing(self):
        self.paused = False


async def carry(one, other):
    while one.packets or other.packets:
        for sender, receiver in ((one, other), (other, one)):
            if sender.packets:
                data = sender.packets.popleft()
                assert len(data) <= HEADER.size + CHUNK
                kind, _, _, number, channel = HEADER.unpack_from(data)
                if not receiver.trunk.ended:
                    receiver.trunk.take(kind, number, channel, data[HEADER.size :])
    await asyncio.sleep(0)


@pytest.mark.parametrize("seed", range(20))
def test_bytes_arrive_whole_and_in_order_however_the_reader_stalls(seed):
    async def scenario():
        rng, writer, reader, sent = random.Random(seed), End(), End(), b""
        for _ in range(30):
            sent += (data := rng.randbytes(rng.choice((1, 100, CHUNK - 1, CHUNK + 1, WINDOW + 1))))
            writer.channel.write(data)
            rng.choice((reader.channel.pause_reading, reader.channel.resume_reading))()
            if rng.random() < 0.7:
                await carry(writer, reader)
        writer.channel.close()
        reader.channel.resume_reading()
        await carry(writer, reader)
        assert reader.got == sent
        assert (writer.lost, reader.lost, writer.trunk.channels, reader.trunk.channels) == ([None], [None], {}, {})

    asyncio.run(scenario())


def test_a_paused_reader_gets_one_window_and_pauses_the_writer():
    async def scenario():
        writer, reader = End(), End()
        reader.channel.pause_reading()
        writer.channel.write(bytes(3 * WINDOW))
        await carry(writer, reader)
        assert (len(reader.got), writer.paused) == (WINDOW, True)
        reader.channel.resume_reading()
        await carry(writer, reader)
        assert (len(reader.got), writer.paused) == (3 * WINDOW, False)

    asyncio.run(scenario())


@pytest.mark.parametrize(
    "spoil", [lambda packets: packets.remove(packets[1]), lambda packets: packets.insert(0, packets[0])]
)
def test_a_lost_or_repeated_packet_ends_the_session_at_both_ends(spoil):
    async def scenario():
        writer, reader = End(), End()
        for data in (b"a", b"b", b"c"):
            writer.channel.write(data)
        spoil(writer.packets)
        await carry(writer, reader)
        assert reader.got == b"a"
        assert [type(error) for error in writer.lost + reader.lost] == [ConnectionResetError] * 2

    asyncio.run(scenario())


def test_a_sender_that_ignores_the_window_loses_its_session():
    async def scenario():
        writer, reader = End(), End()
        reader.channel.pause_reading()
        for _ in range(10):
            writer.trunk.send(DATA, 1, bytes(CHUNK))
        await carry(writer, reader)
        assert (len(reader.got), writer.trunk.ended) == (WINDOW, True)

    asyncio.run(scenario())
