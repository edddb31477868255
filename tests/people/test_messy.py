"""Seeded address books and chat rows, as untidy as real ones, in which the test knows who is who."""

import random
from contextlib import suppress

import pytest

from imessage_hub.core.errors import HubError
from imessage_hub.core.grant import OWNER, Grant
from imessage_hub.history import naming
from imessage_hub.simulator.people import Card, add_cards, mark_as_childs
from tests.people.asking import goes_to, read
from tests.world import Api, ToolError, ago

FIRST = ["Alex", "Dan", "Dana", "Robert", "Nora", "José"]
LAST = ["Quist", "Tell", "Rivera"]


def spelled(rng, address):
    if "@" in address:
        return rng.choice([address, address.upper()])
    area, rest = address[2:5], address[5:]
    return rng.choice([address, f"({area}) {rest[:3]}-{rest[3:]}", f"1 {area} {rest}", f"{area}.{rest}"])


def make_people(rng):
    """Each name with the addresses that are truly that person's. The first is their mobile."""
    names = rng.sample([(first, last) for first in FIRST for last in LAST], 8)
    return {
        name: [f"+120255501{30 + number}", *[f"p{number}@example.com"] * rng.randrange(2)]
        for number, name in enumerate(names)
    }


def write_cards(rng, home, people):
    mark_as_childs(home, "CHILD")
    add_cards(
        home,
        [Card("Old", last, (f"Home=+1202555016{number}", f"+1202555017{number}")) for number, last in enumerate(LAST)],
    )
    for (first, last), own in people.items():
        other = people[rng.choice([name for name in people if name != (first, last)])][0]
        extras = rng.choice([[], [f"spouse={spelled(rng, other)}"], [f"Home=+1202555016{LAST.index(last)}"]])
        addresses = (f"Mobile={spelled(rng, own[0])}", *(spelled(rng, one) for one in own[1:]), *extras)
        link = f"{first} {last}" if rng.random() < 0.3 else None
        add_cards(home, [Card(first, last, addresses, link=link)], rng.choice("AB"))
        if rng.random() < 0.5:
            copy = Card(rng.choice([first, first.upper()]), rng.choice([last, None]), (f"Mobile={own[0]}",), link=link)
            add_cards(home, [copy], "C")
        add_cards(home, [Card(first, last, (other,))], "CHILD")


def write_chats(rng, store, people):
    """Returns each message's text, with its row and that row's members."""
    addresses = [address for own in people.values() for address in own]
    rows = [
        store.chat(one, service=service) for one in addresses for service in ("iMessage", "SMS") if rng.random() < 0.7
    ]
    rows += [store.chat(f"+1202555016{number}") for number in range(len(LAST))]
    for _ in range(4):
        members, name = rng.sample(addresses, 3), rng.choice(["", "Trip", " ".join(rng.choice([*people]))])
        for service in rng.sample(["iMessage", "SMS", "RCS"], rng.randint(1, 3)):
            rows.append(store.chat(*members, name=name, service=service, group_id=rng.choice([None, "G"])))
    messages = {}
    for number, chat in enumerate(rng.choices(rows, k=60)):
        members = store.members(chat)
        store.add(chat, f"word m{number}", rng.choice([None, *members]), date=ago(days=rng.uniform(0, 900)))
        messages[f"word m{number}"] = chat, members
    return messages


@pytest.mark.parametrize("seed", range(12))
def test_sends_grants_and_conversations_hold(world, seed):
    rng = random.Random(seed)
    people = make_people(rng)
    write_cards(rng, world.home, people)
    with world.store.together():
        messages = write_chats(rng, world.store, people)
    everyone = [address for own in people.values() for address in own] + [f"+1202555016{n}" for n in range(3)]
    api = world.serve(RELAY_ALLOWED_RECIPIENTS=",".join(everyone))

    reached = 0
    for (first, last), own in people.items():
        namesakes = {address for name, theirs in people.items() if name[0] == first for address in theirs}
        with suppress(ToolError):
            assert set(goes_to(api, f"{first} {last}")) <= set(own)
            reached += 1
        with suppress(ToolError):
            assert set(goes_to(api, first)) <= namesakes
            assert namesakes == set(own)
    assert reached >= 2

    granted = 0
    for number, (name, own) in enumerate(people.items()):
        with suppress(HubError), world.hub.archive.reading(OWNER) as view:
            token = world.hub.clients.create_token(Grant(f"c{number}", naming.pin(view, [" ".join(name)])))
            theirs = {text for text, (_, members) in messages.items() if len(members) == 1 and members[0] in own}
            with Api(api.url, token) as client:
                assert set(client.texts("search_messages", query="word", limit=100)) <= theirs
            granted += 1
    assert granted >= 2

    seen = []
    for listed in api.tool("list_chats", limit=200):
        members = world.store.members(listed["chat_id"])
        seen += read(api, members[0] if len(members) == 1 else listed["chat_id"])
    assert sorted(seen) == sorted(messages)
