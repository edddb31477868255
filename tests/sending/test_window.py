"""Replies, tapbacks, edits, unsends, groups, read state and typing, on the simulated window."""

import ast
import itertools
from pathlib import Path

import msgspec
import pytest

import imessage_hub
from imessage_hub.core.grant import OWNER
from imessage_hub.history import timeline
from imessage_hub.macos.window.driver import drive
from imessage_hub.macos.window.job import Party, Title
from imessage_hub.outbox.onscreen import chat_job
from imessage_hub.simulator.behaviour import Behaviour
from imessage_hub.simulator.desktop import SimulatedDesktop
from imessage_hub.simulator.people import Card, add_cards
from imessage_hub.simulator.store import ACCOUNT
from imessage_hub.simulator.window import WindowState
from tests.world import ANN, BOB, CAT, STRANGER, ToolError, ago, error_of, eventually


@pytest.fixture(params=[(14, "en"), (15, "en"), (26, "de"), (27, "en")], ids=str)
def mac(request, world):
    world.behave(macos=request.param[0], language=request.param[1], patience=0.2)
    return world.serve()


def window(world, **state):
    path = world.home / "window.json"
    if state:
        path.write_bytes(msgspec.json.encode(WindowState(**state)))
    return msgspec.json.decode(path.read_bytes(), type=WindowState)


def react(api, row, reaction="love"):
    return api.put(f"/v1/messages/{row.guid}/reaction", json={"reaction": reaction})


def reply(api, world, row, **content):
    return api.send_text(
        conversation_id=world.guid(row.chat), reply_to={"message_id": row.guid}, **content or {"text": "answer"}
    )


def test_tapbacks(world, mac):
    row = world.store.add(world.group, "hello", ANN)
    statuses = [react(mac, row, name).json()["status"] for name in ("love", "love", "emphasis")]
    cleared = [mac.delete(f"/v1/messages/{row.guid}/reaction").json() for _ in range(2)]
    assert statuses + [answer["status"] for answer in cleared] == [
        "applied",
        "unchanged",
        "applied",
        "applied",
        "unchanged",
    ]
    assert cleared[0]["reaction"] is None
    history = [(reaction["kind"], reaction["action"]) for reaction in mac.ok(f"/v1/messages/{row.guid}")["reactions"]]
    assert history == [("love", "added"), ("emphasis", "added"), ("emphasis", "removed")]
    world.behave(fault="no_row")
    assert error_of(react(mac, row)) == (502, "reaction_result_unknown")
    assert len(world.reached_mac("window tapback")) == 4


def test_replies(world, mac):
    root = world.store.add(world.ann, None, ANN, files={"a.jpg": b"x"})
    nested = world.store.add(world.ann, "nested", ANN, reply_to=root)
    clipboard = [{"public.utf8-plain-text": b"mine", "public.rtf": b"{}"}]
    window(world, clipboard=clipboard)
    upload = [{"media_id": mac.upload().json()["media"]["media_id"]}]
    for target, content in ((root, {"text": "to the photo"}), (nested, {"text": "with a file", "media": upload})):
        for message in mac.settled(reply(mac, world, target, **content).json())["messages"]:
            assert (
                mac.ok(f"/v1/messages/{message['message_id']}")["thread"]["thread_originator_message_id"] == root.guid
            )
    assert (window(world).clipboard, window(world).thread, world.outgoing()) == (clipboard, None, 3)
    world.behave(fault="wrong_thread")
    receipt = mac.settled(reply(mac, world, root).json(), ["result_unknown"])
    assert receipt["correlation_status"] == "ambiguous"


def test_a_new_group(world, mac):
    world.behave(row_delay=1.2)
    receipt = mac.send_text(participants=[ANN, CAT], text="hello both").json()
    assert "conversation_id" not in receipt
    created = mac.ok(f"/v1/conversations/{mac.settled(receipt)['conversation_id']}")
    assert [member["value"] for member in created["participants"]] == [ANN, CAT]
    world.behave(row_delay=0, fault="other_account")
    mac = world.serve(RELAY_SENDER_ACCOUNT_ID=ACCOUNT)
    receipt = mac.send_text(participants=[BOB, CAT], text="hello both").json()
    eventually(lambda: world.store.value("SELECT count(*) FROM chat_message_join") == 2)
    assert mac.ok(receipt["poll_url"])["correlation_status"] == "pending"


