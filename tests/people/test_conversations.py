"""Which chat rows are one conversation, and what is unread or owed in it."""

import json

import pytest

from imessage_hub.apple import tables
from imessage_hub.simulator.people import Card, add_cards
from tests.people.asking import goes_to, owed, read, refusal, talk
from tests.world import ANN, BOB, CAT, STRANGER, ago, chat_schema, made

OWNER = "me@example.com"


def twin(world, chat, service):
    """Another row with the same identifier."""
    identifier, store = world.guid(chat).partition(";+;")[2], world.store
    return store.chat(
        *store.members(chat), service=service, guid=f"{service};+;{identifier}", chat_identifier=identifier
    )


def sent_in(world, api, **where):
    receipt = api.send_text(text=str(where), **where).json()
    assert receipt.get("correlation_status") == "complete", receipt
    return world.store.value("SELECT chat_id FROM chat_message_join ORDER BY message_id DESC LIMIT 1")


def test_an_empty_twin_is_neither_listed_nor_written_to(world, api):
    world.store.chat(ANN, service="SMS")
    world.store.add(world.ann, "hi", ANN)
    assert [chat["chat_id"] for chat in api.tool("list_chats") if chat["name"] == "Ann Archer"] == [world.ann]
    assert len(api.ok("/v1/conversations")["items"]) == 3
    assert sent_in(world, api, to=ANN) == world.ann


@pytest.mark.parametrize("link", ["identifier", "name and members", "cleared name"])
def test_a_split_group_reads_whole_and_is_written_to_at_its_live_row(world, api, link):
    store = world.store
    if link == "identifier":
        live, empty = twin(world, world.group, "RCS"), twin(world, world.group, "SMS")
    else:
        live = store.chat(ANN, BOB, CAT, name="Book Club" * (link != "cleared name"), service="RCS")
        empty = store.chat(ANN, BOB, CAT, name="book club")
    if link == "cleared name":
        store.add(live, None, ANN, item_type=2, group_title="Book Club", date=ago(days=9))
    store.add(world.group, "before", ANN, date=ago(days=5), is_read=0)
    store.add(live, "after", BOB, date=ago(days=1), is_read=0)
    for name in ("Book Club", world.group, live, empty, world.guid(empty), f"Ann Archer, Bob Baker, {CAT}"):
        assert read(api, name)[-2:] == ["before", "after"]
    [listed] = [chat for chat in api.tool("list_chats") if chat["name"].title() == "Book Club"]
    assert (listed["chat_id"], listed["chat_ids"], listed["unread_count"]) == (live, [world.group, live, empty], 2)
    assert [chat["rowid"] for chat in api.tool("search_group_chats", participants=[ANN, BOB])] == [live]
    assert api.texts("search_messages", query="before", chat=live) == ["before"]
    assert len(api.ok(world.chat_path(world.group))["items"]) == 2 + (link == "cleared name")
    assert [*owed(api).values()] == [["unread"]]
    assert sent_in(world, api, conversation_id=world.guid(world.group)) == live
    assert sent_in(world, api, participants=[ANN, BOB, CAT]) == live


def test_rows_that_messages_links_are_one_but_never_a_group_and_a_direct_chat(tmp_path):
    with made(tmp_path, schema=chat_schema(), demo=False) as world:
        store, api = world.store, world.serve()
        other = store.chat(ANN, BOB)
        for chat, domain in ((world.group, "iMessageGroupID"), (other, "RCSGroupID"), (world.ann, "SMSGroupID")):
            store.insert("chat_lookup", identifier="linked", domain=domain, chat=chat, priority=0)
            store.add(chat, domain, ANN)
        assert (read(api, other), read(api, world.ann)) == (["iMessageGroupID", "RCSGroupID"], ["SMSGroupID"])


def test_groups_with_other_names_or_members_stay_apart(world, api):
    others = [world.store.chat(ANN, BOB, CAT, name="Surprise party"), world.store.chat(ANN, BOB, name="Book Club")]
    for chat in (world.group, *others):
        world.store.add(chat, str(chat), ANN)
    assert [read(api, chat) for chat in (world.group, *others)] == [["3"], ["4"], ["5"]]


