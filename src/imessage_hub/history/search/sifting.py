"""Looking for a rare word without an index. Reading only the words is twice as fast as streaming whole rows."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial

import stringzilla

from imessage_hub.apple import queries, searchable
from imessage_hub.apple.chatdb import Reader
from imessage_hub.core.model import Position
from imessage_hub.history.archive import Archive, View
from imessage_hub.history.search.helpers import in_helpers
from imessage_hub.history.search.query import EDGE, Query, all_folded

_READ_ALONE = 12
"""Most searches end within this many blocks, before other processes would have started."""


def sift(view: View, query: Query, block_size: int) -> Iterator[list[int]]:
    """The rows that may match, in batches from the newest back.

    Rows are read by id, so each waits until no row that is still to be read can be newer."""
    reader, holding = view.reader, partial(_holding, query.needles[0].strip(EDGE))
    blocks = [searchable.ids_in(block, block_size) for block in searchable.occupied_blocks(reader, block_size)][::-1]
    waiting: list[Position] = []
    with closing(in_helpers(view.archive.settings, holding, blocks[_READ_ALONE:])) as helped:
        for count, ids in enumerate(blocks, 1):
            found = next(helped, None) if count > _READ_ALONE else None
            waiting += holding(view.archive, reader, ids) if found is None else found
            is_last = count == len(blocks)
            # Asking what is left walks back through every date so far, so it is done ever more seldom.
            if is_last or (count >= 4 and count.bit_count() == 1):
                newest_left = -1 if is_last else queries.newest_date_below(reader, ids.start, query.before[0])
                ready = [row for date, row in sorted(waiting, reverse=True) if date > newest_left]
                waiting = [place for place in waiting if place[0] <= newest_left]
                yield from (ready[start : start + block_size] for start in range(0, len(ready), block_size))
                if newest_left < query.after[0]:
                    return


def _holding(needle: bytes, archive: Archive, reader: Reader, ids: range) -> list[Position]:
    """The rows that have the needle in their text or other words, and all whose files' text is searched too."""
    rows, texts, others = searchable.read_words(reader, archive.folders, ids)
    entries = all_folded([*texts, *("\0".join(words).encode() for words in others.words.values())])
    found = set(others.words if archive.file_texts else ())
    if stringzilla.find(EDGE.join(entries), needle) >= 0:
        found.update(row for row, entry in zip((*rows, *others.words), entries, strict=True) if needle in entry)
    return [(date, row) for row, date in queries.dates_of(reader, found).items()]
