"""The Writing table of docs/limits.md, at each limit and just past it."""

import socket

import pytest

import imessage_hub
from imessage_hub.core import clock, errors
from imessage_hub.core.files import file_lock
from imessage_hub.outbox import pipeline, turn, uploads
from imessage_hub.rest import media
from tests.world import ANN, TOKEN, ToolError

MIB = 1 << 20
PEOPLE = [f"person{number}@example.com" for number in range(33)]


@pytest.fixture
def pass_time(monkeypatch):
    def passing(span):
        monkeypatch.setattr(clock, "now", lambda now=clock.now: now() + span)

    return passing


def preview(api, **body):
    return api.post("/v1/messages", params={"dry_run": True}, json=body)


def test_the_length_of_a_text_and_of_a_key(world, api):
    assert api.send_text("k" * 128, to=ANN, text="x" * 20_000).is_success
    assert "128" in api.send_text("k" * 129, to=ANN, text="x").text
    assert "20,000" in api.send_text(to=ANN, text="x" * 20_001).text
    assert "U+FFFC" in api.send_text(to=ANN, text="a\ufffcb").text
    assert world.outgoing() == 1


def test_a_message_carries_20_files(api):
    files = [{"media_id": api.upload(f"{n}.txt").json()["media"]["media_id"]} for n in range(21)]
    assert preview(api, to=ANN, media=files[:20]).is_success
    assert "at most 20 files" in preview(api, to=ANN, media=files).text


@pytest.mark.parametrize(("field", "most"), [("participants", 32), ("to_each", 30)])
def test_the_number_of_recipients(world, field, most):
    api = world.serve(RELAY_ALLOWED_RECIPIENTS=",".join(PEOPLE))
    world.store.chat(*PEOPLE[:most])
    assert preview(api, text="hi", **{field: PEOPLE[:most]}).is_success
    assert f"to {most} " in preview(api, text="hi", **{field: PEOPLE[: most + 1]}).text


def test_an_uploads_size_and_name(api):
    assert api.upload("n" * 251 + ".txt", bytes(25 * MIB)).status_code == 201
    assert "26,214,400 bytes" in api.upload(data=bytes(25 * MIB + 1)).text
    assert "255 bytes" in api.upload("n" * 252 + ".txt").text


def test_a_file_from_the_mac_has_at_most_25_mib(world, api):
    path = world.home / "Desktop/large.bin"
    path.parent.mkdir()
    path.write_bytes(bytes(25 * MIB))
    assert api.tool("send_message", recipient=ANN, attachment=str(path), dry_run=True)["confirm_token"]
    path.write_bytes(bytes(25 * MIB + 1))
    with pytest.raises(ToolError, match="26,214,400 bytes"):
        api.text("send_message", recipient=ANN, attachment=str(path))


def test_a_clients_uploads_fill_its_quota_for_7_days(world, api, monkeypatch, pass_time):
    monkeypatch.setattr(uploads, "_QUOTA", 100)
    assert [api.upload(data=bytes(size)).status_code for size in (101, 100)] == [413, 201]
    pass_time(7 * clock.DAY - clock.MINUTE)
    assert "2 GiB of uploads" in api.upload().text
    assert world.client(api, "--send", "allow").upload().status_code == 201
    pass_time(clock.MINUTE)
    assert api.upload().status_code == 201


def test_an_upload_that_stalls_is_refused_and_not_kept(world, api, monkeypatch):
    monkeypatch.setattr(media, "_STALL_SECONDS", 0.05)
    head = f"POST /v1/media HTTP/1.0\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {TOKEN}\r\n"
    head += "X-Filename: a.txt\r\nContent-Type: text/plain\r\nContent-Length: 10\r\n\r\n"
    with socket.create_connection(("127.0.0.1", api.base_url.port), 30) as link, link.makefile() as answer:
        link.sendall(head.encode() + b"half")
        assert "stopped before its end" in answer.read()
    assert not list((world.state / "uploads").iterdir())


