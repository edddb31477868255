"""Statistics as short lines for a model."""

from imessage_hub.formats import statistics, transcript
from imessage_hub.history.statistics.model import Statistics
from imessage_hub.mcp import size
from imessage_hub.mcp.compact import compact
from imessage_hub.mcp.documents import Arguments

_MOST_TOKENS = 1500


@compact.of("stats")
def _statistics(found: Statistics, _: Arguments) -> str:
    """Names and texts are cut shorter until it fits."""
    for most in range(statistics.NAME_BYTES, 0, -4):
        text = _text(found, most)
        if size.excess([text] * (size.MOST_TOKENS // _MOST_TOKENS)) <= 1:
            break
    return text


def _text(found: Statistics, most: int) -> str:
    lines = [transcript.LEGEND, *filter(None, [found.read_as]), statistics.headline(found)]
    if found.by_month:
        for heading, counts in (statistics.periods(found) | {"By weekday": found.by_weekday}).items():
            lines.append(f"{heading}: {', '.join(f'{label} {count}' for label, count in counts.items())}")
        lines.append(f"By local hour, 0 to 23: {' '.join(map(str, found.by_hour))}")
    for heading, listed in statistics.partners(found).items():
        lines.append(f"{heading} (sent/received):")
        for one in listed:
            since = f", last {one.last_day}" * (listed is found.gone_quiet)
            lines.append(f"chat {one.chat_id} {statistics.short(one.name, most)} {one.sent}/{one.received}{since}")
    return "\n".join((*lines, *statistics.habits(found, most)))
