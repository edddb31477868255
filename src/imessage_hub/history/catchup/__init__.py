"""What the owner missed or still owes, person by person."""

from collections.abc import Callable
from datetime import date, timedelta

from imessage_hub.core import clock
from imessage_hub.history.archive import View
from imessage_hub.history.catchup.result import Birthday, CatchUp, Item, MissedSend, first_that_fit, left_out_of
from imessage_hub.history.people import birthdays_ahead, visible_people

__all__ = ["Birthday", "CatchUp", "Item", "MissedSend", "catch_up"]

_BIRTHDAY_DAYS = 2
_MOST_BIRTHDAYS = 20


def catch_up(view: View, days: int, skip: int, budget: int, size_of: Callable[[Item], int]) -> CatchUp:
    """Unread messages of any age; calls, failures and unanswered messages of the last `days`."""
    # Every command imports the result's types, and only this one should pay for compiling the rules.
    from imessage_hub.history.catchup.choosing import with_messages
    from imessage_hub.history.catchup.ledger import Ledger

    since = max(0, clock.now() - days * clock.DAY)
    ledger = Ledger(view)
    ledger.add_unread()
    ledger.add_turns(since)
    ledger.add_failures(since)
    problem = ledger.add_calls(since)
    waiting = (item for item in ledger.items.values() if item.unread or item.reasons)
    pressing = sorted(waiting, key=Item.urgency, reverse=True)[skip:]
    shown = first_that_fit(with_messages(view, pressing), budget, size_of)
    rest = [*map(left_out_of, pressing[len(shown) :])]
    birthdays = [] if skip else _birthdays(view)
    return CatchUp(shown, rest, skip, problem, birthdays[:_MOST_BIRTHDAYS], len(birthdays[_MOST_BIRTHDAYS:]))


def _birthdays(view: View) -> list[Birthday]:
    today = date.today()

    def collect() -> list[Birthday]:
        return [
            Birthday(person.name[:100], str(today + timedelta(days)), days)
            for days, person in birthdays_ahead(visible_people(view), today, _BIRTHDAY_DAYS)
            if person.name and person.id not in view.contacts.me
        ]

    return view.directory.remember(("birthdays", view.grant.chats, today), collect)
