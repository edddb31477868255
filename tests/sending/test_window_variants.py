"""The window in each form that it is reported to take, and what a refusal leaves behind."""

import pytest

from imessage_hub.core.grant import OWNER
from imessage_hub.history import timeline
from imessage_hub.macos.window.driver import drive
from imessage_hub.macos.window.job import skeleton
from imessage_hub.outbox.onscreen import chat_job
from imessage_hub.simulator.behaviour import Behaviour
from imessage_hub.simulator.desktop import SimulatedDesktop
from imessage_hub.simulator.people import Card, add_cards
from imessage_hub.simulator.store import OWNER_ADDRESS
from imessage_hub.simulator.variants import Variants
from tests.sending.test_window import react, reply, window
from tests.world import ANN, BOB, CAT, STRANGER, eventually


def vary(world, macos=15, **variants):
    world.behave(macos=macos, patience=0.2)
    Variants(**variants).save(world.home)
    return world.serve(RELAY_ALLOWED_RECIPIENTS="*")


def edit(api, row):
    return api.patch(f"/v1/messages/{row.guid}", json={"text": "changed"})


def refusal(response):
    assert response.status_code == 503, response.text
    return response.json()["message"]


def left_open(world):
    state = window(world)
    things = (state.thread, state.picker, state.menu, state.editing, state.addressing, *state.drafts.values())
    return [thing for thing in things if thing]


def unread(world):
    query = "SELECT chat_id FROM message JOIN chat_message_join ON message_id = message.ROWID WHERE NOT is_read"
    return {chat for (chat,) in world.store.db.execute(query + " AND NOT is_from_me")}


@pytest.mark.parametrize("names", ["short", "full"])
def test_titles_use_nicknames_and_given_names(world, names):
    api = vary(world, names=names)
    for chat in (world.bob, world.store.chat(ANN, BOB, STRANGER)):
        assert react(api, world.store.add(chat, "hi", BOB)).status_code == 200


@pytest.mark.parametrize("rival", ["given name", "nickname", "group name", "member"])
def test_a_title_that_another_chat_could_have_proves_nothing(world, rival):
    card = Card("Ann", "Other", (STRANGER,)) if rival != "nickname" else Card("Jo", "Other", (STRANGER,), "Ann")
    add_cards(world.home, [card], "Work")
    store, ours = world.store, world.store.chat(ANN, CAT) if rival == "member" else world.ann
    members = [STRANGER, CAT] if rival in ("group name", "member") else [STRANGER]
    theirs = store.add(store.chat(*members, name="Ann" * (rival == "group name")), "ok")
    row = store.add(ours, "ok")
    for chat in (ours, theirs.chat):
        store.add(chat, "news", store.members(chat)[0], is_read=0)
    window(world, chat=theirs.chat, selected=theirs.guid)
    api = vary(world, shortcut_marks_read=True)
    world.behave(ignores_links=True)
    refusal(edit(api, row))
    for rest in ("/typing", "/read"):
        assert "same title" in refusal(api.put(world.chat_path(ours, rest)))
    assert world.reached_mac() == []
    world.behave(ignores_links=False)
    assert edit(api, row).status_code == 200


def test_a_full_name_tells_two_anns_apart(world):
    add_cards(world.home, [Card("Ann", "Other", (STRANGER,))], "Work")
    world.store.add(world.store.chat(STRANGER), "hi", STRANGER)
    world.store.add(world.ann, "hi", ANN, is_read=0)
    assert vary(world, names="full").put(world.chat_path(world.ann, "/read")).status_code == 200


@pytest.mark.parametrize("to_field", ["tokens", "labelled_tokens", "list"])
def test_the_to_field(world, to_field):
    world.store.add(world.bob, "hi", BOB)
    window(world, chat=world.bob)
    api = vary(world, to_field=to_field, to_in_every_chat=True, resolves_to={CAT: STRANGER})
    assert "recipients" in refusal(api.send_text(participants=[ANN, CAT], text="one"))
    assert (left_open(world), window(world).chat, world.reached_mac()) == ([], world.bob, [])
    api.settled(api.send_text(participants=[ANN, BOB], text="two").json())


def test_a_tokens_address_outranks_its_name(world):
    add_cards(world.home, [Card("Ann", "Archer", (STRANGER,))], "Work")
    api = vary(world, to_field="labelled_tokens", resolves_to={ANN: STRANGER})
    assert "recipients" in refusal(api.send_text(participants=[ANN, CAT], text="hi"))


def test_an_open_group_of_namesakes_is_not_a_new_message(world):
    add_cards(world.home, [Card("Ann", "Archer", (STRANGER,))], "Work")
    window(world, chat=world.store.add(world.store.chat(STRANGER, CAT), "hi", CAT).chat)
    api = vary(world, to_in_every_chat=True)
    world.behave(ignores_links=True)
    refusal(api.send_text(participants=[ANN, CAT], text="hi"))
    assert world.reached_mac() == []


def test_the_picker_has_six_to_eight_buttons(world):
    api, root = vary(world, 14), world.store.add(world.ann, "six", ANN)
    for row in (root, *(world.store.add(world.ann, text, ANN, reply_to=root) for text in ("7", "8 https://a.example"))):
        assert react(api, row, "like").json()["status"] == "applied"


@pytest.mark.parametrize(("macos", "picker_action"), [(14, True), (15, True), (27, False)])
def test_an_unknown_picker_is_closed_again(world, macos, picker_action):
    api = vary(world, macos, picker="unknown", picker_action=picker_action)
    assert "picker" in refusal(react(api, world.store.add(world.ann, "hi", ANN)))
    assert (left_open(world), world.reached_mac()) == ([], [])


