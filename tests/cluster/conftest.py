import os

import pytest
from support.hosts import LoopbackSite, NamespaceSite


@pytest.fixture
def new_site():
    """On loopback, with no host yet."""
    with LoopbackSite() as site:
        yield site


@pytest.fixture(scope="module")
def site():
    """On loopback: the head svr, the login host login, and n1 and n2. The tests of a file share it."""
    with LoopbackSite() as site:
        site.found().add("n1", "n2").add("login", role="login")
        site.head.qmgr("set server acl_roots = root")
        yield site


@pytest.fixture(scope="module")
def network():
    """In namespaces: the heads svr and spare, the login host login, and n1 to n3. The tests of a file share it."""
    if os.geteuid():
        pytest.skip("namespaces need root")
    with NamespaceSite() as site:
        yield site.found().add("n1", "n2", "n3").add("login", role="login").add("spare", role="standby")
