"""Which runs of four bytes a text holds, as a small bitmap. It rules out most segments for a rare word unread."""

from collections.abc import Sequence
from typing import NamedTuple

_MULTIPLIER = 2654435761
"""The top bits of a 32-bit number times this are a good hash of it."""
_MOST_TRIED = 24


class Grams(NamedTuple):
    bits: bytes
    shift: int

    @classmethod
    def of(cls, text: bytes) -> "Grams":
        import numpy as np  # a one-off search never gets here, and should not wait for the import

        width = min(max((len(text) // 4).bit_length(), 3), 24)
        runs = np.ndarray(max(len(text) - 3, 0), "<u4", text, strides=(1,))
        present = np.zeros(1 << width, bool)
        present[runs * np.uint32(_MULTIPLIER) >> np.uint32(32 - width)] = True
        return cls(np.packbits(present, bitorder="little").tobytes(), 32 - width)

    def may_hold(self, hashes: Sequence[int]) -> bool:
        """Never false for needles that the text has."""
        bits, shift = self
        for full in hashes:
            place = full >> shift
            if not bits[place >> 3] >> (place & 7) & 1:
                return False
        return True


def hashes_of(needles: Sequence[bytes]) -> list[int]:
    runs = (needle[start : start + 4] for needle in needles for start in range(min(len(needle) - 3, _MOST_TRIED)))
    return [int.from_bytes(run, "little") * _MULTIPLIER & 0xFFFFFFFF for run in runs]
