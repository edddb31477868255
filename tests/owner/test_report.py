"""`imessage doctor --report`: one file that is safe to post."""

import getpass
import json
import re
import socket

import pytest

from imessage_hub.operations.health import Check
from imessage_hub.operations.report import outcome_of
from imessage_hub.simulator.store import OWNER_ADDRESS
from tests.world import ANN, TOKEN


def report(world, *flags, **options):
    world.cli("doctor", "--report", *flags, **options)
    return (world.home / "imessage-report.json").read_text()


def odd_rows(world):
    for columns in (
        {"attributedBody": b"quokka"},
        {"text": "quokka"},
        {"balloon_bundle_id": "com.quokka.app", "payload_data": b"quokka"},
        {"date_edited": 1, "message_summary_info": b"quokka"},
        {"item_type": 77, "group_title": "quokka"},
        {"associated_message_type": 2025550111},
        {"service": "quokka"},
    ):
        world.store.update(world.store.add(world.ann, "wombat", ANN), **columns)
    world.store.db.execute("CREATE TABLE quokka (wombat)")
    world.store.db.execute("ALTER TABLE message ADD COLUMN is_from_the_future")


def test_it_counts_what_could_not_be_read(world):
    odd_rows(world)
    found = json.loads(report(world))
    assert found["checks"]["automation"] == "ok"
    assert {"imessage-hub", "python", "sqlite"} <= found["versions"].keys()
    schema, rows = found["database"]["schema"], found["database"]["rows"]
    assert (schema["new_columns"], schema["new_tables"]) == ({"message": ["is_from_the_future"]}, 1)
    assert "filter_action" in schema["absent_columns"]["message"]
    assert rows["unreadable"] == {"attributedBody": 1, "payload_data": 1, "message_summary_info": 1}
    assert rows["disagree_with_text"] == {"unedited": 1}
    assert rows["unknown_kinds"] == {"event 77/0": 1, "associated_message_type other": 1, "service other": 1}


@pytest.mark.parametrize("accessibility", [False, True])
def test_no_word_name_address_or_user_name_gets_in(world, accessibility):
    odd_rows(world)
    world.behave(accessibility=accessibility)
    text = report(
        world, "--live", OWNER_ADDRESS, "--yes", status=int(not accessibility), TERM_PROGRAM="quokka", USER="quokka"
    )
    live = json.loads(text)["live"]
    assert (live["text"][:2], live["tapback"][:2] == "ok", "messageBodyField" in text) == ("ok", *[accessibility] * 2)
    private = ["quokka", "wombat", "Ann", "Archer", "Bobby", "Book Club", "example", OWNER_ADDRESS, TOKEN]
    private += [getpass.getuser(), socket.gethostname(), str(world.home), world.home.parent.name]
    assert [word for word in private if re.search(rf"(?<![a-z]){re.escape(word)}(?![a-z])", text, re.I)] == []
    assert "555" not in text


def test_a_failure_keeps_only_our_own_sentences():
    detail = 'unavailable: Messages did not open the reply view. The window shows "Ann. Yes. Archer".'
    assert outcome_of(Check("reply", "reply", False, detail)) == (
        "failed: unavailable: Messages did not open the reply view. […]"
    )


def test_it_is_written_without_a_database_and_through_a_server(copied):
    copied.start()
    assert json.loads(report(copied, status=1))["database"]["rows"]["examined"]["message"] == 0
    found = json.loads(report(copied, status=1, IMESSAGE_DB_PATH=str(copied.home / "quokka.db")))
    assert (found["database"], found["checks"]["messages"]) == (None, "failed")
    assert "quokka" not in json.dumps(found)
