"""Which cards are one person, and whom a name reaches."""

from contextlib import suppress
from datetime import date, timedelta

import pytest

from imessage_hub.core.errors import BadArgument
from imessage_hub.core.grant import OWNER
from imessage_hub.history import naming
from imessage_hub.simulator.people import CallRecord, Card, add_calls, add_cards, mark_as_childs
from tests.people.asking import goes_to, owed, read, refusal, talk
from tests.world import ANN, BOB, ToolError, ago, contacts_schema

ONE, TWO, THREE = "+12025550121", "+12025550122", "+12025550123"


@pytest.fixture(autouse=True)
def anyone_may_be_written_to(world):
    world.env["RELAY_ALLOWED_RECIPIENTS"] += f",{ONE},{TWO},{THREE},rob@example.com"


def me(*relations):
    return Card("Robin", "Owner", ("me@example.com",), is_me=True, relations=relations)


def test_a_childs_address_book_is_left_out(world, api):
    add_cards(world.home, [Card("Dana", "Whitlock", (ONE,))])
    for source, is_childs, card in (
        ("0-CHILD", True, Card("Mom", None, (ONE,))),
        ("WORK", False, Card("Eve", None, (TWO,))),
    ):
        mark_as_childs(world.home, source, is_childs=is_childs)
        add_cards(world.home, [card], source)
    talk(world, ONE)
    assert "No contact has the whole name" in refusal(goes_to, api, "Mom")
    assert api.tool("read_messages", chat=ONE)[0]["sender"] == "Dana Whitlock"
    assert goes_to(api, "Eve") == [TWO]


def test_two_cards_of_one_person_send_to_the_address_in_use(world, api):
    add_cards(world.home, [Card("Robert", "Tell", (ONE, "rob@example.com"))])
    add_cards(world.home, [Card("Rob", "Tell", ("(202) 555-0121",))], "Work")
    talk(world, ONE)
    talk(world, "rob@example.com", date=ago(days=900))
    for name in ("Robert Tell", "rob tell"):
        assert (goes_to(api, name), read(api, name)) == ([ONE], ["rob@example.com", ONE])
    assert len({one["name"] for one in api.tool("search_contacts", q="Tell")}) == 1
    assert [chat["chat_ids"] for chat in api.tool("list_chats") if "Tell" in chat["name"]] == [[4, 5]]


@pytest.mark.parametrize(
    "cards",
    [
        [Card("Dan", "Tell", (ONE,)), Card("Dana", "Tell", (ONE, TWO))],
        [Card("Dan", "Tell", (f"Home={ONE}", THREE)), Card("Dan", "Tell", (f"Home={ONE}", TWO), suffix="Jr.")],
    ],
    ids=["couple", "father and son"],
)
def test_a_shared_number_and_a_like_name_are_not_one_person(world, api, cards):
    for card, source in zip(cards, ("iCloud", "Work"), strict=True):
        add_cards(world.home, [card], source)
    for address in (ONE, TWO, THREE):
        talk(world, address)
    assert read(api, TWO) == [TWO]


@pytest.mark.parametrize("label", ["", "Mobile="])
def test_a_spouses_number_on_a_card_is_not_that_persons(world, api, label):
    add_cards(world.home, [Card("Nora", "Quist", (label + ONE, TWO)), Card("Omar", "Quist", (label + TWO,))])
    nora = talk(world, ONE, date=ago(days=3))
    talk(world, TWO)
    add_calls(world.home, [CallRecord(TWO, ago(hours=1))])
    assert (read(api, "Nora Quist"), read(api, "Omar Quist"), goes_to(api, "Nora Quist")) == ([ONE], [TWO], [ONE])
    client = world.client(api, "--chat", "Nora Quist")
    assert [chat["chat_id"] for chat in client.tool("list_chats")] == [nora]
    assert (client.texts("search_messages", query="2025550122"), client.tool("get_call_history")) == ([], [])
    assert "No conversation matches" in refusal(read, client, TWO)
    assert TWO not in client.text("search_contacts")
    assert world.json("token", "list")[0]["covers"] == [f"Nora Quist ({ONE})"]


def test_a_grant_stays_with_its_address_when_cards_change(world, api):
    talk(world, ANN)
    client = world.client(api, "--chat", "Ann Archer")
    add_cards(world.home, [Card("Ann", "Archer", (ANN, ONE))], "Work")
    talk(world, ONE)
    assert (read(api, "Ann Archer"), read(client, "Ann Archer")) == ([ANN, ONE], [ANN])


def test_a_card_that_is_only_a_first_name_does_not_win(world, api):
    add_cards(world.home, [Card("Alex", "Rivera", (ONE,)), Card("Alex", None, (TWO,))])
    talk(world, ONE)
    why = refusal(goes_to, api, "Alex")
    assert (ONE in why, TWO in why, goes_to(api, "Alex Rivera")) == (True, True, [ONE])
    assert goes_to(api, f'"Alex" ("{TWO}")') == [TWO]


