import os
import signal

import pytest
from hypothesis import settings
from support import Cluster

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Under `nohup` or `&` these are ignored, and the commands that tests interrupt or hang up on would inherit that.
for number, usual in {signal.SIGINT: signal.default_int_handler, signal.SIGHUP: signal.SIG_DFL}.items():
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, usual)


@pytest.fixture
def new_cluster(tmp_path):
    """A cluster that is not started yet, and is stopped afterwards."""
    cluster = Cluster(tmp_path)
    yield cluster
    cluster.down()


@pytest.fixture
def cluster(new_cluster):
    """A running one-machine cluster with 4 CPUs and 8gb."""
    new_cluster.up()
    new_cluster.qmgr(f"set node {new_cluster.name} resources_available.ncpus = 4, resources_available.mem = 8gb")
    return new_cluster


@pytest.fixture
def svr(new_cluster):
    """A running cluster with 4 CPUs, whose server and node are called svr."""
    new_cluster.home.mkdir()
    (new_cluster.home / "pbs.conf").write_text(f"PBS_SERVER=svr\nPBS_HOME={new_cluster.home}\n")
    new_cluster.up()
    new_cluster.qmgr("set node svr resources_available.ncpus = 4")
    return new_cluster


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """CI has everything that the tests need, so there a skip hides a fault."""
    report = yield
    if report.skipped and os.environ.get("CI") and os.geteuid() == 0:
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
    return report