def test_the_menu_bar_reaches_only_the_newest_incoming_message(world):
    api = vary(world, 27, picker_action=False)
    older, newest = (world.store.add(world.ann, text, ANN) for text in ("older", "newest"))
    assert "newest" in refusal(react(api, older))
    assert react(api, newest).json()["status"] == "applied"
    assert "newest" in refusal(react(api, world.store.add(world.ann, "mine")))
    api.settled(reply(api, world, older).json())
    assert len(world.reached_mac("window tapback")) == 1


def test_the_menu_bar_is_not_used_once_another_message_has_come_in(world):
    vary(world, 27, picker_action=False)
    row = world.store.add(world.ann, "first", ANN)
    with world.hub.archive.reading(OWNER) as view:
        target = timeline.find(view, row.id)
    job = chat_job(world.hub.archive, "react", target.chat, target, tapback="love")
    world.store.add(world.ann, "meanwhile", ANN)
    desktop = SimulatedDesktop(world.home, Behaviour.load(world.home))
    outcome = drive(desktop, job, lambda: None)
    desktop.finish(lambda work: None)
    assert (outcome.kind, world.reached_mac()) == ("not_started", [])


def test_edit_buttons_that_are_always_there(world):
    api, row = vary(world, edit_buttons_stay=True), world.store.add(world.ann, "teh")
    assert [react(api, row).status_code, edit(api, row).status_code] == [200, 200]


@pytest.mark.parametrize("edit_opens", ["last", "nothing"])
def test_an_edit_that_goes_astray_is_closed(world, edit_opens):
    row, _ = (world.store.add(world.ann, text) for text in ("first", "last"))
    refusal(edit(vary(world, 14, edit_opens=edit_opens), row))
    assert (left_open(world), world.reached_mac()) == ([], [])


@pytest.mark.parametrize("mentions", ["at_once", "on_focus"])
def test_a_mention_may_lose_its_sign(world, mentions):
    api = vary(world, mentions=mentions)
    api.settled(reply(api, world, world.store.add(world.group, "hi", ANN), text="@Ann, ask a@example.com").json())
    eventually(lambda: "Ann, ask a@example.com" in api.texts("read_messages", chat="Book Club"))


@pytest.mark.parametrize(
    "variants", [{}, {"rows_report_selection": False}, {"row_marks_read": False, "shortcut_marks_read": True}], ids=str
)
def test_only_this_chat_is_marked_read(world, variants):
    group = world.store.chat(CAT, BOB, name="Ann, again")
    for chat, sender in ((world.ann, ANN), (group, BOB)):
        world.store.add(chat, "hi", sender, is_read=0)
    assert vary(world, 26, **variants).put(world.chat_path(world.ann, "/read")).status_code == 200
    assert unread(world) == {group}


def test_the_reduced_layout_is_waited_out_and_then_named(world):
    row = world.store.add(world.ann, "hi", ANN)
    assert "reduced layout" in refusal(react(vary(world, 26, reduced_until=99), row))
    assert react(vary(world, 26, reduced_until=9), row).status_code == 200


@pytest.mark.parametrize("self_tapback", ["incoming", "on_the_copy", "both"])
def test_a_tapback_in_the_chat_with_oneself(world, self_tapback):
    api, chat = vary(world, self_tapback=self_tapback), world.store.chat(OWNER_ADDRESS)
    first, _, row, _ = (world.store.add(chat, "note", sender) for sender in (None, OWNER_ADDRESS) * 2)
    assert [react(api, one).json()["status"] for one in (row, row, first)] == ["applied", "unchanged", "applied"]
    assert api.delete(f"/v1/messages/{row.guid}/reaction").json()["status"] == "applied"


def test_nothing_happens_while_the_owner_uses_keyboard_or_mouse(world):
    row = world.store.add(world.ann, "hi", ANN)
    window(world, chat=world.bob)
    assert "in use" in refusal(react(vary(world, owner_is_busy=(0, 99)), row))
    assert window(world).chat == world.bob
    assert "in use" in refusal(react(vary(world, owner_is_busy=(0.5, 99)), row))  # from when the picker is open
    assert (left_open(world), world.reached_mac()) == ([], [])
    assert react(vary(world, owner_is_busy=(0, 2)), row).status_code == 200


def test_typing_stops_even_while_the_owner_is_busy(world):
    world.store.add(world.ann, "hi", ANN)
    api, typing = vary(world), world.chat_path(world.ann, "/typing")
    api.put(typing)
    Variants(owner_is_busy=(0, 99)).save(world.home)
    assert (api.delete(typing).status_code, left_open(world)) == (200, [])


def test_the_skeleton_holds_structure_and_nothing_private(world):
    for number in range(3):
        row = world.store.add(world.ann, f"secret {number}", ANN)
    before = window(world, chat=world.ann, selected=row.guid, drafts={world.ann: "secret"}, addressing=[CAT])
    vary(world, 26)
    tree = skeleton(world.hub.mac)
    for part in ("iOSContentGroup", "#messageBodyField", "#Sticker", "acknowledgment.type.heart", "3 x AXGroup"):
        assert part in tree
    assert [word for word in ("secret", "Ann", "Pin", "555", "@", "Today") if word in tree] == []
    assert "#?" in tree
    assert (window(world), world.reached_mac()) == (before, [])
    world.behave(accessibility=False)
    assert "not granted" in skeleton(world.hub.mac)
