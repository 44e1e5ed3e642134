"""Both ways to the server, when a reply or a request is not read to its end."""

import asyncio
import socket
from contextlib import closing
from threading import Thread

import pytest

from qyard import frame
from qyard.client.connection import Connection, raise_refusal
from qyard.client.fields import columns
from qyard.gateway.upstream import Upstream
from qyard.home import SERVER_SOCKET, Home, SocketAddress
from qyard.model import errors
from qyard.model.errors import PbsError

NAMES = columns([]), raise_refusal


def test_the_rest_of_a_reply_is_not_taken_for_the_next(cluster):
    job, home = cluster.qsub("-h"), Home(cluster.env["PBS_CONF_FILE"])
    connection = Connection(home=home)
    unfinished = connection.status("job", [], *NAMES)
    assert next(unfinished) == [job]
    assert list(connection.status("queue", [], *NAMES)) == [["workq"]]
    with pytest.raises(TimeoutError):
        connection.request("wait", [job], timeout=0.01)
    assert list(connection.status("queue", [], *NAMES)) == [["workq"]]

    async def through_a_gateway():
        upstream = Upstream(home)
        unfinished = upstream.status("job", [], *NAMES)
        assert await anext(unfinished) == [job]
        assert [page async for page in upstream.status("queue", [], *NAMES)] == [["workq"]]
        upstream.close()

    asyncio.run(through_a_gateway())


def test_the_cause_of_a_refusal_is_heard_although_the_request_was_not_read(tmp_path):
    def turn_away():
        try:
            while True:
                with listener.accept()[0] as caller:
                    caller.sendall(frame.encode(["error", str(errors.RESCUNAV), "No", "too many", ""]))
        except OSError:
            pass

    (tmp_path / "pbs.conf").write_text(f"PBS_SERVER=svr\nPBS_HOME={tmp_path}\n")
    home = Home(str(tmp_path / "pbs.conf"))
    with socket.socket(socket.AF_UNIX) as listener, SocketAddress(home.path(SERVER_SOCKET)) as address:
        listener.bind(address)
        listener.listen()
        Thread(target=turn_away, daemon=True).start()
        with pytest.raises(PbsError, match="too many"), closing(Connection(home=home)) as connection:
            connection.request("submit", data=bytes(4 << 20))
        listener.shutdown(socket.SHUT_RDWR)
