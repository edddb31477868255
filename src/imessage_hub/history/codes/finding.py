"""Which stretches of a text are one-time codes. Each is judged by a bounded window, so time grows with the text."""

import re
from bisect import bisect_left
from collections.abc import Iterator

from imessage_hub.history.codes import words
from imessage_hub.history.codes.links import LINK, sign_in_links

_CANDIDATE = re.compile(
    r"""(?x) (?<![A-Za-z0-9])
    (?: (?: \d(?:[ -]\d){3,7} | \d{3}(?:[ -]\d{3}){2} | \d{3,4}(?:[ .-]|\ -\ )\d{3,4} | \d\d(?:[ -]\d\d){1,3} )
      | [a-z0-9](?:\ [a-z0-9]){5,7} | [A-Z0-9]{3,5}(?:-[A-Z0-9]{3,5}){1,3} | [a-z0-9]{3,5}-[a-z0-9]{3,5}
      | [A-Za-z0-9]{4,16} ) (?![A-Za-z0-9])"""
)
_GLUED = re.compile(r"(?i)(?:(?<=otp)|(?<=code)|(?<=pin)|(?<=\bis))(?=\d{4})|(?<=\d{4})(?=is )")
_LONE = re.compile(r"(?:[^\w$€£¥₹]{0,4}|[\[【]\w{2,20}[\]】] ?)(?:[A-Z]{1,3}-)?(\d{3}[ -]?\d{3})\W{0,3}")
_SIX_DIGITS = re.compile(r"\d{6}")
_PROMOTION = re.compile(r"[A-Z]{4,12}\d{1,4}")
_IS = r"is|es|e|est|ist|lautet|to|jest|je|la|adalah|ialah|er|ar|on|это|هو|הוא|היא|है|คือ|是|为|為|は|는|은"
_OPENERS = r"""[\s:=#"'“«「『【(\[*—-]"""
_JOINS = re.compile(rf"[^\W\d]{{0,4}}?{_OPENERS}{{0,4}}(?:(?:{_IS}){_OPENERS}{{0,4}})?")
_INTRODUCES = re.compile(rf"(?:[:=]|(?<![a-z])(?:{_IS})){_OPENERS}{{0,4}}$")
_NAMED_AFTER = re.compile(rf"[\s\])\"-]{{0,3}}(?:{_IS}|as|como|comme|als|—)(?![a-z])[^.!?\n]{{0,60}}")
_PASSWORD = re.compile(rf"[^.!?\n:]{{0,40}}?(?::|\s(?:{_IS}):?\s|[是为は]:?)\s{{0,3}}([!-~]{{5,64}})(?![!-~])")
_NEW_SENTENCE = re.compile(r"(?:^|[^\d\s]{3})[.!?] |\d[.!?] |[。\n].")
_RUNS_ON_BEFORE = re.compile(
    r"(?:\d[-.,/]|\d\d:(?<!\.\d\d:)(?<!\d{3}:)|\+|\+\d{1,3} |\(\d{3}\) |[*•]|\b\d{3} (?<=[ -]\d{3} ))$"
)
_RUNS_ON_AFTER = re.compile(r"[-/:]\d|[.,]\d(?:\d?(?![\d\u4e00-\u9fff])|\d\d)|\*+\d")
_NOT_A_CODE = re.compile(r"[Xx]+\d+|\d+(?:st|nd|rd|th|am|pm|AM|PM|mins?|hrs?|GB|MB)|(?i:rs|inr|usd|eur|rp|ksh)\d+")
_DAY = re.compile(r"(?:[0-2]\d|3[01])-(?:[0-2]\d|3[01])(?:-\d\d)?")
_REGION = re.compile(r"(?:, [A-Z]{2} |\b[A-Z][a-z]{2,15},? [A-Z]{2} )$")
_STREET = re.compile(r"(?: [A-Z][a-z]{0,15}){1,3} (?:St|Ave|Rd|Blvd|Dr|Street|Avenue|Road|Way|Lane)\b")
_SHOUTED = frozenset(
    "STOP HELP NEVER ONLY CODE THIS YOUR WITH SHARE ANYONE FROM VALID PLEASE NOTE INFO BELOW WRONG READY".split()  # noqa: SIM905
)
"""Words that services write in capitals, and that are no codes."""
_UNPRONOUNCEABLE = re.compile(r"(?i)[b-df-hj-np-tv-xz]{4}")
_OFFERS = ("use code ", "with code ", "use code: ", "with code: ")
_NEAR, _FAR = 40, 200


def secrets_in(text: str, *, machine: bool) -> set[str]:
    """Codes, temporary passwords and the paths of sign-in links, as the text spells them."""
    cased, folded = (text, text.lower()) if text.isascii() else map(text.translate, (words.CASED, words.FOLDED))
    found = list(sign_in_links(cased, folded, machine=machine)) if "/" in folded else []
    if lone := _LONE.fullmatch(cased):
        found.append(lone.span(1))
    elif machine or words.NOUN.search(folded) or words.SIGN_IN.search(folded) or _SIX_DIGITS.search(folded):
        found += _Reading(cased, folded, machine).secrets()
    return {text[start:end] for start, end in found}


