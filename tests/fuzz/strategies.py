"""What the fuzz tests draw their inputs from."""

from hypothesis import settings
from hypothesis import strategies as st

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=8,
)
_SPLICES = st.sampled_from(
    [b"", b"\x82\xff\xff\xff\x7f", b"\x87" + b"\xff" * 8, b"\x84", b"\x85", b"\x86", b"\x92"]
) | st.binary(max_size=3)


def one_in(share):
    """For a slow test: that share of the usual number of examples."""
    return settings(max_examples=max(2, settings().max_examples // share))


@st.composite
def mutated(draw, seeds):
    """One of these valid files, with bytes put in, changed or cut out in up to four places."""
    blob = bytearray(draw(st.sampled_from(seeds)))
    for _ in range(draw(st.integers(1, 4))):
        at, splice = draw(st.integers(0, len(blob))), draw(_SPLICES)
        blob[at : at + draw(st.sampled_from([0, len(splice), len(splice), 9]))] = splice
    return bytes(blob)


def phrases(*pieces, between="", most=8):
    """Mostly the pieces that a parser knows, because random letters seldom get past its first check."""
    known = st.sampled_from(pieces)
    piece = st.integers(0, 7).flatmap(lambda roll: known if roll < 7 else st.text(max_size=3))
    return st.lists(piece, min_size=1, max_size=most).map(between.join)