def test_linked_cards_take_the_preferred_name(world, api):
    add_cards(world.home, [Card("Eve", "Maiden", (ONE,), link="L", modified=9)], "A-first", contacts_schema())
    add_cards(world.home, [Card("Eve", "Married", (ONE, TWO), link="L", is_preferred=True)], "Z", contacts_schema())
    talk(world, ONE)
    talk(world, TWO)
    assert [message["sender"] for message in api.tool("read_messages", chat="Eve Maiden")] == ["Eve Married"] * 2


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("011 44 7700 900123", "+447700900123"),
        ("0044 7700 900123", "+447700900123"),
        ("+44 (0)7700 900123", "+447700900123"),
        ("07700 900123", "+447700900123"),
        ("+52 1 55 5555 0123", "+525555550123"),
        ("+52 55 5555 0123", "+5215555550123"),
        ("+54 11 5555 0123", "+5491155550123"),
        ("\u202a+1 (202) 555‑0121\u202c", ONE),
        ("202-555-0121 x12", ONE),
        ("Eve@Example.COM", "eve@example.com"),
    ],
)
def test_an_address_in_any_spelling(world, api, typed, stored):
    add_cards(world.home, [Card("Eve", "Abroad", (typed,))])
    talk(world, stored, "hello")
    assert [(one["sender"], one["text"]) for one in api.tool("read_messages", chat="Eve Abroad")] == [
        ("Eve Abroad", "hello")
    ]


def test_machines_are_owed_nothing_and_markers_are_dropped(world, api):
    machines = ["acme_x1y2_agent@rbm.goog", "ACMEBANK(smsft)", "urn:biz:0b1c", "55501"]
    for address in (*machines, f"{ONE}(smsft)(smsft)"):
        talk(world, address, "Is it you?", service="SMS", is_read=0)
    assert list(owed(api)) == [ONE]
    assert (read(api, "ACMEBANK"), read(api, "202 555 0121")) == (["Is it you?"], ["Is it you?"])
    listing = api.text("list_chats", format="compact")
    assert (listing.count("(machine)"), "smsft" in listing) == (len(machines), False)


def test_a_relation_names_a_person(world, api):
    cards = [Card("Maria", "Lopez", (ONE,)), Card("Dana", "Whitlock", (TWO,)), Card("Pat", "Chief", (THREE,))]
    add_cards(
        world.home, [*cards, me("Mother=Maria Lopez", "Spouse=Dana Whitlock", "Manager=Pat")], "Mine", contacts_schema()
    )
    for address in (ONE, TWO, THREE):
        talk(world, address)
    for word, address in (("mom", ONE), ("My Mum", ONE), ("mother", ONE), ("wife", TWO)):
        assert (read(api, word), goes_to(api, word)) == ([address], [address])
    preview = api.tool("send_message", recipient="mom", message="hi", dry_run=True)
    assert preview["target_recipient"] == f"Maria Lopez ({ONE})"
    assert '"mom" was read as "Maria Lopez"' in api.blocks("read_messages", chat="mom")[1]
    assert read(api, "boss") == [THREE]
    assert "not the whole name of exactly one contact" in refusal(goes_to, api, "boss")
    assert "No conversation matches" in refusal(read, api, "mother in law")


@pytest.mark.parametrize(
    "cards",
    [
        [me("Sister=Eve Lopez", "Sister=Fay Lopez"), Card("Eve", "Lopez", (ONE,))],
        [me("Sister=Eve Lopez"), Card("Eve", "Lopez", (ONE,)), Card("Eve", "Lopez", (TWO,))],
        [me("Sister=Eve Lopez"), Card("Eve", "Lopez", (ONE,)), Card("Sister", None, (TWO,))],
        [Card("Gus", None, (TWO,), relations=("Sister=Eve Lopez",)), Card("Eve", "Lopez", (ONE,))],
        [me("Sister=Eve"), Card("Eve", "Lopez", (ONE,)), Card("Eve", None, (TWO,))],
        [
            me("Sister=Eve L"),
            Card("Eve", "L", (), birthday=date(1950, 1, 5)),
            Card("Eve", "L", (TWO,), birthday=date(1992, 6, 1)),
        ],
    ],
    ids=["two sisters", "two cards", "a card of that name", "someone else's sister", "a first name", "a namesake"],
)
def test_a_relation_must_lead_to_one_card_for_a_send(world, api, cards):
    add_cards(world.home, cards)
    assert "sister" in refusal(goes_to, api, "sister")


def test_contacts_carry_dates_addresses_and_relations(world, api):
    soon, later = (date.today() + timedelta(days) for days in (3, 20))
    eve = Card(
        "Eve", None, (ONE,), birthday=later.replace(year=1968), relations=("Spouse=Gus",), home=("1 Elm St", "Troy")
    )
    fay = Card("Fay", None, (TWO,), birthday=soon.replace(year=1604), anniversary=date(2010, 6, 5))
    add_cards(world.home, [eve, fay], "Mine", contacts_schema())
    talk(world, ONE, date=ago(days=2))
    first, second = api.tool("search_contacts", birthday_within_days=30)
    assert (first["birthday"], first["dates"]) == (f"--{soon:%m-%d}", [{"label": "anniversary", "value": "2010-06-05"}])
    assert (second["birthday"], second["relations"]) == (f"1968-{later:%m-%d}", [{"label": "spouse", "value": "Gus"}])
    assert second["postal_addresses"] == [{"label": "home", "value": "1 Elm St, Troy"}]
    assert second["last_talked_iso"][:10] == str(date.today() - timedelta(2))
    assert [one["name"] for one in api.ok("/v1/contacts", birthday_within_days=3)["items"]] == ["Fay"]
    group = world.store.chat(ONE, BOB)
    limited = world.client(api, "--chat", str(group)).text("search_contacts")
    assert ("Eve" in limited, "Elm" in limited, "Gus" in limited, "1968" in limited) == (True, False, False, False)