def test_renaming_a_group_does_not_bring_it_into_a_grant(world, api):
    secret, firm = world.store.chat(ANN, BOB, CAT, name="Secret"), twin(world, world.group, "RCS")
    for chat in (world.group, secret, firm):
        world.store.add(chat, str(chat), ANN)
    client = world.client(api, "--chat", "Book Club")
    world.store.db.execute("UPDATE chat SET display_name = 'Book Club' WHERE ROWID = ?", (secret,))
    assert (read(api, world.group), read(client, "Book Club")) == (["3", "4", "5"], ["3", "5"])
    assert f"but not its other row chat:{secret}" in world.json("token", "list")[0]["covers"][0]


def test_a_grant_holds_when_the_service_leaves_the_guid(world, api):
    world.store.add(world.group, "hi", ANN)
    before, client = world.guid(world.group), world.client(api, "--chat", "Book Club")
    world.store.db.execute("UPDATE chat SET guid = replace(guid, 'iMessage;', 'any;')")
    assert (read(client, "Book Club"), read(client, before)) == (["hi"], ["hi"])
    assert f"group Book Club (Ann Archer, Bob Baker, {CAT})" in world.cli("token", "list").stdout


@pytest.mark.parametrize("link", ["group_id", "person_centric_id"])
def test_a_phone_and_an_email_that_messages_joined_read_as_one(apple, link):
    store, api = apple.store, apple.serve()
    if not store.value("SELECT 1 FROM pragma_table_info('handle') WHERE name = 'person_centric_id'"):
        link = "group_id"
    phone, email = talk(apple, STRANGER, "Coming?", date=ago(hours=2)), store.chat("eve@example.com")
    assert owed(api) == {STRANGER: ["owes_reply"]}
    if link == "group_id":
        store.db.execute("UPDATE chat SET group_id = 'G' WHERE ROWID IN (?, ?)", (phone, email))
    else:
        store.db.execute("UPDATE handle SET person_centric_id = 'P' WHERE id IN (?, 'eve@example.com')", (STRANGER,))
    store.add(email, "Yes", date=ago(hours=1))
    assert (read(api, STRANGER), read(api, phone), owed(api)) == (["Coming?", "Yes"], ["Coming?"], {})


def test_a_link_never_joins_two_people_with_cards(world, api):
    for address in (ANN, BOB, STRANGER):
        talk(world, address)
    world.store.db.execute("UPDATE chat SET group_id = 'G'")
    assert (read(api, "Ann Archer"), read(api, BOB), read(api, STRANGER)) == ([ANN], [BOB], [STRANGER])


def test_the_owner_among_the_members_is_dropped(world, api):
    for chat in (world.ann, world.group):
        world.store.insert("chat_handle_join", chat_id=chat, handle_id=world.store.handle(OWNER))
    world.store.add(world.ann, "hi", ANN)
    assert (read(api, "Ann Archer"), goes_to(api, f"chat:{world.ann}")) == (["hi"], [ANN])
    assert goes_to(api, "Book Club") == [ANN, BOB, CAT]


def test_what_we_print_is_accepted_back_and_a_part_only_reads(world, api):
    store = world.store
    add_cards(world.home, [Card('Eve "Evie"', "Smith, MD", (CAT,))])
    trip, pair, odd = store.chat(ANN, CAT, name="Tahoe Ski Trip ⛷️"), store.chat(ANN, BOB), store.chat(CAT, BOB)
    for chat in (trip, pair, odd, world.group, world.ann, store.chat(CAT)):
        store.add(chat, str(chat), store.members(chat)[0])
    for listed in api.tool("list_chats")[:6]:
        shown = api.tool("send_message", recipient=f"chat:{listed['chat_id']}", message="hi", dry_run=True)
        for name in (listed["name"], json.dumps(listed["name"], ensure_ascii=False), shown["target_recipient"]):
            assert read(api, name) == [str(listed["chat_id"])]
            assert {*goes_to(api, name)} == {*store.members(listed["chat_id"])}
    for part, chat in (("Tahoe Ski Trip", trip), ("Book", world.group), ("ann and bob", pair)):
        assert read(api, part) == [str(chat)]
        assert "No contact has the whole name" in refusal(goes_to, api, part)


