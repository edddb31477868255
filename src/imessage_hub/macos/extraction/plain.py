"""Files that are text: notes and tables in any encoding, invitations and contact cards."""

import io
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

import chardet

from imessage_hub.core.errors import UnsafeMedia
from imessage_hub.macos.extraction import Reading

_MAX_BYTES = 10 << 20
"""In any encoding, this holds more characters than a result may."""
_CARD_NOISE = ("VERSION", "PRODID", "UID", "REV", "PHOTO", "LOGO", "SOUND", "KEY", "X-IMAGE", "X-ADDRESSING", "X-AB")
_DAMAGED_LINE = "A damaged line of this card was not read."
_CARD_LABELS = {"FN": "Name", "N": "Name", "TEL": "Phone", "ADR": "Address", "ORG": "Company", "BDAY": "Birthday"}


def text(path: Path, reading: Reading) -> Iterator[str]:
    yield _decoded(path)
    if path.stat().st_size > _MAX_BYTES:
        reading.leave_out("Only the first 10 MiB were read.")


def calendar(path: Path, reading: Reading) -> Iterator[str]:
    from icalendar import Calendar

    # As bytes, because icalendar opens a string that names a file.
    for whole in Calendar.from_ical(_whole(path).encode(), multiple=True):
        for event in whole.walk(select=lambda part: part.name in ("VEVENT", "VTODO", "VJOURNAL")):
            if event.errors:
                reading.leave_out("A damaged line of this invitation was not read.")
            cancelled = whole.get("METHOD") == "CANCEL" or event.get("STATUS") == "CANCELLED"
            lines = [("Status", "cancelled" * cancelled), *_event_lines(event)]
            yield "".join(f"{label}: {value}\n" for label, value in lines if value) + "\n"


def cards(path: Path, reading: Reading) -> Iterator[str]:
    for lines in _lines_by_card(_whole(path), reading):
        card = _parsed_card(lines)
        if card is None:
            reading.leave_out(_DAMAGED_LINE)
            card = _parsed_card([line for line in lines if _parsed_card([line]) is not None])
        # Apple puts a label of the owner's choosing on a line of its own, in the same group.
        labels = {line.group: line.value.strip("_$!<>") for line in card.contents.get("x-ablabel", ())}
        for line in card.lines():
            is_noise = line.name.startswith(_CARD_NOISE) and line.name not in ("X-ABDATE", "X-ABRELATEDNAMES")
            if is_noise or isinstance(line.value, bytes) or (line.name == "N" and card.getChildValue("fn")):
                continue
            kinds = [labels.get(line.group, ""), *line.params.get("TYPE", ()), *line.singletonparams]
            kind = ", ".join(kind.lower() for kind in kinds if kind.lower() not in ("", "pref", "internet", "voice"))
            label = _CARD_LABELS.get(line.name) or line.name.removeprefix("X-AB").removeprefix("X-").capitalize()
            if value := _card_value(line):
                yield f"{label} ({kind}): {value}\n" if kind else f"{label}: {value}\n"
        yield "\n"


def _lines_by_card(text: str, reading: Reading) -> Iterator[list[str]]:
    """Each card's unfolded lines, without its BEGIN and END. A card may hold another, for an assistant."""
    from vobject.base import getLogicalLines

    if "BEGIN:VCARD" not in text.upper():
        raise UnsafeMedia("This file holds no contact card, whatever its type says. Ask for the original.")
    unfinished: list[list[str]] = []
    for line, _ in getLogicalLines(io.StringIO(text), allowQP=True):
        if line.strip().upper() == "BEGIN:VCARD":
            unfinished.append([])
        elif not unfinished:
            reading.leave_out(_DAMAGED_LINE)
        elif line.strip().upper() == "END:VCARD":
            yield unfinished.pop()
        else:
            unfinished[-1].append(line)
    if unfinished:
        reading.leave_out("A card has no end, so it may be incomplete.")
    yield from unfinished


def _parsed_card(lines: list[str]) -> Any:
    """None if a line is damaged. vobject can skip lines itself, but only some kinds, and it logs their text."""
    import vobject

    try:
        return vobject.readOne("\n".join(("BEGIN:VCARD", *lines, "END:VCARD")), allowQP=True)
    except Exception:  # it passes on the errors of each decoder
        return None


def _card_value(line: Any) -> str:
    if line.name in ("N", "ADR"):
        return " ".join(str(line.value).replace("\n", ", ").split()).strip(", ")
    return ", ".join(filter(None, line.value)) if isinstance(line.value, list) else str(line.value).strip()


def _event_lines(event: Any) -> Iterator[tuple[str, object]]:
    yield from (("Event", title) for title in _each(event, "SUMMARY"))
    for label, name in (("Starts", "DTSTART"), ("Ends", "DTEND"), ("Lasts", "DURATION"), ("Due", "DUE")):
        yield from ((label, _time(value, name)) for value in _each(event, name))
    yield from (("Repeats", rule.to_ical().decode()) for rule in _each(event, "RRULE"))
    yield from (("Place", place) for place in _each(event, "LOCATION"))
    for name in ("ORGANIZER", "ATTENDEE"):
        for person in _each(event, name):
            # A name with a comma that is not quoted is parsed as a list.
            called = ", ".join(person.name) if isinstance(person.name, list) else person.name
            yield name.capitalize(), f"{called} <{person.email}>" if called else person.email
    for label, name in (("Link", "URL"), ("Description", "DESCRIPTION")):
        yield from ((label, value) for value in _each(event, name))


def _each(event: Any, name: str) -> list[Any]:
    """The values of a property that could be parsed."""
    found = event.get(name, [])
    return [] if name in dict(event.errors) else found if isinstance(found, list) else [found]


def _time(value: Any, name: str) -> str:
    when = value.dt
    if isinstance(when, datetime):
        return f"{when:%Y-%m-%d %H:%M} {value.params.get('TZID') or when.tzname() or ''}".strip()
    if isinstance(when, date) and name == "DTEND":
        when -= timedelta(days=1)  # the file names the day after the last
    return str(when)


def _whole(path: Path) -> str:
    if path.stat().st_size > _MAX_BYTES:
        raise UnsafeMedia("An invitation or a contact card may have at most 10 MiB. Ask for the original.")
    return _decoded(path).replace("\r\n", "\n").replace("\r", "\n")


def _decoded(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(_MAX_BYTES + 1)  # the extra byte tells chardet that the last character may be cut
    # On short files, the encodings of DOS and mainframes would only add wrong guesses.
    era = chardet.EncodingEra.MODERN_WEB
    encoding = chardet.detect(data, encoding_era=era, max_bytes=_MAX_BYTES, prefer_superset=True)["encoding"]
    if encoding is None:
        raise UnsafeMedia("This file is not text, whatever its type says. Ask for the original.")
    return data.decode(encoding, "replace").removeprefix("\ufeff")
