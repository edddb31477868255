"""The operation that ranks messages for a question."""

from typing import Annotated

from imessage_hub.apple import queries
from imessage_hub.core.dates import parse_period
from imessage_hub.core.errors import BadArgument
from imessage_hub.history import naming, timeline
from imessage_hub.history.details import complete
from imessage_hub.history.search.find import build_query
from imessage_hub.history.search.query import Has
from imessage_hub.operations.common import AnyChat, End, Sender, Start
from imessage_hub.operations.operation import Run, operation
from imessage_hub.operations.pages import Messages
from imessage_hub.operations.parameter import About

_MOST = 200
_QUICKLY_INDEXED = 30_000


@operation(lane="search")
def find(
    run: Run,
    query: Annotated[str, About("A question or a few words", example="Where is dinner?")],
    *,
    chat: AnyChat = None,
    sender: Sender = None,
    start: Start = None,
    end: End = None,
    has: Has | None = None,
    limit: Annotated[int, About(least=1)] = 10,
    with_around: Annotated[bool, About("Add the lines around each", is_internal=True)] = False,
) -> Messages:
    """Find what someone half remembers, best first. Forgives typos and word forms: use it for any question about
    past messages."""
    from imessage_hub.history.ranking import lexicon, rank  # numpy takes 60 ms to import

    if limit > _MOST:
        raise BadArgument(f"limit must be from 1 to {_MOST}. For every match, use search.", "limit")
    layers, models = run.hub.indexed_words(), run.hub.models  # before the snapshot, since the first time is slow
    view, (first, last) = run.view, parse_period(start, end)
    chats = chat_ids(run, chat)
    filters = build_query(view, "", chats=chats, sender=sender, has=has, start=first, end=last, may_be_empty=True)
    found = rank.best(view, lexicon.Lexicon(view, layers), query, filters, limit, models)
    complete(view, found)
    return Messages(
        found, around=timeline.around(view, found) if with_around else (), has_unread_files=run.hub.has_unread_files
    )


def nearest_spellings(run: Run, typed: str) -> list[str]:
    """Nobody should wait for a hint, so a large archive gives none while its words are being indexed."""
    is_large = queries.highest_id(run.view.reader) > _QUICKLY_INDEXED
    if is_large and not (run.hub.has_words and run.hub.words.is_at_hand()):
        return []
    from imessage_hub.history.ranking.lexicon import Lexicon

    return Lexicon(run.view, run.hub.words.layers()).nearest(typed)


def chat_ids(run: Run, typed: str | None) -> list[int] | None:
    """The chats that a name stands for, noted as the audit log's target. None stands for all chats."""
    if typed is None:
        return None
    ids = [chat.id for chat in naming.find_chats(run.view, typed, guess=True)]
    run.audit["target"] = f"chat:{ids[0]}"
    return ids
