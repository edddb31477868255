"""Approval that an assistant cannot give itself."""

import json
import re

import pytest
from mcp import Client, StdioServerParameters
from playwright.sync_api import expect, sync_playwright

from imessage_hub.core import clock
from tests.world import ANN, BOB, IMESSAGE, STRANGER, TOKEN, Api, eventually

MARKUP = '<img src=x onerror="document.title=`hit`"><script>document.title="hit"</script> "&amp; {{7*7}}'


def test_in_a_browser_from_send_to_delivery_and_refusal(world, chromium):
    chat = world.store.chat(ANN, STRANGER, name=MARKUP)
    world.store.add(chat, MARKUP, STRANGER, files={MARKUP: None})
    api = world.start()
    assistant = world.client(api, "--send", "ask")
    wanted, unwanted = (json.loads(assistant.blocks("send_message", to=to, message=MARKUP)[1]) for to in (ANN, chat))
    assert (wanted["status"], world.outgoing()) == ("queued", 0)

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(**chromium).new_context(bypass_csp=True).new_page()

        def shows_markup_as_text():
            expect(page.locator("main")).to_contain_text(MARKUP[:60])
            assert (page.locator("main img").count(), "hit" in page.title()) == (0, False)

        page.goto(wanted["approval_url"])
        page.fill("[name=password]", TOKEN)
        page.click("button:text('Log in')")
        shows_markup_as_text()
        page.click("button:text('Approve')")
        expect(page.locator("h1")).to_have_text(re.compile("Sent|Delivered"))
        eventually(lambda: assistant.tool("get_send_status", request_id=wanted["request_id"])["status"] == "delivered")

        page.context.clear_cookies()
        link = world.cli("console", "--no-open").stdout.split()[0]
        page.goto(link)
        shows_markup_as_text()
        assert Api(api.url, None).get(link).status_code == 401
        page.click("text=Review")
        shows_markup_as_text()
        expect(page.locator("main")).to_contain_text("not on the allowlist")
        page.click("button:text('Refuse')")
        expect(page.locator("main")).to_contain_text("The owner refused it")
        assert (assistant.ok(unwanted["poll_url"])["status"], world.outgoing()) == ("refused", 1)

        page.goto(f"{api.url}/console/chats?chat={chat}")
        shows_markup_as_text()
        page.fill("[name=text]", "typed as Ann")
        page.click("button:text('Send')")
        expect(page.locator("#transcript")).to_contain_text("typed as Ann")
        world.store.add(chat, "appears by itself")
        expect(page.locator("#transcript")).to_contain_text("appears by itself")

        page.goto(api.url)
        page.fill("[name=add]", "(202) 555-0190")
        page.click("button:text('Add')")
        expect(page.locator("#allowlist")).to_contain_text(STRANGER)
        page.click("button:text('Revoke')")
        page.click("button:text('Revoke access')")
        expect(page.locator("#clients")).to_contain_text("None yet")
    assert assistant.get("/v1/status").status_code == 401


def test_a_client_cannot_approve(world, api):
    assistant = world.client(api, "--send", "ask")
    url = assistant.send_text(to=ANN, text="hi").json()["approval_url"]
    csrf = re.search(r'name="csrf" value="(\w+)"', assistant.get("/").text)[1]
    assert assistant.post("/login", data={"csrf": csrf, "password": assistant.token}).status_code == 401
    assistant.cookies.set("imessage_console", assistant.token)
    assert assistant.post(url, data={"csrf": csrf, "decision": "approve"}).status_code == 401
    assert assistant.rpc("tools/call", name="approve", arguments={"request_id": url[-36:]})["result"]["isError"]
    token = assistant.tool("send_message", to=ANN, message="previewed", dry_run=True)["confirm_token"]
    assert "approval" in assistant.text("send_message", confirm_token=token)
    assert assistant.put(world.chat_path(world.ann, "/typing")).status_code == 403

    owner = Api(api.url, None)
    csrf = re.search(r'name="csrf" value="(\w+)"', owner.get("/").text)[1]
    login = owner.post("/login", data={"csrf": csrf, "password": TOKEN, "then": "//evil.example.com"})
    path, key = login.headers["location"].split("?key=")
    assert (path, owner.post(url, params={"key": key}, data={"decision": "approve"}).status_code) == ("/", 403)
    eventually(lambda: world.reached_mac() == ["notification"] * 2)


