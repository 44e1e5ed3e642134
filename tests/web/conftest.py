import http.client
import json
import os
import pwd
import re
from urllib.parse import quote, urlencode

import pytest

from qyard.client.connection import Connection
from qyard.home import Home


class Api:
    """Calls `qyard web` on loopback with one token."""

    def __init__(self, cluster, port, token):
        self.cluster, self.port, self.token = cluster, port, token

    def open(self, method, path, body=None, headers=None, **query):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
        url = quote(path if path.startswith("/") else f"/api/v1/{path}") + "?" + urlencode(query, doseq=True)
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        connection.request(method, url, data, {"Authorization": f"Bearer {self.token}"} | (headers or {}))
        return connection.getresponse()

    def call(self, method, path, body=None, headers=None, **query):
        """The status and the answer."""
        with self.open(method, path, body, headers, **query) as response:
            return response.status, json.loads(response.read() or "null")

    def ok(self, method, path, body=None, **query):
        status, answer = self.call(method, path, body, **query)
        assert status < 300, answer
        return answer

    def get(self, path, **query):
        return self.ok("GET", path, **query)

    def refused(self, method, path, body=None, **query):
        """The status and PBS's code."""
        status, answer = self.call(method, path, body, **query)
        assert answer.keys() == {"code", "message", "hint", "attribute"}
        return status, answer["code"]

    def submit(self, script="true", **attributes):
        return self.ok("POST", "jobs", {"script": script, "workdir": str(self.cluster.work), "attributes": attributes})[
            "id"
        ]

    def events(self, **query):
        """Once the stream is ready, its events as (kind, data)."""
        response = self.open("GET", "events", **query)
        assert response.readline() == b"event: ready\n"
        lines = (
            line.decode().rstrip("\n").partition(": ")[2] for line in response if line.startswith((b"event", b"data"))
        )
        next(lines)
        return ((kind, json.loads(next(lines))) for kind in lines)

    def as_user(self, user, host=""):
        if os.getuid():
            pytest.skip("only root may speak for others")
        connection = Connection(home=Home(self.cluster.env["PBS_CONF_FILE"]))
        connection.request("as", [], {"user": user, "host": host})
        return Api(self.cluster, self.port, connection.request("token", [], {"lifetime": "600"}).values[0])


@pytest.fixture
def api(cluster):
    said = cluster.run("qyard", "web", "--detach", "--listen", ":0", env={"GATEWAYS_OWN": "secret"}).stderr
    yield Api(cluster, int(re.search(r"http://127\.0\.0\.1:(\d+)/", said)[1]), cluster.out("qyard", "token"))
    assert "Traceback" not in cluster.read("web_logs") + cluster.read("server_logs")


@pytest.fixture
def me():
    return pwd.getpwuid(os.getuid()).pw_name
