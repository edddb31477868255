"""The approval page, in Chromium."""

import re

import pytest
from playwright.sync_api import expect, sync_playwright

from imessage_hub.simulator import media
from tests.world import ANN, BOB, TOKEN, eventually

MARKUP = '</textarea><img src=x onerror="document.title=`hit`"> {{7*7}}'


@pytest.fixture
def page(chromium):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(**chromium).new_context(viewport={"width": 320, "height": 800}).new_page()


def open_page(page, receipt):
    page.goto(receipt["approval_url"])
    page.wait_for_selector("#decision, [name=password]")
    if page.locator("[name=password]").count():
        page.fill("[name=password]", TOKEN)
        page.click("button:text('Log in')")
    page.wait_for_selector("#coming")
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    assert not page.locator("img[src=x]").count()


def test_it_shows_what_will_happen_in_its_conversation(world, api, page):
    client, asked = world.client(api, "--send", "ask"), world.store.add(world.ann, MARKUP, ANN)
    world.store.add(world.ann, "in the thread", ANN, reply_to=asked)
    own, photo = world.store.add(world.ann, "teh plan"), client.upload("lake.jpg", media.photo(), "image/jpeg").json()
    for response, before, coming in (
        (client.send_text(reply_to={"message_id": asked.guid}, text="yes"), "in the thread", "In reply to.*7\\*7.*yes"),
        (client.put(f"/v1/messages/{asked.guid}/reaction", json={"reaction": "like"}), MARKUP, "On this message.*👍"),
        (
            client.patch(f"/v1/messages/{own.guid}", json={"text": "the plan"}),
            "teh plan",
            "Before.*teh.*After.*the plan",
        ),
        (client.send_text(to=ANN, text=MARKUP, schedule_at="tomorrow 9am"), "teh plan", "7\\*7.*By iMessage.*09:00"),
        (client.send_text(to=ANN, media=[{"media_id": photo["media"]["media_id"]}]), "teh plan", "lake.jpg"),
    ):
        open_page(page, response.json())
        expect(page.locator("#before")).to_contain_text(before)
        expect(page.locator("#coming")).to_contain_text(re.compile(coming, re.S))
    eventually(lambda: page.evaluate("document.querySelector('#coming img').naturalWidth"))


def test_a_correction_a_second_click_and_a_second_device(world, api, page):
    client = world.client(api, "--send", "ask")
    receipt = client.send_text(to=ANN, text=MARKUP).json()
    open_page(page, receipt)
    other = page.context.new_page()
    open_page(other, receipt)
    form = other.locator("#decision form").evaluate("({action, csrf}) => ({action, csrf: csrf.value})")
    page.click("summary")
    expect(page.locator("textarea")).to_have_value(MARKUP)
    page.fill("textarea", " ")
    page.click("button:text('Approve')")
    expect(page.locator("[role=alert]")).to_contain_text("empty")
    page.fill("textarea", "plain words")
    page.wait_for_timeout(1500)
    page.dblclick("button:text('Approve')")
    for device in (page, other):
        expect(device.locator("h1")).to_have_text(re.compile("Sent|Delivered"))
    late = page.request.post(form["action"], form={"csrf": form["csrf"], "decision": "refuse"})
    assert re.search("<h1>(Sent|Delivered)", late.text())
    assert client.texts("read_messages", chat=ANN) == ["plain words"]


def test_a_failure_gives_its_reason_and_the_dialogs_link_logs_in(world, api, page):
    world.behave(automation=False)
    receipt = world.client(api, "--send", "ask").send_text(to=BOB, text="hi").json()
    page.goto(f"{api.url}/login?ticket={world.hub.credentials.issue_ticket()}&then=/approvals/{receipt['request_id']}")
    page.click("button:text('Approve')")
    expect(page.locator("main")).to_contain_text(re.compile("Not sent.*Automation", re.S))
