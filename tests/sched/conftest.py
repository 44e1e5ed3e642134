import time

import pytest


@pytest.fixture(autouse=True)
def utc(monkeypatch):
    """Prime and dedicated time are local."""
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()
