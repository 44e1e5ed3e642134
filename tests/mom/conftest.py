import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.nodes import Node


@contextmanager
def _node():
    """In a folder that every user can reach, which pytest's own are not."""
    folder = Path(tempfile.mkdtemp(prefix="qyard-test."))
    node = Node(folder)
    folder.chmod(0o755)
    node.work.chmod(0o777)
    try:
        yield node
    finally:
        node.down()
        errors = node.home / "mom_priv/keeper/errors"
        said = errors.read_text() + node.read("mom_logs") if errors.exists() else ""
        shutil.rmtree(folder)
    assert "Traceback" not in said, said


@pytest.fixture
def new_node():
    with _node() as node:
        yield node


@pytest.fixture
def node(new_node):
    new_node.start()
    return new_node


@pytest.fixture(scope="module")
def shared():
    """One node for a module's tests that change nothing but their own jobs."""
    with _node() as node:
        node.start()
        yield node
