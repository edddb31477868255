"""Whatever a message holds, it is drawn as text on one line, and a later export reads that line back."""

import time
from html.parser import HTMLParser

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace

from imessage_hub.core import clock
from imessage_hub.core import model as m
from imessage_hub.formats.export import style_named
from imessage_hub.formats.html.text import rich
from imessage_hub.history.exporting.style import Copy
from tests.fuzz.strategies import mutated, one_in, phrases

FOREIGN = phrases(
    *"\\`*_~$[]()!<>&#\"' \n\ra",
    *("&lt;", "<b>", "<3", " <!-- ", " -->", "](x)", " [Link: ", "</div>", '" id="', "https://a.b/", "\u202e"),
)
ANN = m.Handle("ann@example.com", "ann@example.com", "Ann")
CHAT = m.Chat(1, "chat", "chat", "", "iMessage", "", True, False, (ANN,), True)
PLAIN = m.Message(
    7, "G", CHAT, 9000 * clock.DAY, False, ANN, "hi", None, 1, "iMessage", None, 0, *[True] * 3, 0, 0, False
)
COPIES = {"file": Copy("files/a b.png")}
STYLES = {name: style_named(name) for name in ("html", "markdown", "jsonl")}
MARKDOWN = MarkdownIt().enable("strikethrough")


def with_everywhere(text):
    """A message that has this text in every field that a stranger can fill."""
    said = replace(PLAIN, text=f"a{text}", handle=replace(ANN, name=f"a{text}a"))
    return replace(
        said,
        attachments=[m.Attachment("file", 7, "a", f"{text}.png", "image/png", None, 1, False, False, False)],
        reactions=[replace(said, reaction=m.Reaction("emoji", True, text, 0, 2006))],
        revisions=[m.Revision(1, text)] * 2,
        edited_at=1,
        link=m.Link(f"https://example.com/{text}", title=text),
        app=m.AppCard(text, text),
        poll=m.Poll(text, [m.PollOption("1", text, [text])]),
        **dict.fromkeys(("subject", "transcript", "translation", "thread_root", "answers", "effect", "service"), text),
    )


class Parsed(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(markup)
        self.close()

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, *(name for name, _ in attributes)))

    def handle_endtag(self, tag):
        self.tags.append((f"/{tag}",))

    def handle_data(self, data):
        self.text += data


def drawn(name, message):
    line = STYLES[name].line(message, COPIES)[1].decode()
    return Parsed(MARKDOWN.render(line) if name == "markdown" else line)


@pytest.mark.parametrize("name", ["html", "markdown"])
@one_in(2)
@given(FOREIGN.filter(bool))
def test_foreign_text_adds_no_markup(name, text):
    def tags(text):
        """Without the line breaks and the bare links, which a text may add."""
        found = drawn(name, with_everywhere(text)).tags
        return [tag for tag in found if tag not in (("br",), ("a", "href", "rel"), ("/a",))]

    assert tags(text) == tags("harmless")


@pytest.mark.parametrize("name", ["html", "markdown"])
@given(FOREIGN.filter(str.isprintable))
def test_a_reader_sees_the_text_as_it_was_written(name, text):
    assert text.strip() in drawn(name, replace(PLAIN, text=text)).text


def test_a_text_of_many_links_is_drawn_quickly():
    text, started = "https://a.b " * 10_000, time.process_time()
    assert rich(text, ["b"]).count("<mark>") == 10_000
    assert time.process_time() - started < 2


@pytest.mark.parametrize("name", STYLES)
@one_in(2)
@given(FOREIGN, FOREIGN, st.integers(0, clock.FOREVER - clock.DAY))
@example("a", "", 1)
def test_a_line_is_known_again_and_a_merge_loses_no_copy(name, text, guid, date):
    style, message = STYLES[name], replace(with_everywhere(text), guid=guid, date=date)
    stamp, line = style.line(message, COPIES)
    gone = style.as_deleted(line)
    merged = style.merged(line, style.line(replace(message, attachments=(), link=None), {})[1])
    assert style.as_deleted(gone) == gone != line
    assert b"b.png" in merged
    for one in (line, gone, merged):
        assert (one.count(b"\n"), style.recognise(one)) == (1, (stamp, guid))


def check_saved_line(name, line):
    style, current = STYLES[name], STYLES[name].line(PLAIN, {})[1]
    assert all(isinstance(known, str) for known in style.names_in(line).values())
    try:
        found = style.recognise(line)
    except ValueError:
        return
    if found:
        assert style.recognise(style.as_deleted(line)) == found
        assert style.recognise(style.merged(line, current)) == style.recognise(current)
        assert line in b"".join(style.body([(found[0], line)]))


@pytest.mark.parametrize("name", ["html", "markdown"])
@given(st.data())
def test_a_saved_line_that_was_damaged_is_refused_or_still_usable(name, data):
    lines = [STYLES[name].line(message, COPIES)[1] for message in (PLAIN, with_everywhere("a"))]
    check_saved_line(name, data.draw(mutated(lines)).partition(b"\n")[0].rstrip() + b"\n")


def test_a_saved_line_without_the_space_before_its_mark_is_not_garbled():
    check_saved_line("markdown", STYLES["markdown"].line(PLAIN, {})[1].replace(b" <!--", b"<!--"))


@pytest.mark.parametrize("name", ["html", "markdown"])
@pytest.mark.parametrize("day", [b"2025-13-23", b"0001-01-01", b"9999-12-31", b"soon"])
def test_a_saved_line_with_an_impossible_date_is_refused(name, day):
    stamp, line = STYLES[name].line(PLAIN, {})
    with pytest.raises(ValueError, match=r"No export|month|isoformat"):
        STYLES[name].recognise(line.replace(stamp[:10].encode(), day))
