import time
from types import SimpleNamespace

import pytest

from imessage_hub.access import credentials
from imessage_hub.core import clock
from tests.access.test_documents import site  # noqa: F401
from tests.feed.conftest import receiver  # noqa: F401


@pytest.fixture
def set_time(monkeypatch):
    """Stops the clocks of instants and of throttles. Calling it moves both to that many seconds after they stopped."""
    start, passed = clock.now(), 0

    def move(seconds):
        nonlocal passed
        passed = seconds

    monkeypatch.setattr(clock, "now", lambda: start + passed * clock.SECOND)
    monkeypatch.setattr(credentials, "time", SimpleNamespace(monotonic=lambda: passed, time=time.time))
    return move