def test_a_stale_unread_row_is_not_unread(apple):
    store, api = apple.store, apple.serve()
    store.add(store.chat(ANN, service="SMS"), "from 2021", ANN, date=ago(days=2000), is_read=0)
    store.add(apple.ann, "read since", ANN, date=ago(days=40))
    assert (api.tool("list_chats", unread_only=True), owed(api)) == ([], {})
    assert "unread" not in api.text("read_messages", chat=ANN, format="compact")
    marked = store.add(apple.ann, "new", ANN, date=ago(days=30))
    store.tapback(marked, 2000, ANN, date=ago(days=29), is_read=0)
    assert [chat["unread_count"] for chat in api.tool("list_chats", unread_only=True)] == [1]


def test_no_reply_is_owed_to_a_clock_that_is_ahead_or_to_a_tapback_as_text(world, api):
    world.store.add(world.ann, "Dinner?", ANN, date=ago(days=-1))
    assert owed(api) == {"Ann Archer": ["owes_reply"]}
    world.store.add(world.ann, "Yes")
    by_sms = world.store.chat(BOB, service="SMS")
    world.store.add(by_sms, "Dinner at 7", date=ago(hours=2))
    for text in ("Liked “Dinner at 7”", 'Laughed at "Dinner at 7"', "Loved an image"):
        world.store.add(by_sms, text, BOB, date=ago(hours=1))
    assert owed(api) == {}
    world.store.add(by_sms, "Loved it, when is the next?", BOB)
    assert owed(api) == {"Bob Baker": ["owes_reply"]}


def test_both_waiting_states_are_scheduled(world, api):
    for state in (1, 2, 3):
        world.store.add(world.ann, str(state), date=ago(days=-state), schedule_type=2, schedule_state=state)
    assert [one["text"] for one in api.ok("/v1/messages/scheduled")["items"]] == ["1", "2"]


def test_junk_is_out_of_catch_up_and_an_unknown_sender_is_not(world, api):
    for filtered, address in ((1, STRANGER), (2, "+12025550191")):
        world.store.add(world.store.chat(address, is_filtered=filtered), "Hello?", address, is_read=0)
    assert list(owed(api)) == [STRANGER]


def test_a_new_message_or_chat_does_not_rebuild_the_tables(world, api, monkeypatch):
    talk(world, ANN)
    read(api, "Ann Archer")
    built = []
    monkeypatch.setattr(tables.Tables, "__init__", lambda *_: built.append(1))
    talk(world, ANN, "again")
    talk(world, STRANGER)
    assert (read(api, "Ann Archer"), read(api, STRANGER), built) == ([ANN, "again"], [STRANGER], [])


def test_an_export_joins_the_files_of_rows_that_became_one(world):
    store, folder = world.store, world.home / "out"
    other = store.chat(ANN, BOB, CAT, name="Not yet")
    rows = [
        store.add(chat, f"text {day}", ANN, date=ago(days=9 - day)) for day, chat in enumerate([world.group, other] * 2)
    ]
    world.cli("export", folder)
    assert len([*folder.glob("*.jsonl")]) == 2
    store.delete(rows[1])

    def exported(name):
        store.db.execute("UPDATE chat SET display_name = ? WHERE ROWID = ?", (name, other))
        world.cli("export", folder)
        files = sorted(folder.glob("*.jsonl"))
        return [
            [(one["text"], "deleted_from_messages" in one) for one in map(json.loads, path.read_text().splitlines())]
            for path in files
        ]

    whole = [(f"text {day}", day == 1) for day in range(4)]
    assert exported("Book Club") == exported("Book Club") == [whole]
    assert exported("Other") == [whole, [("text 3", False)]]


def test_the_demo_has_a_relation_a_birthday_and_a_split_group(story):
    assert story.json("send", "my brother", "hi", "--dry-run")["target_recipient"] == "Sam Lopez (sam@example.com)"
    assert [one["name"] for one in story.json("contacts", "--birthday-within-days", "14")] == ["Priya Nair"]
    assert "Shall we start a book club?" in story.cli("recent", "Book Club", "--limit", "50").stdout


def test_naming_two_people_never_reaches_a_third(world, api):
    old = world.store.chat(ANN, BOB, name="Chat: weekend")
    grown = twin(world, old, "RCS")
    world.store.insert("chat_handle_join", chat_id=grown, handle_id=world.store.handle(CAT))
    world.store.add(grown, "hi", CAT)
    assert "other members now" in refusal(goes_to, api, "Ann Archer, Bob Baker")
    assert read(api, "Chat: weekend") == ["hi"]
