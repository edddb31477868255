"""Looking for a rare word without an index. Reading only the words is twice as fast as streaming whole rows."""

from collections.abc import Iterator
from operator import itemgetter

import stringzilla

from imessage_hub.apple import queries, searchable
from imessage_hub.core.model import Position
from imessage_hub.history.archive import View
from imessage_hub.history.search.query import EDGE, Query, all_folded
from imessage_hub.history.search.segment import Hit, read_segments, scan_all


def sift(view: View, query: Query, before: Position, block_size: int) -> Iterator[Hit]:
    """Newest first. Rows are read by id, so a hit waits until no row that is still to be read can be newer."""
    reader, needle = view.reader, query.needles[0].strip(EDGE)
    blocks, waiting, count = searchable.occupied_blocks(reader, block_size), list[Hit](), 4
    while blocks:
        blocks, highest, count = blocks[:-count], blocks[-count:], 2 * count
        for block in highest:
            ids = _holding(view, needle, range(block * block_size, (block + 1) * block_size))
            waiting += scan_all(read_segments(view.archive, reader, ids), query, before)
        newest_left = queries.newest_date_below(reader, highest[0] * block_size, before[0]) if blocks else -1
        waiting.sort(key=itemgetter(0))
        while waiting and waiting[-1][0][0] > newest_left:
            yield waiting.pop()
        if newest_left < query.after[0]:
            return


def _holding(view: View, needle: bytes, ids: range) -> list[int]:
    """The rows that have the needle in their text or other words, and all whose files' text is searched too."""
    rows, texts, others = searchable.read_words(view.reader, view.archive.folders, ids)
    entries = all_folded([*texts, *("\0".join(words).encode() for words in others.words.values())])
    found = set(others.words if view.archive.file_texts else ())
    if stringzilla.find(EDGE.join(entries), needle) >= 0:
        found.update(row for row, entry in zip((*rows, *others.words), entries, strict=True) if needle in entry)
    return sorted(found)
