"""What REST has beyond the replaced server's routes, and its OpenAPI document."""

import json
import os
import subprocess
import sys
from pathlib import Path

import jsonschema

from imessage_hub.simulator.people import CallRecord, add_calls
from tests.world import ANN, BOB, TOKEN, ago, error_of


def test_contacts_calls_and_members(world, api):
    assert error_of(api.get("/v1/calls")) == (503, "unavailable")
    add_calls(world.home, [CallRecord(ANN, ago(hours=2)), CallRecord(BOB, ago(hours=1), 30, outgoing=True)])
    assert [(call["missed"], call["participants"][0]["display_value"]) for call in api.pages("/v1/calls", limit=1)] == [
        (False, "Bob Baker"),
        (True, "Ann Archer"),
    ]
    assert api.ok("/v1/contacts", q="bobby")["items"] == [{"name": "Bob Baker", "phones": [BOB], "emails": []}]
    assert len(api.pages("/v1/members", chat="Book Club", limit=2)) == 3
    assert [chat["display_name"] for chat in api.pages("/v1/search-group", participants=["Ann", "Bob"])] == [
        "Book Club"
    ]


def test_a_webhooks_row_ids_work_wherever_a_guid_does(world, api):
    old = world.store.add(world.ann, "old", ANN)
    assert api.ok("/v1/wait", timeout=0)["next_since_msg_id"] == old.id
    world.store.tapback(old, 2000, ANN)
    rows = [world.store.add(world.ann, text, ANN, is_read=0, date=ago(days=20)) for text in ("one", "two")]
    page = api.ok(f"/v1/conversations/{world.ann}/messages", since_msg_id=old.id)
    assert ([item["text"] for item in page["items"]], page["next_since_msg_id"]) == (["one", "two"], rows[1].id)
    assert [(one["kind"], one["message_id"]) for one in page["reactions"]] == [("love", old.guid)]
    assert len(api.pages("/v1/messages", since_msg_id=old.id, limit=1)) == 2
    assert api.ok(f"/v1/messages/{old.id}/context")["message"]["id"] == old.guid
    assert api.put(f"/v1/messages/{old.id}/reaction", json={"reaction": "like"}).json()["message_id"] == old.guid
    preview = api.send_text(conversation_id=world.ann, text="hi", reply_to={"message_id": old.id}, dry_run=True).json()
    assert (preview["conversation_id"], preview["reply_to_message_id"]) == (world.guid(world.ann), old.guid)
    assert api.send_text(confirm_token=preview["confirm_token"]).status_code == 202

    world.store.chat(ANN, BOB, name="chat:99")
    assert error_of(api.get("/v1/conversations/99")) == error_of(api.get("/v1/conversations/Book Club"))
    assert error_of(api.send_text(conversation_id=99, text="hi")) == (404, "unknown_conversation")


def test_downloads_honour_range(world, api):
    row = world.store.add(world.ann, None, ANN, files={"a.html": b"0123456789"})
    for path in (f"/v1/media/at_0_{row.guid}?download=true", f"/v1/media/at_0_{row.guid}/content"):
        part = api.get(path, headers={"Range": "bytes=2-4"})
        assert (part.status_code, part.content, part.headers["content-range"]) == (206, b"234", "bytes 2-4/10")
        assert "sandbox" in part.headers["content-security-policy"]
        assert api.get(path, headers={"Range": "bytes=20-"}).status_code == 416
        assert {api.get(path, headers={"Range": odd}).status_code for odd in ("lines=0-1", "bytes=4-2")} == {200}


def test_the_documents_examples_and_events_fit_their_schemas(world, api):
    document = api.ok("/openapi.json")

    def check(value, name):
        jsonschema.validate(value, {"$ref": f"#/components/schemas/{name}", "components": document["components"]})

    examples = [
        (one, name) for name, schema in document["components"]["schemas"].items() for one in schema.get("examples", ())
    ]
    assert len(examples) > 10
    for example in examples:
        check(*example)
    events = world.subscribe(api)
    row = world.store.add(world.ann, "hi", ANN, files={"a.txt": b"x"})
    seen = [events.ready, events.next(), events.next()]
    world.store.tapback(row, 2000, ANN)
    world.store.edit(row, "hello")
    seen += [events.next(), events.next(), world.subscribe(api, last="gone:1").next()]
    assert len({event["event"] for event in seen}) == 6
    for event in seen:
        check({"event": event["event"], "data": event}, "Event")
    assert "since_msg_id_hint" in document["components"]["schemas"]["Webhook"]["required"]
    assert set(document["paths"]["/v1/status"]["get"]["responses"]) == {"200", "401", "403", "421", "429", "500"}


GENERATED = """
import sys
from hub import AuthenticatedClient
from hub.api.default import download_media, list_conversations, send
from hub.models import Send

client = AuthenticatedClient(sys.argv[1], token=sys.argv[2])
print(download_media.sync(sys.argv[3], client=client).payload.read().hex())
print(list_conversations.sync(client=client).items[0].identifier)
print(send.sync(client=client, body=Send(to=sys.argv[4], text="hi")).correlation_status)
"""


def test_a_generated_client_downloads_a_file(world, api, tmp_path):
    row = world.store.add(world.ann, None, ANN, files={"a.png": b"\x89PNG\xff\x00"})
    (tmp_path / "openapi.json").write_text(json.dumps(api.ok("/openapi.json")))
    programs = Path(sys.executable).parent
    options = {"cwd": tmp_path, "env": {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}, "text": True}
    generate = "openapi-python-client generate --path openapi.json --meta none --output-path hub"
    subprocess.run(generate.split(), check=True, capture_output=True, **options)
    used = subprocess.check_output(
        [sys.executable, "-c", GENERATED, api.url, TOKEN, f"at_0_{row.guid}", ANN], **options
    )
    assert used.split() == ["89504e47ff00", ANN, "complete"]


def test_a_cursor_that_is_ahead_does_not_hide_whom_a_name_was_taken_for(world, api):
    world.store.add(world.ann, "hello", ANN)
    note = api.ok("/v1/messages", chat="Arch", since_msg_id=9999)["note"]
    assert ("Ann Archer" in note, "so high an id" in note) == (True, True)
