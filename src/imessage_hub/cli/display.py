"""Each operation's result, for a person. One without a rendering here is printed as JSON."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from imessage_hub.cli.conversation import foreign, print_conversation, print_heading, title_of
from imessage_hub.cli.screen import padded, print_entry, print_json, print_line, print_note, print_table
from imessage_hub.core import clock
from imessage_hub.core.model import Call, Conversation, Message, Person, Revision
from imessage_hub.core.text import counted, quoted, visible
from imessage_hub.formats import shapes, statistics, transcript, wording
from imessage_hub.history.statistics.model import Statistics
from imessage_hub.operations.lookup import Member
from imessage_hub.operations.pages import Messages, Page
from imessage_hub.operations.renderers import Arguments, Renderers, search_notes

if TYPE_CHECKING:
    from imessage_hub.history.catchup import CatchUp
    from imessage_hub.history.exporting.job import Exported
    from imessage_hub.history.timeline import Context
    from imessage_hub.operations.activity import Changes
    from imessage_hub.operations.writing import Marked
    from imessage_hub.operations.written import Written

display = Renderers[None](lambda result, _: print_json(result))

_LAST_LINE, _WIDEST_BAR = 60, 24


@display.of("read", "recent")
def _timeline(page: Messages, _: Arguments) -> None:
    for chat in {message.chat.id: message.chat for message in page.items}.values():
        print_heading(chat)
    items = transcript.with_calls(page.items, page.calls)
    print_conversation(items, reaches_end=page.reaches_end)
    if not items:
        print("No messages.")


@display.of("search")
def _hits(page: Messages, arguments: Arguments) -> None:
    query = arguments["query"]
    print_conversation(page.items, marking=query.split() if arguments["mode"] == "words" else [query], name_chats=True)
    if not page.items:
        print("No messages.")


@display.of("find")
def _found(page: Messages, _: Arguments) -> None:
    for rows in page.around:
        print_heading(rows[0].chat)
        best = next(hit.id for hit in page.items if any(hit.id == row.id for row in rows))
        print_conversation(rows, focus=best)
        print()
    if not page.items:
        print("No messages.")


@display.of("context")
def _context(found: "Context", _: Arguments) -> None:
    print_heading(found.message.chat)
    print_conversation([*found.before, found.message, *found.after], focus=found.message.id)
    if found.thread:
        print_line((f"\nThread of #{found.message.id}", "bold"))
        print_conversation(found.thread, focus=found.message.id)


@display.of("catch_up")
def _catch_up(found: "CatchUp", _: Arguments) -> None:
    for line in wording.missed_send_lines(found):
        print_line((line, "yellow"))
    for number, item in enumerate(found.items, len(found.missed_sends)):
        title = title_of(item.chat) if item.chat else foreign(item.title)
        print_line(("\n" * bool(number) + title, "bold"), (f"  {wording.reasons_words(item)}", "yellow"))
        print_conversation(transcript.with_calls(item.messages, item.missed_calls[-transcript.CALLS_SHOWN :]))
    if birthdays := wording.birthdays_words(found):
        print_line(("\n" * bool(found.items or found.missed_sends) + birthdays, "bold"))
    if found.is_empty:
        print("Nothing is waiting.")


@display.of("message")
def _versions(message: Message, _: Arguments) -> None:
    versions = shapes.revisions_json(message.revisions or [Revision(message.date, shapes.text_of(message))])
    print_table(("VERSION", "TIME", "TEXT"), [(one["label"], one["timestamp"], one["text"]) for one in versions], "")


@display.of("chats", "search_group")
def _chats(page: Page[Conversation], _: Arguments) -> None:
    def last_line(last: Message | None) -> str:
        if last is None:
            return ""
        piece, is_said = transcript.pieces(last)[0]
        said = f"{transcript.speaker(last, foreign)}: {foreign(' '.join(piece.split())) if is_said else piece}"
        return said[: _LAST_LINE - 1] + "…" if len(said) > _LAST_LINE else said

    rows = [
        (
            entry.chat.id,
            clock.local_minute(entry.last_date),
            entry.unread or "",
            entry.chat.title[:40],
            last_line(entry.last),
        )
        for entry in page.items
    ]
    headings, styles = ("ID", "LATEST", "UNREAD", "NAME", "LAST"), ("dim", "dim", "bold blue", "bold", "")
    print_table(headings, rows, "No conversations.", styles=styles)


@display.of("members")
def _members(page: Page[Member], _: Arguments) -> None:
    rows = [(one.chat_id, one.handle.label, one.handle.address, one.handle.service) for one in page.items]
    print_table(("CHAT", "NAME", "ADDRESS", "SERVICE"), rows, "No members.")


@display.of("contacts")
def _contacts(page: Page[Person], _: Arguments) -> None:
    rows = [
        (
            person.name,
            person.organization,
            "; ".join((", ".join((*person.phones, *person.emails)), *wording.contact_details(person, str))),
        )
        for person in page.items
    ]
    print_table(("NAME", "ORGANIZATION", "DETAILS"), rows, "No contacts match.", styles=["bold"])


@display.of("calls")
def _calls(page: Page[Call], _: Arguments) -> None:
    rows = [
        (
            clock.local_minute(call.date),
            "missed" if call.missed else "outgoing" if call.outgoing else "incoming",
            call.kind,
            wording.duration_words(call.duration),
            ", ".join(handle.label for handle in call.handles),
        )
        for call in page.items
    ]
    print_table(("TIME", "CALL", "TYPE", "LENGTH", "WITH"), rows, "No calls.")


def _bars(heading: str, rows: Sequence[tuple[str, int, str]]) -> None:
    """Each row is a label, a count and a remark."""
    print_line((f"\n{heading}", "bold"))
    width, most = max(len(label) for label, _, _ in rows), max(count for _, count, _ in rows)
    for label, count, remark in rows:
        bar = "█" * -(-count * _WIDEST_BAR // most)
        print_line((f"  {padded(label, width)} {count:>{len(f'{most:,}')},} ", ""), (bar, "cyan"), (remark, "dim"))


@display.of("stats")
def _statistics(found: Statistics, _: Arguments) -> None:
    print_line((statistics.headline(found), "bold"))
    if found.by_month:
        by_hour = {f"{hour:02}:00": count for hour, count in enumerate(found.by_hour)}
        charts = statistics.periods(found) | {"By weekday": found.by_weekday, "By hour": by_hour}
        for heading, counts in charts.items():
            _bars(heading, [(label, count, "") for label, count in counts.items()])
    for heading, listed in statistics.partners(found).items():
        remarks = [f" last {one.last_day}" if listed is found.gone_quiet else f" {one.sent:,} sent" for one in listed]
        rows = zip(listed, remarks, strict=True)
        _bars(heading, [(statistics.short(one.name), one.sent + one.received, remark) for one, remark in rows])
    print()
    for line in statistics.habits(found):
        label, _colon, rest = line.partition(": ")
        print_entry([(f"{label}: ", "bold")], [[(rest, "")]], gutter="")
    if found.read_as:
        print_note(found.read_as)


@display.of("changes")
def _changes(found: "Changes", _: Arguments) -> None:
    rows = [
        (one.msg_id, one.event, one.chat_id, one.occurred_at_iso) for one in found.new_messages + found.receipt_events
    ]
    print_table(("MESSAGE", "EVENT", "CHAT", "TIME"), rows, "No changes.")
    print(f"Next: --since-id {found.max_msg_id}")


@display.of("export")
def _exported(done: "Exported", arguments: Arguments) -> None:
    what = f"{counted(done.messages, 'message')} in {counted(done.conversations, 'conversation')}"
    left_out = ", ".join(f"{count} {cause.replace('_', ' ')}" for cause, count in done.left_out.items())
    notes = (
        done.kept and f"Kept {counted(done.kept, 'message')} that Messages has since deleted.",
        done.without_conversation and f"{done.without_conversation} belong to no conversation, and are saved apart.",
        (done.files or done.files_missing)
        and f"Copied {counted(done.files, 'new file')}; {done.files_missing} missing.",
        done.files_unconverted
        and f"{done.files_unconverted} could not be converted for a browser; see `imessage doctor`.",
        left_out and f"Left out: {left_out}.",
        arguments["format"] == "html" and f"Open {arguments['folder']}/index.html.",
    )
    print(f"Exported {what} to {arguments['folder']}.", *filter(None, notes), sep="\n")


@display.of("send")
def _sent(written: "Written", arguments: Arguments) -> None:
    if written.status == "preview":
        content = " and ".join(map(quoted, filter(None, (written.text, *written.files))))
        print(
            f"Would send {content} to {visible(written.addressee)} by {visible(written.service or '')}.",
            *written.conditions,
        )
    elif not failure_of("send", written, arguments):
        print(_send_words(written, arguments))


def _send_words(written: "Written", arguments: Arguments) -> str:
    request_id = written.receipt and written.receipt.request_id
    check = f"Do not send it again: check with `imessage status {request_id}`."
    return written.in_words(arguments["to"], check, "give a new --idempotency-key")


@display.of("status")
def _status(written: "Written", _: Arguments) -> None:
    print(f"{written.status}. {(written.receipt and written.receipt.detail) or ''}".strip())


@display.of("edit", "unsend", "react")
def _changed(written: "Written", _: Arguments) -> None:
    words = {"unchanged": "It is that way already.", "preview": "It would work. Nothing was changed."}
    print(words.get(written.status, "Done."))


@display.of("mark_read")
def _marked(marked: "Marked", arguments: Arguments) -> None:
    titles = [visible(one.chat.title) for one in marked.chats if one.chat and one.status != "unchanged"]
    if titles or not marked.left_unread:
        verb = "Would mark" if arguments["dry_run"] else "Marked"
        print(f"{verb} as read: {', '.join(titles)}." if titles else "Nothing is unread.")


def failure_of(operation: str, result: Any, arguments: Arguments) -> str | None:
    """Why a command that has a result still exits with an error."""
    if operation == "send" and result.is_error:
        return _send_words(result, arguments)
    if operation == "mark_read" and result.left_unread:
        return "\n".join(f"Still unread: {title_of(left.chat)}. {left.reason}" for left in result.left_unread)
    return None


def notes_on(operation: str, result: Any, arguments: Arguments) -> Iterator[str]:
    """What was left out, and the options that get it."""
    if isinstance(result, Page) and result.read_as:
        yield result.read_as
    if isinstance(result, Messages):
        if result.other_chat_ids and result.order == "date":
            yield "This person has other chats too. Give their name or address to read all as one."
        if result.more and not (result.is_latest_only and arguments["json"]):
            yield f"{wording.MORE[result.more]} {_again(result.go_on or {'cursor': result.next_cursor})}"
        yield from search_notes(result, "`imessage find`")
        if result.highest_msg_id is not None:
            yield f"No message has so high an id. After a restore, go on from --since-msg-id {result.highest_msg_id}."
        if operation == "read" and result.order == "date" and not result.items and not arguments["json"]:
            yield "Nothing in this period. `imessage recent` shows the latest, however old."
    elif isinstance(result, Page) and result.next_cursor:
        yield f"There are more. Raise -n, or add --cursor {result.next_cursor}."
    elif operation == "context" and result.thread_cut:
        shown = arguments["skip"] + arguments["limit"]
        yield f"The thread has {result.thread_cut} older replies. {_again({'skip': shown})}"
    elif operation == "catch_up" and result.left_out:
        rest = counted(len(result.left_out), "less pressing conversation")
        yield f"Left out: {rest}. {_again({'skip': result.skipped + len(result.items)})}"
    if problem := getattr(result, "problem", None) or getattr(result, "calls_problem", None):
        yield f"Something is left out. {problem}"


def _again(arguments: Arguments) -> str:
    return f"Run it again with {' '.join(f'--{name} {value}'.replace('_', '-') for name, value in arguments.items())}."
