"""Statistics for a person, with bars."""

from collections.abc import Sequence

from imessage_hub.cli.display import Arguments, display
from imessage_hub.cli.screen import padded, print_entry, print_line, print_note
from imessage_hub.formats import statistics
from imessage_hub.history.statistics.model import Statistics

_WIDEST_BAR = 24


def _bars(heading: str, rows: Sequence[tuple[str, int, str]]) -> None:
    """Each row is a label, a count and a remark."""
    print_line((f"\n{heading}", "bold"))
    width, most = max(len(label) for label, _, _ in rows), max(count for _, count, _ in rows)
    for label, count, remark in rows:
        bar = "█" * -(-count * _WIDEST_BAR // most)
        print_line((f"  {padded(label, width)} {count:>{len(f'{most:,}')},} ", ""), (bar, "cyan"), (remark, "dim"))


@display.of("stats")
def _statistics(found: Statistics, _: Arguments) -> None:
    print_line((statistics.headline(found), "bold"))
    if found.by_month:
        by_hour = {f"{hour:02}:00": count for hour, count in enumerate(found.by_hour)}
        for heading, counts in (
            statistics.periods(found) | {"By weekday": found.by_weekday, "By hour": by_hour}
        ).items():
            _bars(heading, [(label, count, "") for label, count in counts.items()])
    for heading, listed in statistics.partners(found).items():
        remarks = [f" last {one.last_day}" if listed is found.gone_quiet else f" {one.sent:,} sent" for one in listed]
        rows = zip(listed, remarks, strict=True)
        _bars(heading, [(statistics.short(one.name), one.sent + one.received, remark) for one, remark in rows])
    print()
    for line in statistics.habits(found):
        label, _colon, rest = line.partition(": ")
        print_entry([(f"{label}: ", "bold")], [[(rest, "")]], gutter="")
    if found.read_as:
        print_note(found.read_as)
