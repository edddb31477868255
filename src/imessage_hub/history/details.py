"""What other rows say about a message: its tapbacks, its link preview, its thread and its votes."""

from collections.abc import Sequence

from imessage_hub.apple import queries
from imessage_hub.apple.messages import target_forms
from imessage_hub.core.model import Message, PollOption
from imessage_hub.history.archive import View
from imessage_hub.history.attachments import look_at_file
from imessage_hub.history.links import previews_of, root_of


def without_split_previews(view: View, messages: list[Message]) -> list[Message]:
    return [message for message in messages if not (message.is_preview and root_of(view, message))]


def complete(view: View, messages: Sequence[Message], *, fold: bool = True) -> None:
    targets: dict[str, Message] = {}
    rows = [message for message in messages if not message.reaction]
    for message in rows[:]:
        targets[message.guid] = message
        if fold and message.text and "://" in message.text:
            message.previews = previews_of(view, message)
            targets.update((row.guid, message) for row in message.previews)
            rows += message.previews

    for row in _pointing_at(view, rows):
        if row.reaction and (target := targets.get(row.target_guid or "")):
            row.target_id = target.id
            row.from_me = row.from_me or view.is_note_to_self(row)  # there, Messages stores it as incoming
            target.reactions = [*target.reactions, row]

    for message in messages:
        if message.attachments or message.previews or message.reactions:
            for row in (message, *message.previews, *message.reactions):
                for file in row.attachments:
                    look_at_file(view, file)

    if pointing := [message for message in messages if message.thread_root or message.target_guid]:
        guids = {guid for message in pointing for guid in (message.thread_root, message.target_guid) if guid}
        ids = queries.ids_by_guid(view.reader, guids, view.scope)
        for message in pointing:
            message.thread_root_id = ids.get(message.thread_root or "")
            message.target_id = ids.get(message.target_guid or "")
    _count_votes(view, [message for message in messages if message.poll or message.vote])


def add_answers(view: View, messages: Sequence[Message]) -> None:
    if replies := [message for message in messages if message.thread_root_id]:
        roots = {row.id: row for row in view.load({message.thread_root_id or 0 for message in replies})}
        for message in replies:
            if root := roots.get(message.thread_root_id or 0):
                said = root.text or next((file.name for file in root.shown_files), "")
                message.answers = f"{root.sender}: {said[:80]}{'…' * (len(said) > 80)}"


def _pointing_at(view: View, targets: Sequence[Message]) -> list[Message]:
    if (pointers := view.pointers) is not None:
        ids = [row for target in targets if target.guid in pointers for row in pointers[target.guid]]
    else:
        forms = [form for target in targets for form in target_forms(target)]
        ids = queries.pointing_at(view.reader, forms) if forms else []
    return sorted(view.load(ids), key=lambda row: row.position) if ids else []


def _count_votes(view: View, rows: list[Message]) -> None:
    tallies: dict[str, list[PollOption]] = {}
    for row in rows:
        original = _original_poll(view, row)
        if original.guid not in tallies:
            tallies[original.guid] = _tally(view, original)
        options = tallies[original.guid]
        if row.vote:
            row.vote.choices = [option.text for option in options if option.id in row.vote.option_ids]
        elif row.poll:
            row.poll.options = options


def _original_poll(view: View, row: Message) -> Message:
    """A vote can point at an update, which points at the poll."""
    for _ in range(2):
        target = view.load_guid(row.target_guid) if row.target_guid else None
        if target and target.poll:
            row = target
    return row


def _tally(view: View, poll: Message) -> list[PollOption]:
    rows = _pointing_at(view, [poll])
    updates = [row for row in rows if row.poll and row.guid != poll.guid]
    rows += _pointing_at(view, updates)
    versions = (row.poll.options for row in (poll, *updates) if row.poll)
    options = {option.id: PollOption(option.id, option.text, []) for version in versions for option in version}
    # Each vote lists the voter's whole selection, so only their latest counts.
    latest = {row.sender_key: row for row in sorted(rows, key=lambda row: row.position) if row.vote}
    for row in latest.values():
        for option_id in options.keys() & (row.vote.option_ids if row.vote else ()):
            options[option_id].voters.append(row.sender)
    return list(options.values())
