"""How the index's rows read to a caller who may not see one-time codes.

The index holds the codes, so a result that rests on rows that may have one must read those rows. Where there are
many, each is read only once, and its segment remembers what was legible. All else is read again each time.
"""

from collections.abc import Iterable
from itertools import islice

from imessage_hub.history.archive import View
from imessage_hub.history.files.found import load_with_text
from imessage_hub.history.search.query import as_seen
from imessage_hub.history.search.segment import AS_STORED, DIFFERS, UNCHECKED, Segment

FEW = 12
"""So many rows are read again in any case. A code is a rare word, and a later change may be what gives it away."""
_AT_ONCE = 500


def entries_of(view: View, ids: Iterable[int]) -> dict[int, bytes]:
    """By id, as this caller reads them now."""
    return {message.id: as_seen(message)[0] for message in load_with_text(view, ids)}


def check(view: View, rows: Iterable[tuple[Segment, int]]) -> None:
    """Gives a verdict on each of these rows. One that the caller can no longer read stays `UNCHECKED`."""
    assert not view.grant.codes  # with codes shown, every row would pass
    unchecked = ((segment, row) for segment, row in rows if segment.verdicts[row] == UNCHECKED)
    while some := list(islice(unchecked, _AT_ONCE)):
        ids = [segment.position(row)[1] for segment, row in some]
        for (segment, row), entry in zip(some, map(entries_of(view, ids).get, ids), strict=True):
            if entry == segment.words(row):
                segment.verdicts[row] = AS_STORED
            elif entry is not None:
                segment.legible[row], segment.verdicts[row] = entry, DIFFERS
