"""HTML and Markdown: foreign text stays text, and a later export can read what an earlier one wrote."""

from datetime import UTC

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace
from playwright.sync_api import sync_playwright

from imessage_hub.core import clock
from imessage_hub.core import model as m
from imessage_hub.formats.html import Html, conversation
from imessage_hub.formats.markdown import Markdown
from imessage_hub.history.exporting.style import Copy, Listed, Stretch

NAME = '"><xmp id="x" data-t="y"></figure><aside > ![a](b) [Link: c](d) **e** <!-- f g --> &lt; \\'
EVIL = f'{NAME}\n\r# *(since deleted)* \u202e<script>1</script> http://127.0.0.1:9/"x {"w" * 200}'
ANN = m.Handle("ann@example.com", "ann@example.com", NAME)
CHAT = m.Chat(1, "chat", "chat", EVIL, "iMessage", "", True, False, (ANN,), True)
PLAIN = m.Message(
    7, EVIL, CHAT, 9000 * clock.DAY, False, ANN, EVIL, None, 1, "iMessage", None, 0, True, True, True, 0, 0, False
)
TYPES = {"a.png": "image/png", "b.caf": "audio/x-caf", "c.mov": "video/mp4", "d.svg": "image/svg+xml", "e.html": None}
FILES = [
    m.Attachment(n, 7, n, EVIL + n, kind, None, 1, False, False, False, found_text=EVIL) for n, kind in TYPES.items()
]
COPIES = {name: Copy(f'files/"<{name}') for name in TYPES}
TAPBACK = replace(PLAIN, reaction=m.Reaction("emoji", True, EVIL, 0, 2006))
RICH = replace(
    PLAIN,
    attachments=FILES,
    reactions=[TAPBACK],
    mentions=[m.Span(0, 5, EVIL[:5], EVIL)],
    styles=[m.Span(2, 5, EVIL[2:7], "bold " + EVIL)],
    revisions=[m.Revision(1, EVIL)] * 2,
    edited_at=1,
    link=m.Link("javascript:alert(1)", title=EVIL),
    app=m.AppCard(EVIL, EVIL, "javascript:alert(1)"),
    poll=m.Poll(EVIL, [m.PollOption("1", EVIL, [EVIL])]),
    **dict.fromkeys(("subject", "transcript", "translation", "thread_root", "effect", "service"), EVIL),
)
ALL = [PLAIN, RICH, TAPBACK, replace(PLAIN, event=m.GroupEvent("renamed", ANN, EVIL))]
styles = pytest.mark.parametrize("style", [Html(), Markdown()], ids=["html", "markdown"])


def test_stamps_agree_with_datetime_through_a_year():
    days = {}
    for instant in (1, *range(9000 * clock.DAY, 9366 * clock.DAY, 97 * clock.MINUTE + 1_234_567_891)):
        moment = clock.local(instant)
        utc = f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%S}.{instant // 10**6 % 1000:03}Z"
        local = f"{moment:%Y-%m-%d %I:%M %p}", moment.isoformat()
        assert clock.utc_iso(instant) == utc
        assert clock.utc_and_time(instant, days) == (utc, f"{moment:%H:%M}")
        assert clock.local_stamps(instant, days) == clock.local_stamps(instant) == local
    assert clock.local_stamps(0, days) == clock.local_stamps(0) == (None, None)


@styles
def test_lines_are_known_again(style):
    for message in ALL:
        stamp, line = style.line(message, COPIES)
        gone = style.as_deleted(line)
        assert len(line.splitlines()) == 1
        assert style.recognise(line) == style.recognise(gone) == (stamp, EVIL)
        assert style.as_deleted(gone) == gone != line
        assert style.merged(gone, line) == line
    heading = style.heading(CHAT).splitlines(keepends=True)
    assert not any(map(style.recognise, heading))
    assert [names for names in map(style.names_in, heading) if names] == [{ANN.address: NAME}]
    with pytest.raises(ValueError, match="No export"):
        style.recognise(b"My own notes\n")


@styles
def test_merging_adds_back_only_what_was_lost(style):
    saved = style.line(RICH, COPIES)[1]
    assert style.merged(saved, style.line(RICH, {})[1]) == saved
    current = style.line(replace(PLAIN, text="Corrected"), {})[1]
    merged = style.merged(saved, current)
    assert all(piece in merged for piece in (b"Corrected", b"%3Ca.png", b"javascript:alert"))
    assert style.merged(merged, current) == merged
    assert style.merged(style.line(PLAIN, {})[1], current) == current


def test_the_first_release_is_understood():
    style = Markdown()
    assert style.names_in(b'# chat 3 "Club" (group) with "A &amp; \\_B" "+1202", "+1303"\n') == {"+1202": "A & _B"}
    old = b'- 09:00 **"Ann"** \\#7: "see \\[link \\\\"no\\\\"\\]"%b <!-- 2025-01-01T17:00:00.000Z G -->\n'
    current = style.line(replace(PLAIN, text="see"), {})[1]
    assert style.recognise(old % b"") == ("2025-01-01T17:00:00.000Z", "G")
    assert style.merged(old % b"", current) == current
    merged = style.merged(old % b' \\[link "Salt" "https://example.com/"\\] [file](files/a.png)', current)
    assert b"see [file](files/a.png) [Link: Salt](https://example.com/) <!--" in merged


def test_rendered_markdown_holds_only_our_markup():
    line = Markdown().line(PLAIN, {})[1].decode()
    kinds = [token.type for token in MarkdownIt().parse(line)[3].children if token.content != "<br>"]
    assert [kind for kind in kinds if kind != "text"] == ["strong_open", "strong_close", "html_inline"]


def test_the_fragment_focuses_and_marks():
    drawn = conversation([replace(PLAIN, text="At the Café")], lambda file: None, focus=7, marking=["cafe"])
    assert 'id="m7" aria-current="true"' in drawn
    assert "<mark>Café</mark>" in drawn


def test_in_a_browser_markup_is_text_and_nothing_overflows(tmp_path, chromium):
    style = Html()
    lines = [style.line(message, copies) for message in ALL for copies in (COPIES, {})]
    listed = Listed(EVIL, "chat", True, [Stretch(8, lines[0][0], lines[0][0])])
    drawn = style.page(CHAT, 2, lines, is_last=False)
    assert len(list(filter(None, map(style.recognise, drawn.splitlines())))) == len(lines)
    (tmp_path / "chat").mkdir()
    for name, data in {**style.front([listed]), "chat/1.html": drawn, "chat/index.html": style.periods(listed)}.items():
        (tmp_path / name).write_bytes(data)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(**chromium).new_page(viewport={"width": 320, "height": 640})
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        for name in ("index.html", "chat/index.html", "chat/1.html"):
            page.goto((tmp_path / name).as_uri())
            assert (
                page.locator("xmp, script, [href^=javascript], [href$=svg], [src$=svg], [href$='e.html']").count() == 0
            )
            assert page.evaluate("getComputedStyle(document.body).maxWidth") == "768px"
            assert page.evaluate("document.documentElement.scrollWidth") == 320
        assert page.locator(".m > p").first.text_content() == EVIL
        assert all(url.startswith(tmp_path.as_uri()) for url in requests)
