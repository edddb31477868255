"""Words for what a contact card says besides its numbers."""

from imessage_hub.core import clock
from imessage_hub.core.model import Person
from imessage_hub.formats.wording import Quote


def details_of(person: Person, quote: Quote) -> list[str]:
    details = [f"birthday {person.birthday.lstrip('-')}"] if person.birthday else []
    for kind, entries in (("date", person.dates), ("address", person.postal_addresses), ("relation", person.relations)):
        details += [f"{kind} {quote(f'{one.label}: {one.value}' if one.label else one.value)}" for one in entries]
    return details + ([f"last talked {clock.local(person.last_talked):%Y-%m-%d}"] if person.last_talked else [])
