"""The operation that sums up an archive."""

from imessage_hub.core.dates import parse_period
from imessage_hub.history.statistics.model import Statistics
from imessage_hub.operations.common import AnyChat, End, Start
from imessage_hub.operations.finding import chat_ids
from imessage_hub.operations.operation import Run, operation


@operation(lane="search")
def stats(run: Run, chat: AnyChat = None, *, start: Start = None, end: End = None) -> Statistics:
    """Messaging statistics. Counts over time, top people, reply times, streaks, emoji and who has gone quiet."""
    from imessage_hub.core.memory import release_freed_memory
    from imessage_hub.history.statistics.figures import statistics  # numpy takes 60 ms to import

    period, chats = parse_period(start, end), chat_ids(run, chat)
    read_as, needed = " ".join(run.view.readings), run.view.scope if chats is None else chats
    run.end_snapshot()  # the first reading takes seconds
    table = run.hub.statistics.table(needed)
    found = statistics(run.view, table, chats, *period)
    if chats is None:
        release_freed_memory()
    found.read_as = read_as or None
    return found