def test_a_client_schedules_100_messages_up_to_366_days_ahead(api):
    def schedule(text, when="+1h"):
        return api.send_text(to=ANN, text=text, schedule_at=when)

    assert "over a year ahead" in schedule("late", f"+{366 * 24 * 60 + 1}m").text
    assert schedule("last", f"+{366 * 24 * 60 - 1}m").is_success
    assert all(schedule(str(number)).is_success for number in range(99))
    assert "may have 100 messages scheduled" in schedule("one more").text


def test_a_scheduled_message_is_listed_for_30_days(api, pass_time):
    api.send_text(to=ANN, text="hi", schedule_at="+1h")
    pass_time(30 * clock.DAY)
    assert len(api.ok("/v1/schedules", status="all")["items"]) == 1
    pass_time(clock.HOUR)
    assert api.ok("/v1/schedules", status="all")["items"] == []


def test_a_preview_lasts_10_minutes(world, api, pass_time):
    first, second = (api.tool("send_message", recipient=ANN, message=text, dry_run=True) for text in "ab")
    pass_time(9 * clock.MINUTE)
    api.text("send_message", confirm_token=first["confirm_token"])
    pass_time(clock.MINUTE)
    with pytest.raises(ToolError, match="expired"):
        api.text("send_message", confirm_token=second["confirm_token"])
    assert world.outgoing() == 1


def test_only_the_newest_previews_are_kept(api, monkeypatch):
    monkeypatch.setattr(pipeline, "_MAX_PREVIEWS", 2)
    tokens = [preview(api, to=ANN, text=str(number)).json()["confirm_token"] for number in range(4)]
    with pytest.raises(ToolError, match="confirm_token"):
        api.text("send_message", confirm_token=tokens[-3])
    api.text("send_message", confirm_token=tokens[-2])
    assert api.texts("read_messages", chat=ANN) == ["2"]


def test_100_requests_of_a_client_wait_for_approval(world, api):
    client = world.client(api, "--send", "ask")
    assert {client.send_text(to=ANN, text=str(number)).json()["status"] for number in range(100)} == {"queued"}
    refused = client.send_text(to=ANN, text="one more")
    assert (refused.status_code, "100 of this client's requests" in refused.text) == (429, True)


def test_a_write_gives_up_on_a_turn_that_never_comes(world, api, monkeypatch):
    monkeypatch.setattr(turn, "_LONGEST_WAIT", 0.05)
    with file_lock(world.hub.outbox.ledger.turns.path):
        assert "this one was not started" in api.send_text(to=ANN, text="hi").text
    assert world.reached_mac("osascript") == []
    assert world.outgoing() == 0


def test_imsg_is_stopped_when_it_hangs_and_the_send_is_in_doubt(world):
    world.behave(fault="hang_before", patience=0.001)
    api = world.serve(IMESSAGE_SENDER="imsg")
    assert "imsg ended without saying that it sent" in api.send_text(to=ANN, text="hi").text
    assert world.outgoing() == 0


def test_a_file_too_large_for_the_local_server_is_refused_as_such(world, monkeypatch):
    world.start()
    for name, value in world.env.items():
        monkeypatch.setenv(name, value)
    with imessage_hub.connect(demo=True) as hub, pytest.raises(errors.BodyTooLarge, match="at most 26,214,400"):
        hub.upload(bytes(27 * MIB), "a.txt", "text/plain")


def test_catch_up_counts_the_missed_sends_past_30(api, pass_time):
    for number in range(31):
        api.send_text(to=ANN, text=str(number), schedule_at="+1h")
    pass_time(3 * clock.HOUR)
    for found in (api.ok("/v1/catch-up"), api.tool("catch_up", format="json")):
        assert (len(found["missed_sends"]), found["left_out"]["missed_sends"]) == (30, 1)
    assert "1 earlier scheduled message, not shown" in api.text("catch_up")
