"""Whether a message's folded words hold a link, with or without its scheme."""

import re

# A full stop without a space after it is a common slip, so only endings that are seldom words count alone.
_ENDINGS = b"""com org net edu gov mil info biz io co ai app dev xyz tv fm gg ly eu uk ca au nz de fr nl ch se dk fi
pl cz pt br mx ar cl jp kr cn tw hk sg ru ua tr gr ie il ir za""".split()
_WORD_ENDINGS = b"shop store site online blog news link page live tech club social".split()
_ENDING = rb"(?:(?:%b)(?![\w-])|(?:[a-z]{2}|%b)(?=/\w))" % (b"|".join(_ENDINGS), b"|".join(_WORD_ENDINGS))
DOT, SLASH = b"./"
"""An entry with neither holds no link."""
_INNER_DOT = re.compile(rb"\.[^ .\0]")
_WEB_HOST = re.compile(rb"www\.(?<![\w@]www\.)[^ .\0]")
_DOT_AND_ENDING = re.compile(rb"\." + _ENDING)
# The looks to either side rule out both halves of an email address.
_DOMAIN = re.compile(rb"(?<![\w@+-])(?<![\w-]\.)(?:[a-z0-9-]{1,63}\.){1,8}" + _ENDING + rb"(?![\w.+-]{0,64}@)")


def mentions_link(text: bytes, entry: bytes) -> bool:
    """A bare domain counts only in the text, because the rest of the entry holds file names."""
    if entry.find(b"://") >= 0:
        return True
    if not _INNER_DOT.search(entry):
        return False
    return bool(_WEB_HOST.search(entry) or (_DOT_AND_ENDING.search(text) and _DOMAIN.search(text)))