def test_from_the_command_line(world):
    api = world.start()
    assistant = world.client(api, "--send", "ask")
    row = world.store.add(world.ann, "hello", ANN)
    once, always = (assistant.send_text(to=STRANGER, text=text).json() for text in ("once", "always"))
    tapback = assistant.put(f"/v1/messages/{row.guid}/reaction", json={"reaction": "like"})
    assert (tapback.status_code, tapback.json()["status"]) == (202, "queued")
    assert 'Text   "once"' in world.cli("approve").stdout
    for option in (("--text", "corrected"), ("--admit", "always")):
        assert "id" in world.cli("approve", *option, status=2).stderr
    assert b"always" not in world.state_bytes()

    assert "--admit" in world.cli("approve", once["request_id"], status=1).stderr
    assert world.json("approve", once["request_id"], "--admit", "once")["correlation_status"] == "complete"
    assert STRANGER not in world.cli("allow").stdout
    world.cli("approve", always["request_id"], "--admit", "always")
    assert STRANGER in world.cli("allow").stdout
    world.cli("approve", always["request_id"], status=1)
    world.cli("approve", tapback.json()["request_id"])
    assert (api.texts("read_messages", chat=STRANGER), len(api.ok(f"/v1/messages/{row.guid}")["reactions"])) == (
        ["once", "always"],
        1,
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("revoked", "revoked"),
        ("joined", "recipients or a file changed"),
        ("expired", "15 minutes"),
        ("restarted", "restarted"),
    ],
)
def test_what_changes_while_it_waits(world, monkeypatch, change, cause):
    api = world.start() if change == "restarted" else world.serve()
    pair = world.store.chat(ANN, BOB)
    receipt = world.client(api, "--send", "ask").send_text(conversation_id=world.guid(pair), text="hi").json()
    if change == "restarted":
        api.process.kill()
        api.process.wait()
        api = world.serve()
    elif change == "expired":
        later = clock.now() + 16 * clock.MINUTE
        monkeypatch.setattr(clock, "now", lambda: later)
    elif change == "revoked":
        world.cli("token", "revoke", "helper")
        assert world.hub.outbox.approvals.waiting() == []
    else:
        world.store.insert("chat_handle_join", chat_id=pair, handle_id=3)
        world.hub.outbox.approvals.approve(receipt["request_id"])
    found = api.ok(receipt["poll_url"])
    assert (found["status"], cause in found["detail"], world.hub.outbox.approvals.waiting(), world.outgoing()) == (
        "failed",
        True,
        [],
        0,
    )


@pytest.mark.anyio
async def test_stdio_relays_to_the_server_with_its_grant_and_outlives_it(world):
    world.store.add(world.ann, "granted", ANN)
    world.store.add(world.bob, "not granted", BOB)
    arguments = ["mcp", "--demo", "--chat", "Ann Archer", "--send", "ask"]
    async with Client(StdioServerParameters(command=IMESSAGE, args=arguments, env=world.env)) as client:

        async def call(tool, **given):
            return (await client.call_tool(f"imessage_{tool}", given)).content[0].text

        assert "running `imessage serve`" in await call("send_message", to=ANN, message="hi")
        api = world.start(ENABLE_AUDIT_LOG="true")
        assert f"{api.url}/approvals/" in await call("send_message", to=ANN, message="hi")
        assert "no such conversation" in await call("send_message", to=BOB, message="hi")
        assert len(json.loads(await call("search_messages", query="granted"))) == 1
        assert "imessage_search_messages" in (world.state / "logs/audit.log").read_text()
        api.process.kill()
        api.process.wait()
        assert len(json.loads(await call("search_messages", query="granted"))) == 1
