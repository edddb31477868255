"""Everyday reads use Apple's indexes, on each of Apple's schemas. Work is counted, not timed."""

from imessage_hub.core.grant import OWNER
from imessage_hub.history import conversations, timeline
from tests.world import ANN


def test_the_latest_messages_cost_the_same_in_a_longer_chat(apple):
    apple.serve()

    def steps_after_adding(rows):
        with apple.store.together():
            for _ in range(rows):
                apple.store.add(apple.ann, "hello", ANN)
        steps = []
        with apple.hub.archive.reading(OWNER) as view:
            view.reader.db.set_progress_handler(lambda: steps.append(1), 10)
            timeline.page(view, [apple.ann], 5)
            conversations.summarize(view, view.chats([apple.ann]))
        return len(steps)

    assert steps_after_adding(20) * 1.2 > steps_after_adding(500)
