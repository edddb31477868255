"""From the domain model to the shapes of /v1."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from msgspec import structs

from imessage_hub.core import clock, model
from imessage_hub.core.addresses import bare, is_machine
from imessage_hub.core.clock import utc_iso
from imessage_hub.history import catchup
from imessage_hub.operations.lookup import Member
from imessage_hub.operations.pages import Messages, Page
from imessage_hub.operations.schedules import Scheduled
from imessage_hub.operations.written import Written
from imessage_hub.outbox.outbox import Abilities
from imessage_hub.outbox.uploads import Upload
from imessage_hub.rest import outcomes, shapes
from imessage_hub.rest.endpoint import Exchange

_REACTIONS = {"emphasize": "emphasis", "emoji": "custom", "sticker": "unknown"}


@lru_cache(maxsize=4096)
def address(raw: str, name: str | None = None) -> shapes.Handle:
    kind, value = bare(raw)
    return shapes.Handle(kind, value, name or (raw if raw != value else None), is_machine(value.lower()))


def handle(person: model.Handle) -> shapes.Handle:
    return address(person.address, person.name or person.spelling)


def conversation(entry: model.Conversation) -> shapes.Conversation:
    chat = entry.chat
    return shapes.Conversation(
        chat.guid,
        chat.is_group,
        [handle(member) for member in chat.members],
        entry.unread,
        chat.guid,
        chat.identifier or None,
        chat.display_name or None,
        chat.service or None,
        utc_iso(entry.last_date),
    )


def media(file: model.Attachment) -> shapes.Media:
    return shapes.Media(
        file.guid,
        "messages",
        file.is_sticker,
        file.name or None,
        file.mime_type,
        file.size,
        file.duration,
        file.transcript,
        file.absence == "offloaded",
        file.found_text,
        file.absence == "missing",
    )


def uploaded(upload: Upload) -> shapes.Media:
    return shapes.Media(upload.id, "upload", False, upload.filename, upload.mime_type, upload.size)


def _sender(row: model.Message) -> shapes.Handle | None:
    if row.from_me:
        return address(row.own_address) if row.own_address else None
    return handle(row.handle) if row.handle else None


def _reaction(row: model.Message) -> shapes.Reaction:
    reaction = row.reaction
    assert reaction
    return shapes.Reaction(
        row.guid,
        _REACTIONS.get(reaction.kind, reaction.kind),
        "added" if reaction.added else "removed",
        row.from_me,
        reaction.emoji,
        _sender(row),
        utc_iso(row.date),
        reaction.part,
        media(row.attachments[0]) if row.attachments else None,
    )


def _part(
    part: model.Part, files: dict[str, shapes.Media]
) -> shapes.TextPart | shapes.AttachmentPart | shapes.UnknownPart:
    if part.kind == "text":
        return shapes.TextPart(part.index, part.text)
    if part.kind == "attachment":
        return shapes.AttachmentPart(part.index, files.get(part.attachment_guid or ""))
    return shapes.UnknownPart(part.index)


def message(row: model.Message, *, with_files: bool = True) -> shapes.Message:
    files = {file.guid: media(file) for file in row.attachments if with_files or file.found_text}
    shape = shapes.Message(
        row.guid,
        row.guid,
        row.chat.guid,
        row.text,
        _sender(row),
        row.from_me,
        utc_iso(row.date),
        row.delivery_state,
        "unknown" if row.is_read is None else "read" if row.is_read else "unread",
        utc_iso(row.delivered_at) if row.from_me else None,
        utc_iso(row.read_at) if row.from_me else None,
        shapes.Thread(row.thread_root, row.provider_reply_to) if row.thread_root else None,
        None if row.parts is None else [_part(part, files) for part in row.parts],
        [_reaction(tapback) for tapback in row.reactions],
        list(files.values()),
        row.is_audio,
        row.service,
        row.balloon,
        edited_at=utc_iso(row.edited_at),
        unsent_at=utc_iso(row.unsent_at),
        subject=row.subject,
        transcript=row.transcript,
        translation=row.translation,
        is_damaged=row.damaged,
    )
    if row.previews:
        newest = row.previews[-1]
        shape.url_preview = shapes.UrlPreview(newest.guid, newest.guid, newest.balloon or "", utc_iso(newest.date))
    if link := (row.link or row.previews) and row.shown_link:
        shape.link = shapes.Link(link.url, link.title, link.subtitle, link.artist, link.site_name)
    if row.poll:
        options = [shapes.PollOption(option.text, option.voters) for option in row.poll.options]
        shape.poll = shapes.Poll("created", title=row.poll.title or None, options=options or None)
    elif row.vote:
        shape.poll = shapes.Poll("vote", row.target_guid, choices=row.vote.choices or None)
    elif row.target_guid and not row.balloon:
        shape.sticker_on_message_id = row.target_guid
    if row.schedule:
        shape.schedule = shapes.Schedule(row.schedule.type, row.schedule.state, shape.created_at)
    if row.revisions:
        shape.edit_history = [shapes.Revision(revision.text, utc_iso(revision.date)) for revision in row.revisions]
    if row.app:
        shape.app = shapes.App(row.app.app_name, row.app.lines())
    if row.event:
        shape.event = shapes.GroupEvent(
            row.event.kind, handle(row.event.other) if row.event.other else None, row.event.title
        )
    if row.mentions:
        shape.mentions = [shapes.Mention(mention.text, mention.value) for mention in row.mentions]
    return shape


def sender(found: Abilities) -> shapes.Sender:
    # Automation cannot be asked about without the risk of a prompt, so it is never claimed.
    script: shapes.Capability = "permission_unknown" if found.has_messages else "unavailable"
    window: shapes.Capability = "available" if found.accessibility == "granted" else "unavailable"
    changes: shapes.Capability = window if found.can_edit or not found.has_messages else "unsupported"
    edit = "available" if found.has_bridge else changes
    return shapes.Sender(
        "local-imessage-sender",
        found.has_messages or found.account is not None,
        "available" if window == "available" else script,
        shapes.Permissions("unknown", found.accessibility),
        shapes.Capabilities(script, script, window, window, window, edit, changes, window, window),
        found.account,
        address(found.login) if found.login else None,
        found.reason,
    )


def messages(exchange: Exchange, found: Messages) -> shapes.Page[shapes.Message]:
    """A tapback is never an item here."""
    shape = partial(message, with_files=exchange.arguments.get("with_files", True))
    page = exchange.page(structs.replace(found, items=[row for row in found.items if not row.reaction]), shape)
    if exchange.arguments.get("since_msg_id") is not None or found.waited_from is not None:
        page.next_since_msg_id = found.next_since_msg_id
        page.reactions = [
            structs.replace(_reaction(row), message_id=row.target_guid) for row in found.items if row.reaction
        ]
    if found.highest_msg_id is not None:
        ahead = f"No message has so high an id. If Messages was restored, go on from {found.highest_msg_id}."
        page.note = f"{page.note} {ahead}" if page.note else ahead
    return page


def catch_up(found: catchup.CatchUp) -> shapes.CatchUp:
    return shapes.CatchUp(
        [shapes.MissedSend(one.schedule_id, one.to, utc_iso(one.due), one.reason) for one in found.missed_sends],
        [*map(catch_up_item, found.items)],
        [shapes.Birthday(one.name, one.date, one.in_days) for one in found.birthdays],
        shapes.LeftOut(
            len(found.left_out),
            sum(item.unread for item in found.left_out),
            found.more_birthdays,
            found.more_missed_sends,
        ),
        found.calls_problem,
    )


def catch_up_item(item: catchup.Item) -> shapes.CatchUpItem:
    calls = [shapes.MissedCall(entry.id, str(entry.kind), utc_iso(entry.date)) for entry in item.missed_calls]
    about = (item.title, item.chat.guid if item.chat else None, item.reasons, len(item.unread))
    return shapes.CatchUpItem(*about, calls, [*map(message, item.messages)], item.more_messages)


def preview(written: Written) -> outcomes.Preview:
    return outcomes.Preview(
        "preview",
        [*map(handle, written.recipients)],
        written.service,
        written.confirm_token,
        written.chat.guid if written.chat else None,
        written.text or None,
        list(written.files) or None,
        written.target_guid,
        written.warning,
        written.needs_approval,
        [person.key for person in written.unlisted] or None,
        clock.local_iso(written.due),
        [*map(preview, written.each)] or None,
    )


def _contact(person: model.Person) -> shapes.Contact:
    details = (person.birthday, person.dates, person.postal_addresses, person.relations, utc_iso(person.last_talked))
    return shapes.Contact(person.name, [*person.phones], [*person.emails], person.organization or None, *details)


def _call(call: model.Call) -> shapes.Call:
    how = (call.answered, call.missed, call.duration, str(call.kind))
    return shapes.Call(
        call.id, "outgoing" if call.outgoing else "incoming", *how, [*map(handle, call.handles)], utc_iso(call.date)
    )


def _member(member: Member) -> shapes.Member:
    return shapes.Member(member.chat_guid, handle(member.handle))


BY_RESULT: dict[Any, tuple[Any, Callable[[Exchange, Any], object]]] = {
    Messages: (shapes.Page[shapes.Message], messages),
    Page[model.Conversation]: (shapes.Page[shapes.Conversation], partial(Exchange.page, shape=conversation)),
    Page[model.Person]: (shapes.Page[shapes.Contact], partial(Exchange.page, shape=_contact)),
    Page[model.Call]: (shapes.Page[shapes.Call], partial(Exchange.page, shape=_call)),
    Page[Scheduled]: (shapes.Page[Scheduled], partial(Exchange.page, shape=lambda entry: entry)),
    Page[Member]: (shapes.Page[shapes.Member], partial(Exchange.page, shape=_member)),
}
"""The shape of each kind of result, for the operations that are served under their names."""
