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
_SMS_MARKERS = re.compile(r"(?:\((?:sms[a-z_]*|filtered)\))+$", re.IGNORECASE)
_SCHEME = re.compile(r"^(?:tel|mailto|sms):")
_LONGEST_SHORT_CODE = 6
_NORTH_AMERICAN = re.compile(r"(?:\+?1)?([2-9][0-9]{9})")
_RCS_BUSINESS = "@rbm.goog"


def without_markers(raw: str) -> str:
    """The SMS filter appends its verdict to a sender's id, once for each time that it ran."""
    return _SMS_MARKERS.sub("", raw) if raw.endswith(")") else raw


def bare(raw: str) -> tuple[AddressKind, str]:
    """The kind of address, and its spelling without case or punctuation."""
    text = without_markers(_MARKS.sub("", unicodedata.normalize("NFKC", raw)).strip())
    lowered = _SCHEME.sub("", text.lower())
    if len(lowered) <= 254 and _EMAIL.fullmatch(lowered) and lowered.isprintable():
        return "email", lowered
    digits = _PUNCTUATION.sub("", lowered.replace("(0)", "") if lowered.startswith(("+", "00")) else lowered)
    if not digits.isascii():
        digits = "".join(str(unicodedata.decimal(digit, digit)) for digit in digits)
    return ("phone", digits) if _PHONE.fullmatch(digits) else ("other", text)


def kind_of(raw: str) -> AddressKind:
    return bare(raw)[0]


@lru_cache(maxsize=32768)
def canonical(raw: str, region: str) -> str:
    """E.164 for a whole number, lower case for an email. A short code equals only itself."""
    if region in ("US", "CA") and (found := _NORTH_AMERICAN.fullmatch(raw)):
        return f"+1{found[1]}"
    kind, value = bare(raw)
    if kind != "phone":
        return value.lower()
    if len(value) < 5:
        return value
    if (region in ("US", "CA") or value[0] == "+") and (found := _NORTH_AMERICAN.fullmatch(value)):
        return f"+1{found[1]}"
    # People store the prefix of wherever they were at the time, or leave the plus out.
    abroad = [] if value[0] == "+" else [re.sub(r"^(?:0011|011|00)?", "+", value)] * (len(value) > 10)
    readings = [*(_international(text, region) for text in (_without_old_mexican_prefix(value, region), *abroad))]
    best = next((key for key, is_valid in readings if is_valid), None) or readings[0][0]
    return _with_mobile_digit(best or (readings[-1][0] if value.startswith("00") else None) or value)


@lru_cache(maxsize=4096)  # a card's number is compared with each handle that ends like it
def _international(text: str, region: str) -> tuple[str | None, bool]:
    """E.164 if it is a whole number, and whether such a number exists."""
    import phonenumbers  # 15 ms, which a command that meets only stored handles never pays

    try:
        number = phonenumbers.parse(_with_mobile_digit(text) if text.startswith("+52") else text, region)
    except phonenumbers.NumberParseException:
        return None, False
    is_valid = phonenumbers.is_valid_number(number)
    whole = phonenumbers.is_possible_number_with_reason(number) == phonenumbers.ValidationResult.IS_POSSIBLE
    is_doubtful = len(text) <= _LONGEST_SHORT_CODE or number.italian_leading_zero  # or a zero too many
    if not whole or (is_doubtful and not is_valid):
        return None, False
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164), is_valid


def _without_old_mexican_prefix(value: str, region: str) -> str:
    """Until 2019 a Mexican dialled 044, 045 or 01 first."""
    return re.sub(r"^(?:04[45]|01)(?=[0-9]{10}$)", "", value) if region == "MX" else value


def _with_mobile_digit(key: str) -> str:
    """Mexico's mobiles once had a 1 after the country code, and Argentina's have a 9 that people leave out."""
    if key.startswith("+521") and len(key) == 14:
        return f"+52{key[4:]}"
    return f"+549{key[3:]}" if key.startswith("+54") and len(key) == 13 else key


def spellings(key: str) -> tuple[str, ...]:
    """The canonical address, and the other form of it that a stored grant may hold."""
    if key.startswith("+52") and len(key) == 13:
        return key, f"+521{key[3:]}"
    return (key, f"+54{key[4:]}") if key.startswith("+549") and len(key) == 14 else (key,)


def stored_key(handle: str, region: str) -> str:
    """`canonical` for a handle from Apple's stores, which is nearly always E.164 already."""
    if handle.startswith("+") and handle[1:].isdigit():
        return _with_mobile_digit(handle) if handle[1] == "5" else handle
    return canonical(handle, region)


def ending(address: str) -> str:
    """Equal for all spellings of one address, and found without parsing it."""
    if "@" in address:
        return address.lower() if address.isascii() and ":" not in address else bare(address)[1].lower()
    return (address if address[1:].isdigit() and address.isascii() else bare(address)[1].lower())[-6:]


def is_national_form(typed: str, region: str, key: str) -> bool:
    """Whether a number that makes no sense at home is this foreign one without its country code."""
    digits = bare(typed)[1]
    if not key.startswith("+") or not digits.isdigit() or len(digits) < 8 or _international(digits, region)[1]:
        return False
    import phonenumbers

    try:
        theirs = phonenumbers.region_code_for_country_code(phonenumbers.parse(key).country_code or 0)
    except phonenumbers.NumberParseException:
        return False
    return key == f"+{digits}" or canonical(digits, theirs) == key


def is_machine(key: str) -> bool:
    """A short code, a brand name, or a business on RCS or Apple's Messages for Business."""
    if "@" in key:
        return key.endswith(_RCS_BUSINESS)
    return not key.startswith("+") and not (key.isdigit() and len(key) > 8)


def is_reachable(key: str) -> bool:
    """Whether Messages could deliver to this canonical address."""
    kind = kind_of(key)
    if kind != "phone":
        return kind == "email"
    return len(key) >= 8 if key.startswith("+") else len(key) <= _LONGEST_SHORT_CODE