def test_a_misspelt_name_is_read_but_never_written_to(world, api):
    add_cards(
        world.home, [Card("Katherine", "Oduya", (ONE,)), Card("Jon", "Marsh", (TWO,)), Card("Jan", "Marsh", (THREE,))]
    )
    for address in (ONE, TWO, THREE):
        talk(world, address)
    for typed in ("Catherine", "Kather", "oduya", "Katherine Odyua"):
        assert read(api, typed) == [ONE]
        assert 'was read as "Katherine Oduya"' in api.blocks("read_messages", chat=typed)[1]
        assert 'Near it: "Katherine Oduya"' in refusal(goes_to, api, typed)
    why = refusal(read, api, "Marsh")
    assert ("Jon" in why, "Jan" in why) == (True, True)
    limited = world.client(api, "--chat", TWO)
    assert "Katherine" not in refusal(read, limited, "Catherine")
    assert world.cli("token", "create", "guess", "--chat", "Catherine", status=1).stderr.count("Katherine") == 1


@pytest.mark.parametrize(
    "cards",
    [
        [Card("Nora", "Quist", (f"Mobile={ONE}", f"Mobile={TWO}")), Card("Omar", "Quist", (f"Home={TWO}",))],
        [Card("Nora", "Quist", (ONE, TWO)), Card("Omar", "Quist", (TWO,)), Card("Pia", "Quist", (THREE, ONE, TWO))],
        [Card("Nora", "Quist", (f"Mobile={ONE}",)), Card("Norabel", "Quist", (f"Mobile={TWO}", f"wife={ONE}"))],
        [Card("Nora", "Quist", (ONE,), link="L"), Card("Nora", None, (ONE, TWO)), Card("Nora", "Chen", (TWO,))],
        [Card("Nora", "Quist", (ONE, "me@example.com"))],
        [Card("Nora", "Quist", ("rob@example.com", TWO)), Card("Omar", "Quist", (TWO, "omar@example.com"))],
    ],
    ids=["labels", "a family", "a longer name", "a bridge", "the owner's address", "nobody's own"],
)
def test_what_is_not_plainly_hers_is_neither_written_to_nor_granted(world, api, cards):
    for number, card in enumerate(cards):
        add_cards(world.home, [card], f"Source {number}")
    for age, address in enumerate((TWO, "me@example.com", ONE, "rob@example.com")):
        talk(world, address, date=ago(days=age))
    with suppress(ToolError):
        assert goes_to(api, "Nora Quist") == [ONE]
    with suppress(BadArgument), world.hub.archive.reading(OWNER) as view:
        assert {TWO, "me@example.com"}.isdisjoint(naming.pin(view, ["Nora Quist"]))


def test_a_thinner_card_does_not_take_her_number_away(world, api):
    add_cards(
        world.home,
        [Card("Maria", "Lopez", (f"Mobile={ONE}", "rob@example.com")), Card("Mom", None, (f"Mobile={ONE}",))],
    )
    talk(world, ONE)
    assert (read(api, "Maria Lopez"), goes_to(api, "Mom")) == ([ONE], [ONE])
    assert "which others have too" in refusal(goes_to, api, "Maria Lopez")


def test_a_failed_send_does_not_choose_the_next_address(world, api):
    add_cards(world.home, [Card("Eve", None, (ONE, TWO))])
    talk(world, ONE, date=ago(days=1))
    world.store.add(world.store.chat(TWO), "hi", error=22)
    assert goes_to(api, "Eve") == [ONE]


def test_a_foreign_number_in_two_spellings_is_one_conversation(world, api):
    add_cards(world.home, [Card("Eve", None, ("07700 900123", "rob@example.com"))])
    chats = [talk(world, address) for address in ("+447700900123", "07700900123", "rob@example.com")]
    assert [chat["chat_ids"] for chat in api.tool("list_chats") if chat["name"] == "Eve"] == [chats]


def test_a_limited_client_learns_no_relation(world, api):
    add_cards(world.home, [me("therapist=Bob Baker")])
    client = world.client(api, "--chat", "Book Club")
    assert (client.tool("search_contacts", q="therapist"), "Bob" in refusal(read, client, "therapist")) == ([], False)


def test_a_participant_whose_name_has_an_and_is_not_taken_for_two(world, api):
    add_cards(world.home, [Card("Ann and Bobby", "Removals", (ONE,))])
    chat = talk(world, ONE)
    assert [one["rowid"] for one in api.tool("search_group_chats", participant="Ann and Bobby")] == [chat]
