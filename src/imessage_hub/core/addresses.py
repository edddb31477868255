"""Phone numbers and emails in any spelling, reduced to one comparable form."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal

AddressKind = Literal["phone", "email", "other"]

_EMAIL = re.compile(r"[^@\s;]+@[^@\s;.]+(?:\.[^@\s;.]+)+")
_PHONE = re.compile(r"\+?[0-9]{3,15}")
_PUNCTUATION = re.compile(r"[\s()./\-\u2010-\u2015\u2212]")
# Contacts wraps copied numbers in direction marks.
_MARKS = re.compile("[\u200b-\u200f\u202a-\u202e\u2066-\u2069\ufeff]")
_SMS_MARKER = re.compile(r"\((?:sms[a-z_]*|filtered)\)$")
_SCHEME = re.compile(r"^(?:tel|mailto|sms):")
_LONGEST_SHORT_CODE = 6


def bare(raw: str) -> tuple[AddressKind, str]:
    """The kind of address, and its spelling without case or punctuation."""
    text = _MARKS.sub("", unicodedata.normalize("NFKC", raw)).strip()
    lowered = _SCHEME.sub("", text.lower())
    if len(lowered) <= 254 and _EMAIL.fullmatch(lowered) and lowered.isprintable():
        return "email", lowered
    digits = _PUNCTUATION.sub("", _SMS_MARKER.sub("", lowered))
    return ("phone", digits) if _PHONE.fullmatch(digits) else ("other", text)


def kind_of(raw: str) -> AddressKind:
    return bare(raw)[0]


@lru_cache(maxsize=32768)
def canonical(raw: str, region: str) -> str:
    """E.164 for a whole number, lower case for an email. A short code equals only itself."""
    kind, value = bare(raw)
    if kind != "phone":
        return value.lower()
    if len(value) < 5:
        return value
    import phonenumbers  # 15 ms, which a command that meets only stored handles never pays

    try:
        number = phonenumbers.parse(value, region)
    except phonenumbers.NumberParseException:
        return value
    whole = phonenumbers.is_possible_number_with_reason(number) == phonenumbers.ValidationResult.IS_POSSIBLE
    is_doubtful = len(value) <= _LONGEST_SHORT_CODE or number.italian_leading_zero  # or a zero too many
    if not whole or (is_doubtful and not phonenumbers.is_valid_number(number)):
        return value
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)


def stored_key(handle: str, region: str) -> str:
    """`canonical` for a handle from Apple's stores, which is nearly always E.164 already."""
    return handle if handle.startswith("+") and handle[1:].isdigit() else canonical(handle, region)


def is_short_code(key: str) -> bool:
    """A machine's sender id: a few digits, a brand name or a business chat."""
    return "@" not in key and not key.startswith("+") and not (key.isdigit() and len(key) > 8)


def is_reachable(key: str) -> bool:
    """Whether Messages could deliver to this canonical address."""
    kind = kind_of(key)
    if kind != "phone":
        return kind == "email"
    return len(key) >= 8 if key.startswith("+") else len(key) <= _LONGEST_SHORT_CODE