def test_edit_and_unsend(world, mac):
    row = world.store.add(world.ann, "teh plan")
    edits = [mac.patch(f"/v1/messages/{row.guid}", json={"text": "the plan"}).json()["status"] for _ in range(2)]
    assert mac.ok(f"/v1/messages/{row.guid}")["text"] == "the plan"
    unsends = [mac.post(f"/v1/messages/{row.guid}/unsend").json()["status"] for _ in range(2)]
    assert edits == unsends == ["applied", "unchanged"]
    assert (world.reached_mac("window"), "unsent_at" in mac.ok(f"/v1/messages/{row.guid}")) == (
        ["window edit", "window unsend"],
        True,
    )


def test_read_state_and_typing(world, mac):
    row = world.store.add(world.group, "hi", ANN, is_read=0)
    read, typing = world.chat_path(world.group, "/read"), world.chat_path(world.group, "/typing")
    assert [mac.request(method, typing).json()["status"] for method in ("PUT", "PUT", "DELETE", "DELETE")] == [
        "active",
        "active",
        "inactive",
        "inactive",
    ]
    for write in (lambda: mac.put(read), lambda: react(mac, row), lambda: mac.send_text(to=ANN, text="hi")):
        assert "expires_at" in mac.put(typing).json()
        assert write().is_success
    assert mac.put(read).json()["status"] == "unchanged"
    start_and_stop = ["window typing", "window clear"]
    assert world.reached_mac() == [
        *start_and_stop * 2,
        "window read",
        *start_and_stop,
        "window tapback",
        *start_and_stop,
        f"osascript address {ANN}",
    ]
    assert mac.put(world.chat_path(world.bob, "/typing")).status_code == 501


def test_the_typing_lease_ends_by_itself(world, api, monkeypatch):
    monkeypatch.setattr("imessage_hub.outbox.typing._LEASE", 10**8)
    world.store.add(world.ann, "hi", ANN)
    api.put(world.chat_path(world.ann, "/typing"))
    eventually(lambda: world.reached_mac() == ["window typing", "window clear"])


@pytest.mark.parametrize(
    ("behaviour", "toggles"), [({"opening_marks_read": True}, 0), ({"macos": 12, "patience": 0.2}, 1)]
)
def test_the_read_toggle_is_pressed_only_while_unread(world, behaviour, toggles):
    world.behave(**behaviour)
    world.store.add(world.ann, "hi", ANN, is_read=0)
    assert world.json("mark-read", "Ann")["status"] == "applied"
    assert (len(world.reached_mac("window read")), world.store.value("SELECT is_read FROM message")) == (toggles, 1)


def test_apples_limits_and_the_policy_come_first(world, api):
    store = world.store
    worn = store.add(world.ann, "v0")
    for number in range(5):
        store.edit(worn, f"v{number + 1}")
    refusals = {
        "your own": store.add(world.ann, "theirs", ANN),
        "15 minutes": store.add(world.ann, "old", date=ago(minutes=16)),
        "5 edits": worn,
        "iMessage that was sent": store.add(store.chat(ANN, service="SMS"), "sms"),
        "several parts": store.add(world.ann, "caption", files={"a.jpg": b"x"}),
        "allowlist": store.add(store.chat(STRANGER), "unlisted"),
    }
    for cause, row in refusals.items():
        with pytest.raises(ToolError, match=cause):
            api.tool("edit_message", message_id=row.id, text="new")
    with pytest.raises(ToolError, match="2 minutes"):
        api.tool("unsend_message", message_id=store.add(world.ann, "x", date=ago(minutes=3)).id)
    assert react(api, refusals["allowlist"]).status_code == 403
    assert react(api, worn, "wow").status_code == 422
    store.tapback(worn, 2006, associated_message_emoji="🎣")
    assert api.delete(f"/v1/messages/{worn.guid}/reaction").status_code == 501
    preview = api.tool("react", message_id=worn.id, reaction="like", dry_run=True)
    assert (preview["status"], preview["dry_run"], preview["success"]) == ("preview", True, False)
    world.behave(macos=12)
    assert "macOS 13" in world.serve().post(f"/v1/messages/{worn.guid}/unsend").json()["message"]
    assert world.reached_mac() == []


