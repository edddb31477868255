"""Statistics in words, for the figures that a model and a person are told alike."""

from collections.abc import Iterator

from imessage_hub.core.text import counted, quoted
from imessage_hub.history.statistics.model import Partner, Statistics

NAME_BYTES, _MOST_MONTHS = 32, 24


def short(text: str, most: int = NAME_BYTES) -> str:
    """Quoted, and cut by bytes, because an escaped or rare character costs a model several tokens."""
    kept = text[:most]
    while len(quoted(kept).encode()) > most:
        kept = kept[:-1]
    return quoted(kept) + "…" * (kept != text)


def headline(found: Statistics) -> str:
    return f"Sent {found.sent}, received {found.received}, in {counted(found.conversations, 'conversation')}."


def periods(found: Statistics) -> dict[str, dict[str, int]]:
    """A long history is told by years, and only its end by months."""
    if len(found.by_month) <= _MOST_MONTHS:
        return {"By month": found.by_month}
    return {"By year": found.by_year, "By month, the last 12": dict([*found.by_month.items()][-12:])}


def partners(found: Statistics) -> dict[str, list[Partner]]:
    lists = {"Top people": found.top_people, "Top groups": found.top_groups, "Gone quiet": found.gone_quiet}
    return {heading: listed for heading, listed in lists.items() if listed}


def _wait(seconds: int | None) -> str:
    if seconds is None:
        return "none"
    return f"{seconds // 3600}h {seconds // 60 % 60}m" if seconds >= 3600 else f"{seconds // 60}m {seconds % 60}s"


def habits(found: Statistics, most: int = NAME_BYTES) -> Iterator[str]:
    if (started := found.started) and (waits := found.median_reply_seconds) and (started.me or started.them):
        yield f"Wrote first after 8 hours of silence: me {started.me}, them {started.them}"
        yield f"Median reply: me {_wait(waits.me)}, them {_wait(waits.them)}"
    for label, streak in (("Longest", found.longest_streak), ("Current", found.current_streak)):
        if streak:
            span = f"{streak.first_day} to {streak.last_day}"
            yield f"{label} streak: {counted(streak.days, 'day')} with {short(streak.name, most)}, {span}"
    for label, used in (("Tapbacks", found.tapbacks), ("Emoji", found.emoji)):
        for side, total, top in (("sent", used.sent, used.top_sent), ("received", used.received, used.top_received)):
            if total:
                commonest = ", ".join(f"{short(one, most)} {count}" for one, count in top.items())
                yield f"{label} {side}: {total} ({commonest})"
    for label, said in (("First", found.first_message), ("Last", found.last_message)):
        if said:
            when = (said.at or "undated")[:16].replace("T", " ")
            who = "Me" if said.from_me else short(said.sender, most)
            text = short(said.text, 4 * most) if said.text else "[no text]"
            yield f"{label}: #{said.msg_id} {when} in {short(said.chat_name, most)}, {who}: {text}"
