"""`--listen`, which `qyard web` and `qyard gateway` share."""

import pytest

from qyard.client.options import UsageError
from qyard.commands.qyard.gateway import COMMAND
from qyard.commands.shared.admin.gateways import endpoint


def listen(typed):
    return endpoint(COMMAND.parse(["--listen", typed]), "8015")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("", ("", "8015")),
        ("80", ("", "80")),
        (":0", ("", "0")),
        ("head", ("head", "8015")),
        ("10.0.0.1:80", ("10.0.0.1", "80")),
        ("[::1]", ("::1", "8015")),
        ("[::1]:80", ("::1", "80")),
    ],
)
def test_each_form_gives_its_address_and_port(typed, meant):
    assert listen(typed) == meant


@pytest.mark.parametrize(
    ("typed", "cause"),
    [("::1", "in brackets"), (":65536", "not a port"), (":http", "not a port"), ("9" * 5000, "port")],
)
def test_a_wrong_form_is_explained(typed, cause):
    with pytest.raises(UsageError, match=cause):
        listen(typed)


def test_the_batch_gateway_refuses_ipv6(cluster):
    assert "IPv4 only" in cluster.run("qyard", "gateway", "--listen", "[::1]:0").stderr