def test_without_accessibility(world):
    world.behave(accessibility=False)
    api, row = world.serve(), world.store.add(world.ann, "hi", is_read=0)
    world.store.add(world.ann, "unread", ANN, is_read=0)
    answers = [
        reply(api, world, row),
        api.send_text(participants=[ANN, BOB], text="x"),
        react(api, row),
        api.put(world.chat_path(world.ann, "/read")),
    ]
    assert [*map(error_of, answers)] == [(501, "unsupported_capability")] * 2 + [
        (503, "sender_unavailable"),
        (503, "messages_unavailable"),
    ]
    assert all("Privacy & Security > Accessibility" in answer.json()["message"] for answer in answers)
    capabilities = api.ok("/v1/sender")["capabilities"]
    assert (capabilities["media"], capabilities["reactions"], capabilities["edit"]) == (
        "permission_unknown",
        "unavailable",
        "unavailable",
    )
    diagnostic = api.tool("edit_message", message_id=row.id, new_text="ho")
    assert (
        diagnostic["success"],
        diagnostic["bridge_available"],
        diagnostic["original_text"],
        diagnostic["suggested_text"],
    ) == (False, False, "hi", "ho")
    assert world.reached_mac() == []

    world.behave(imsg="bridged")
    assert api.ok("/v1/sender")["capabilities"]["edit"] == "available"
    assert world.json("edit", row.id, "-t", "ho")["success"]
    assert world.reached_mac() == ["imsg edit"]


@pytest.mark.parametrize("obstacle", ["locked", "sheet", "ignores_links"])
def test_an_obstacle_stops_everything(world, api, obstacle):
    theirs, row = world.store.add(world.bob, "ok"), world.store.add(world.ann, "ok")
    world.store.add(world.ann, "unread", ANN, is_read=0)
    window(world, chat=world.bob, selected=theirs.guid, thread=theirs.guid)
    world.behave(**{obstacle: True})
    answers = [
        reply(api, world, row),
        react(api, row),
        api.patch(f"/v1/messages/{row.guid}", json={"text": "x"}),
        api.post(f"/v1/messages/{row.guid}/unsend"),
    ]
    answers += [api.put(world.chat_path(world.ann, rest)) for rest in ("/read", "/typing")] + [
        api.send_text(participants=[ANN, BOB], text="x")
    ]
    assert ({answer.status_code for answer in answers}, world.reached_mac()) == ({503}, [])


def test_a_stale_selection_on_an_equal_bubble_is_not_trusted(world, mac):
    twin, target = world.store.add(world.ann, "ok"), world.store.add(world.ann, "ok")
    window(world, chat=world.ann, selected=twin.guid)
    world.behave(ignores_links=True)
    assert mac.patch(f"/v1/messages/{target.guid}", json={"text": "changed"}).status_code == 503
    world.behave(ignores_links=False)
    assert mac.patch(f"/v1/messages/{target.guid}", json={"text": "changed"}).status_code == 200
    assert mac.texts("read_messages", chat=ANN) == ["ok", "changed"]


def test_a_namesakes_window_is_not_trusted(world, api):
    add_cards(world.home, [Card("Ann", "Archer", (STRANGER,))], "Work")
    namesake = world.store.add(world.store.chat(STRANGER), "ok")
    row = world.store.add(world.ann, "ok")
    window(world, chat=namesake.chat, selected=namesake.guid)
    world.behave(ignores_links=True)
    assert (
        api.patch(f"/v1/messages/{row.guid}", json={"text": "x"}).status_code
        == api.put(world.chat_path(world.ann, "/typing")).status_code
        == 503
    )
    assert world.reached_mac() == []


def test_a_draft_survives(world, api):
    row = world.store.add(world.ann, "mine")
    window(world, drafts={world.ann: "half a thought"})
    assert "draft" in reply(api, world, row).json()["message"]
    assert error_of(api.put(world.chat_path(world.ann, "/typing"))) == (409, "typing_conflict")
    assert world.json("react", row.id, "like")["success"]
    assert world.json("edit", row.id, "--text", "-h")["success"]
    assert world.json("unsend", row.id)["success"]
    assert (window(world).drafts, world.outgoing()) == ({world.ann: "half a thought"}, 1)


def test_a_helper_that_hangs_is_killed(world, api):
    row = world.store.add(world.ann, "hi", ANN)
    hanging = ("sh", "-c", '[ "$1" = job ] && sleep 100 || echo granted', "sh")
    world.hub.outbox.policy.mac = msgspec.structs.replace(world.hub.mac, window=hanging, patience=0.01)
    assert error_of(react(api, row)) == (503, "sender_unavailable")
    assert api.send_text(to=ANN, text="still works").status_code == 202


