"""How the index's rows read to a caller who may not see one-time codes.

The index holds the codes. A row that may have one is read when a result first depends on it, and its segment keeps
the verdict.
"""

from collections.abc import Iterable
from itertools import islice

from imessage_hub.history.archive import View
from imessage_hub.history.files.found import load_with_text
from imessage_hub.history.search.query import as_seen
from imessage_hub.history.search.segment import AS_STORED, DIFFERS, UNCHECKED, Segment

_AT_ONCE = 500


def check(view: View, rows: Iterable[tuple[Segment, int]]) -> None:
    """Gives a verdict on each of these rows. One that the caller can no longer read stays `UNCHECKED`."""
    assert not view.grant.codes  # with codes shown, every row would pass
    unchecked = ((segment, row) for segment, row in rows if segment.verdicts[row] == UNCHECKED)
    while some := list(islice(unchecked, _AT_ONCE)):
        ids = [segment.position(row)[1] for segment, row in some]
        seen = {message.id: as_seen(message)[0] for message in load_with_text(view, ids)}
        for (segment, row), entry in zip(some, map(seen.get, ids), strict=True):
            if entry == segment.words(row):
                segment.verdicts[row] = AS_STORED
            elif entry is not None:
                segment.legible[row], segment.verdicts[row] = entry, DIFFERS