class _Reading:
    def __init__(self, cased: str, folded: str, machine: bool) -> None:
        if "/" in folded:
            cased, folded = _without_links(cased, folded)
        self.cased, self.folded, self.machine = cased, folded, machine
        self.is_one_time = words.ONE_TIME.search(folded)
        self.is_proof = self.is_one_time or words.PROOF.search(folded)
        self.is_sale = not self.is_proof and words.SALE.search(folded)
        self.nouns = [noun.span() for noun in words.NOUN.within(folded).finditer(folded) if self._counts(*noun.span())]

    def secrets(self) -> Iterator[tuple[int, int]]:
        yield from self._passwords()
        named, others = [], []
        for start, end in self._candidates():
            if self._is_named(start, end):
                named.append((start, end))
            elif not self._is_explained(start, end):
                others.append((start, end))
        yield from named
        # Beside a named code, only a second number of the usual length is in doubt.
        has_number = any(_digits(self.cased[start:end]) >= 4 for start, end in named)
        for start, end in others:
            if (not has_number or _digits(self.cased[start:end]) == 6) and self._is_likely(start, end):
                yield start, end

    def _before(self, place: int, reach: int = _NEAR) -> str:
        return self.folded[max(place - reach, 0) : place]

    def _counts(self, start: int, end: int) -> bool:
        """Not a postal code, a promotion's code or the code of a door."""
        if words.ONE_TIME.search(self.folded[start:end]):
            return True
        before = re.split(r"[.!?,:\n\]]", self._before(start, 16))[-1]
        beside = f"{before} {re.split(r'[.!?,:0-9]', self.folded[end : end + 18])[0]}"
        if words.PROOF.search(beside):
            return True
        if self.is_sale or (words.OTHER_KIND.search(beside) and not self.is_proof) or words.OTHER_KIND.search(before):
            return False
        return self.is_proof or not words.HOME.search(self._before(start, 80) + self.folded[start : end + 80])

    def _candidates(self) -> Iterator[tuple[int, int]]:
        for match in _CANDIDATE.finditer(self.cased):
            (start, end), token = match.span(), match[0]
            if glued := _GLUED.search(self.cased, start + 1, min(end + 1, len(self.cased))):
                start, end = (start, glued.start()) if token[0].isdigit() else (glued.start(), end)
            if not self.is_proof and _PROMOTION.fullmatch(token) and self._before(start).endswith(_OFFERS):
                continue
            if start < end and (self.nouns or _digits(token)) and not _NOT_A_CODE.fullmatch(token):
                yield start, end

    def _gaps(self, start: int, end: int, reach: int) -> tuple[str | None, str | None]:
        """The text since the last word for a code and until the next, where one is within reach."""
        place = bisect_left(self.nouns, (start, 0))
        last = self.nouns[place - 1][1] if place else -reach - 1
        following = self.nouns[place][0] if place < len(self.nouns) else end + reach + 1
        return (
            self.folded[last:start] if 0 <= start - last <= reach else None,
            self.folded[end:following] if 0 <= following - end <= reach else None,
        )

    def _is_named(self, start: int, end: int) -> bool:
        """As in "code: X", "the code for your card is X" and "X is your code"."""
        since, until = self._gaps(start, end, _FAR // 2)
        token = self.cased[start:end]
        if (since is None and until is None) or self._is_quantity(start, end):
            return False
        joined = since is not None and _JOINS.fullmatch(since) is not None
        introduced = since is not None and _INTRODUCES.search(since) is not None
        leads = until is not None and _NAMED_AFTER.fullmatch(until) is not None
        if not _digits(token):
            return self._is_letter_code(start, end, joined=joined, introduced=introduced, leads=leads)
        if not (token[0].isdigit() and token[-1].isdigit()) and not self._is_formal(start):
            return joined and (token.isupper() or not words.PASSWORD.search(self._before(start)))
        if introduced and _NEW_SENTENCE.search(since or ""):
            introduced = self._is_formal(start) and not words.LABEL_BEFORE.search(self._before(start))
        return joined or leads or (introduced and _digits(token) >= 2)

    def _is_formal(self, place: int) -> bool:
        """Whether it reads like a service, not like a friend."""
        return self.machine or self.is_proof or words.YOUR.search(self._before(place, 60))

    def _is_terse(self) -> bool:
        """A word for a code, one number and little else."""
        return len(self.cased) <= 80 and not words.CHAT.search(self.folded)

    def _is_letter_code(self, start: int, end: int, *, joined: bool, introduced: bool, leads: bool) -> bool:
        token = self.cased[start:end]
        if not (joined or introduced or leads) or token.upper() in _SHOUTED or words.NOUN.search(token.lower()):
            return False
        ends_sentence = self.cased[end : end + 1] in ("", ".", "\n", "。", ",")
        if token.isupper():
            stands_out = not self.cased[max(start - 12, 0) : start].isupper()
            if leads or (joined and stands_out) or (introduced and ends_sentence):
                return self._is_formal(start) or bool(_UNPRONOUNCEABLE.search(token.replace("-", "")))
            return False
        is_word = token[1:].islower() and not _UNPRONOUNCEABLE.search(token)
        after_colon = joined and self._before(start).rstrip().endswith(":") and self.is_proof
        return ends_sentence and (after_colon or (introduced and not is_word and self._is_formal(start)))

    def _is_quantity(self, start: int, end: int) -> bool:
        """An amount, or a piece of a date, a time, a phone number or a masked card."""
        before, after = self._before(start, 10).rpartition("\n")[2], self.folded[end : end + 12].partition("\n")[0]
        in_stars = before.endswith("*") and after.startswith("*")
        return bool(
            (_RUNS_ON_BEFORE.search(before) and not in_stars)
            or _RUNS_ON_AFTER.match(after)
            or words.MONEY_BEFORE.search(before)
            or words.UNIT_AFTER.within(after).match(after)
        )

    def _is_explained(self, start: int, end: int) -> bool:
        token, before = self.cased[start:end], self._before(start)
        if not _digits(token) or self._is_quantity(start, end):
            return True
        if words.LABEL_BEFORE.search(before):
            # In "verify your account with X", the account is not what the number names.
            offered = _digits(token) == 6 or before.endswith((": ", "with "))
            return not (offered and words.SIGN_IN.search(_NEW_SENTENCE.split(before)[-1]))
        if len(token) == 4 and token.startswith(("19", "20")) and words.DATE_BEFORE.search(before):
            return True
        is_phone = re.fullmatch(r"\d{3}[ .-]\d{4}", token) or re.match(r" \d{3}", self.folded[end : end + 4])
        is_address = _STREET.match(self.cased, end) or (
            len(token) == 5 and _REGION.search(self.cased[max(start - 24, 0) : start])
        )
        return bool(is_phone or is_address or _DAY.fullmatch(token))

    def _is_likely(self, start: int, end: int) -> bool:
        """For a number that nothing names and nothing explains."""
        token = self.cased[start:end]
        digits, before = _digits(token), self._before(start)
        is_number = not any(map(str.isalpha, token))
        if (is_number and not 4 <= digits <= 8) or (not is_number and not 5 <= len(token) <= 10):
            return False
        formal = self.machine or self.is_proof
        if self._gaps(start, end, _FAR if formal else 2 * _NEAR) != (None, None):
            return (is_number and (digits == 6 or self._is_formal(start) or self._is_terse())) or (
                formal and digits >= 2
            )
        entered = words.ENTER.search(before) and not self.is_sale
        if words.SIGN_IN.search(self._before(start, 60) + self.folded[start : end + 60]):
            offered = entered or _INTRODUCES.search(before)
            return bool(offered or (is_number and (self.machine or digits == 6)))
        if not self.machine:
            return (
                bool(entered or self.is_proof)
                and is_number
                and digits in (6, 7)
                and not words.HOME.search(self.folded[:_FAR])
            )
        if entered or len(self.cased) <= len(token) + 3:
            return True
        if not is_number or words.NOUN.search(before) or self.is_sale:
            return False
        # The language may be one that we lack, so the shape alone decides.
        alone = not self.folded[end : end + 3].strip(" .") and before.rstrip().endswith(":")
        return (digits == 6 and "." not in token) or alone or (start == 0 and token.isdigit() and digits > 4)

    def _passwords(self) -> Iterator[tuple[int, int]]:
        """A password that a service issues may hold any sign."""
        for start, end in self.nouns:
            if not words.PASSWORD.search(self.folded[start : end + 4]) or not self._is_formal(start):
                continue
            if match := _PASSWORD.match(self.folded, end):
                password = self.cased[match.start(1) : match.end(1)].rstrip(".,")
                is_word = password.rstrip("!?:").replace("-", "").isalpha() and password[1:].islower()
                issued = words.PROOF.search(self._before(start, 16) + self.folded[end : end + 14])
                is_last = match[1].endswith(".") or self.folded[match.end() : match.end() + 1] in ("", "\n")
                is_state = password.endswith(("ed", "ing", "valid", "correct", "ready"))
                if password.strip("~") and (not is_word or (issued and is_last and not is_state)):
                    yield match.start(1), match.start(1) + len(password)


def _without_links(cased: str, folded: str) -> tuple[str, str]:
    """A number in a link is judged with the link."""
    letters, plain = list(cased), list(folded)
    for link in LINK.finditer(folded):
        letters[link.start() : link.end()] = plain[link.start() : link.end()] = "~" * len(link[0])
    return "".join(letters), "".join(plain)


def _digits(token: str) -> int:
    return sum(map(str.isdigit, token))
