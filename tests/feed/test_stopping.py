"""Stopping the feed, in each order that its thread and the caller can take."""

import threading
from contextlib import ExitStack

import pytest

from imessage_hub.feed.feed import Feed
from imessage_hub.feed.file_events import FileEvents
from tests.world import eventually


@pytest.fixture
def feed(world, api):
    return world.hub.feed


def test_a_late_wake_up_is_written_to_no_other_file(feed, tmp_path, monkeypatch):
    close, interrupt, closed = FileEvents.close, FileEvents.interrupt, threading.Event()
    others = [tmp_path / f"other{number}" for number in range(100)]

    def close_and_tell(files):
        close(files)
        closed.set()

    def interrupt_late(files):
        assert closed.wait(10)
        with ExitStack() as stack:
            for other in others:  # These take the numbers that the feed has just given back.
                stack.enter_context(other.open("wb"))
            interrupt(files)

    monkeypatch.setattr(FileEvents, "close", close_and_tell)
    monkeypatch.setattr(FileEvents, "interrupt", interrupt_late)
    feed.start()
    feed.stop()
    assert {other.read_bytes() for other in others} == {b""}


def test_a_stop_before_the_first_step_lets_start_return(feed, monkeypatch):
    run, running = Feed._run, threading.Event()

    def run_late(*arguments):
        running.set()
        eventually(lambda: feed.stopping)
        run(*arguments)

    monkeypatch.setattr(Feed, "_run", run_late)
    starter = threading.Thread(target=feed.start, daemon=True)
    starter.start()
    assert running.wait(10)
    feed.stop()
    starter.join(10)
    assert not starter.is_alive()


def test_a_start_after_the_stop_leaves_no_watcher(world, feed):
    feed.stop()
    feed.start()
    assert feed.stopping
    assert not world.hub.state.lock_path("feed").exists()