class Interrupted(SimulatedDesktop):
    """The owner clicks another chat just before the driver's n-th look at the title."""

    def get(self, element, attribute):
        if attribute == "AXTitle" and next(self.looks) == self.moment:
            self.state.show_chat(self.other)
        return super().get(element, attribute)


@pytest.mark.parametrize("macos", [14, 15, 26])
@pytest.mark.parametrize("action", ["reply", "react", "edit", "unsend", "type"])
def test_the_owner_switches_chats_midway(world, api, action, macos):
    world.store.add(world.bob, "same words")
    row = world.store.add(world.ann, "same words")
    (world.home / "a.txt").write_text("x")
    with world.hub.archive.reading(OWNER) as view:
        target = timeline.find(view, row.id)
    job = chat_job(
        world.hub.archive,
        action,
        target.chat,
        target,
        text="ours",
        tapback="love",
        files=[str(world.home / "a.txt")] * (action == "reply"),
    )
    outcomes = set()
    for moment in range(14):
        window(world, drafts={world.bob: "the owner's draft"}, clipboard=[{"text": b"mine"}])
        desktop = Interrupted(world.home, Behaviour(macos=macos, delivery_delay=0))
        desktop.looks, desktop.moment, desktop.other = itertools.count(), moment, world.bob
        outcome = drive(desktop, job, lambda: None).kind
        committed = []
        desktop.finish(committed.append)
        outcomes.add(outcome)
        assert (desktop.state.drafts[world.bob], desktop.state.clipboard) == ("the owner's draft", [{"text": b"mine"}])
        if outcome == "not_started":
            assert (committed, desktop.state.drafts.get(world.ann, "")) == ([], "")
        for work in committed:
            with pytest.raises(InterruptedError), world.store.together():  # noqa: PT012
                work(world.store)
                in_other_chat = "SELECT count(*), total(date_edited) FROM message WHERE handle_id = ?"
                assert world.store.db.execute(in_other_chat, (world.store.handle(BOB),)).fetchall() == [(1, 0)]
                raise InterruptedError  # rolls the rows back for the next moment
    assert {"done", "not_started"} <= outcomes


@pytest.mark.parametrize(
    ("parties", "fits", "does_not"),
    [
        (
            [(ANN, ["Ann Archer", "Ann", "Annie"])],
            ["Ann Archer", "Ann", "Annie", "\u202a+1 (202) 555-0111\u202c", "(202) 555-0111"],
            ["Archer", "Ann Other", "Ann Archer Jr", "Ann Archer & Bob", "+1 (302) 555-0111", ""],
        ),
        (
            [(ANN, ["Ann Archer", "Ann"]), (CAT, [])],
            ["Ann & cat@example.com", "cat@example.com und Ann Archer", "Ann和cat@example.com"],
            ["Ann", "Ann, Bob & cat@example.com", "Anna & cat@example.com", "Ann & bobcat@example.com"],
        ),
    ],
)
def test_titles(parties, fits, does_not):
    title = Title("", [Party(*party) for party in parties])
    assert [shown for shown in fits + does_not if title.fits(shown)] == fits


@pytest.mark.mac
def test_every_pyobjc_name_exists():
    source = Path(imessage_hub.__file__).parent / "macos/window/pyobjc.py"
    modules = {name: __import__(name) for name in ("AppKit", "ApplicationServices", "Foundation", "Quartz")}
    attributes = [node for node in ast.walk(ast.parse(source.read_text())) if isinstance(node, ast.Attribute)]
    names = [(node.value.id, node.attr) for node in attributes if getattr(node.value, "id", None) in modules]
    assert len(names) > 25
    assert [name for name in names if not hasattr(modules[name[0]], name[1])] == []
    selectors = {
        "NSWorkspace": ["sharedWorkspace", "openURL_configuration_completionHandler_"],
        "NSWorkspaceOpenConfiguration": ["configuration", "setActivates_"],
        "NSRunningApplication": ["runningApplicationsWithBundleIdentifier_", "processIdentifier", "isHidden", "unhide"],
        "NSPasteboard": [
            "generalPasteboard",
            "pasteboardItems",
            "changeCount",
            "prepareForNewContentsWithOptions_",
            "writeObjects_",
        ],
        "NSPasteboardItem": ["types", "dataForType_", "setData_forType_"],
    }
    assert [
        (cls, name)
        for cls, wanted in selectors.items()
        for name in wanted
        if not hasattr(getattr(modules["AppKit"], cls), name)
    ] == []
