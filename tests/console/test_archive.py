"""The archive's pages, in a real browser."""

import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from imessage_hub.access import audit_tail
from imessage_hub.simulator import media
from imessage_hub.simulator.people import Card, add_cards
from tests.world import ANN, CAT, TOKEN, Api, ago

MARKUP = '<img src="/x" id="hit">&amp;'
PAGES = ("chats", "search?q=picnic", "search?q=picnic&mode=find", "stats", "scheduled", "activity")


@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(**chromium)


@contextmanager
def logged_in(browser, url):
    """Whatever a test does, no page may ask another origin or break its own policy."""
    with browser.new_context(base_url=url) as context:
        page, trouble = context.new_page(), []
        page.set_default_timeout(8000)
        page.on("request", lambda asked: asked.url.startswith((url, "data:")) or trouble.append(asked.url))
        page.on("console", lambda line: "Content Security Policy" in line.text and trouble.append(line.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.goto("/")
        page.fill("[name=password]", TOKEN)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        key = page.evaluate("localStorage['login console']")
        yield page, lambda path: page.goto(f"/console/{path}{'&' if '?' in path else '?'}key={key}")
        assert trouble == []


def test_markup_stays_text_and_every_page_fits_a_phone(world, browser):
    add_cards(world.home, [Card(MARKUP, "Cole", (CAT,))])
    chat = world.store.chat(ANN, CAT, name=MARKUP)
    first = world.store.add(chat, f"picnic {MARKUP} {'w' * 200}", CAT, files={f"{MARKUP}.txt": b"x"})
    world.store.add(chat, MARKUP, reply_to=first)
    api = world.serve(ENABLE_AUDIT_LOG="true")
    api.text("send_message", recipient=CAT, message=MARKUP, send_at="tomorrow 9am")
    api.text("get_recent_messages", chat=str(chat))
    with logged_in(browser, api.url) as (page, visit):
        page.set_viewport_size({"width": 320, "height": 640})
        for path in (*PAGES, f"chats?chat={chat}", f"stats?chat={chat}"):
            assert visit(path).status == 200, path
            expect(page.locator("main")).to_contain_text(MARKUP)
            assert page.locator("#hit").count() == 0
            assert page.evaluate(
                "[...document.querySelectorAll('html, #transcript')].every(one => one.scrollWidth <= 320)"
            ), path

        visit("activity")
        expect(page.locator("#activity")).not_to_contain_text(re.compile(r"Console|chat:|cat@"))
        visit("scheduled")
        assert page.request.post(page.get_attribute("#scheduled form", "action"), form={"id": "x"}).status == 403
        page.click("button:text('Cancel')")
        expect(page.locator("#scheduled")).to_contain_text("cancelled")
    assert "picnic" not in world.hub.audit.path.read_text()


def test_paging_searching_and_writing(world, browser):
    with world.store.together():
        rows = [world.store.add(world.ann, f"line {n}.", ANN, date=ago(days=200 - n)) for n in range(200)]
        world.store.add(world.ann, "a late answer", reply_to=rows[3])
    with logged_in(browser, world.serve().url) as (page, visit):
        transcript = page.locator("#transcript")
        visit(f"chats?chat={world.ann}")
        expect(transcript.get_by_text("a late answer")).to_be_in_viewport()
        page.click("a[rel=prev]")
        expect(transcript.locator(".m").last).to_contain_text("line 120.")
        page.click("a[rel=next]")
        expect(transcript.locator(".m").first).to_contain_text("line 121.")
        page.click("a.reply")
        expect(transcript.locator("[aria-current]")).to_contain_text("line 3.")
        page.fill("[name=date]", "2002-01-01")
        page.click("button:text('Go')")
        expect(transcript.get_by_text("line 0.")).to_be_in_viewport()
        assert visit(f"chats?chat={world.ann}&date=nonsense").status == 400
        page.fill("[name=text]", "typed as Ann")
        page.keyboard.press("Enter")
        expect(transcript).to_contain_text("typed as Ann")

        visit("search?q=line 77&chat=Nobody Known")
        expect(page.get_by_role("alert")).to_be_visible()
        expect(page.locator("[name=q]")).to_have_value("line 77")
        page.fill("[name=chat]", "")
        page.keyboard.press("Enter")
        page.click("#hits mark")
        expect(transcript.locator("[aria-current] mark")).to_be_in_viewport()
        visit("activity")
        expect(page.locator("main")).to_contain_text("ENABLE_AUDIT_LOG=true")


def test_an_archive_and_its_files(copied, browser):
    files = {"lake.heic": media.heic_photo(), "note.caf": media.voice_note(1), "page.html": b"<script>1</script>"}
    copied.store.add(copied.ann, "picnic", ANN, files=files | {"lost.jpg": None})
    copied.store.close()
    del copied.env["IMESSAGE_DEMO_DIR"]
    api = copied.serve(IMESSAGE_ARCHIVE=str(copied.home), XDG_CACHE_HOME=str(copied.home.parent / "cache"))
    assert copied.hub.settings.archive
    with logged_in(browser, api.url) as (page, visit):
        assert [visit(path).status for path in reversed(PAGES)] == [200] * len(PAGES)
        assert page.locator(".composer").count() == 0
        expect(page.locator(".photo img")).not_to_have_js_property("naturalWidth", 0)
        assert page.eval_on_selector("audio", "async (sound) => { await sound.play(); return sound.duration; }") > 0.5
        sound, download = page.get_attribute("audio", "src"), page.get_attribute(".card a[download]", "href")
        for path in (sound, download):
            part = page.request.get(path, headers={"Range": "bytes=2-5"})
            assert (part.status, len(part.body())) == (206, 4)
            assert part.headers["content-security-policy"].startswith("sandbox")
            assert part.headers["x-content-type-options"] == "nosniff"
            assert page.request.get(path.partition("?")[0]).status == Api(api.url).get(path).status_code == 401
        assert part.headers["content-disposition"].startswith("attachment")
        assert part.headers["content-type"] == "application/octet-stream"


def test_the_end_of_the_audit_log_spans_blocks_and_a_rotation(tmp_path):
    line = '{{"timestamp":"2026-03-14T09:00:00Z","client_id":"{}","tool":"{}"}}\n'.format
    (tmp_path / "audit.log.1").write_text("".join(line("bot", n) for n in range(20_000)))
    (tmp_path / "audit.log").write_text(line("master-token", "console") * 9000 + '{"a":1,"tool":"cut')
    assert [entry.tool for entry in audit_tail.latest(tmp_path / "audit.log")] == [str(n) for n in range(20_000)][::-1]
