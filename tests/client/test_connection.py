"""Both ways to the server, when a caller does not read a reply to its end."""

import asyncio

import pytest

from qyard.client.connection import Connection, raise_refusal
from qyard.client.fields import columns
from qyard.gateway.upstream import Upstream
from qyard.home import Home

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
