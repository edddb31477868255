"""Hiding one-time codes, so that a program that reads messages cannot take over accounts."""

import re
from collections.abc import Iterator

from imessage_hub.core.model import Message

PLACEHOLDER = "[code hidden]"

MAX_SECRETS = 64
"""Each is looked for in every field, so a message with more is hidden whole."""
# Starting with one set of characters makes the scan quick. Written by what it leaves out, that set is / : 0-9 A-Z
# and all from U+0660 on, where the digits of other scripts lie.
_LOOKS_SECRET = re.compile(
    r"""(?x) [^\0-.;-@\[-\u065f] (?:
        (?<=\d) (?: \d\d | \W\d(?<!:\d) | [A-Za-z] | (?<=[A-Za-z]\d) )  # a number, or digits among letters
      | (?<=[:：/]) (?!\d\d\b)  # an introduction or a link, but not a time
      | (?<=[A-Z]) [A-Z]{2}
      | (?<=\ufffc) )  # the mark of a file, which stored text has in the middle of anything
    """
)


def may_hold_code(text: str) -> bool:
    """Most chat has nothing that could be a secret, and is not read further."""
    is_named = "de is " in text or "rd is " in text  # "code is", "password is"
    return is_named or _LOOKS_SECRET.search(text) is not None


def hide_codes(message: Message, lead_in: str = "") -> None:
    """What Messages marked, and what the words give away. `lead_in` is the text that a link was split from."""
    texts = texts_of(message)
    whole = "\n".join(texts)
    if not message.codes and not may_hold_code(whole):
        return
    # Compiling the vocabulary takes longer than many commands do.
    from imessage_hub.history.codes.finding import secrets_in

    machine = not message.from_me and message.handle is not None and message.handle.is_machine
    found = secrets_in(f"{lead_in}\n{whole}" if lead_in else whole, machine=machine)
    # Together, a subject explains the text. Apart, an edit cannot explain away the version before it.
    for text in texts if len(texts) > 1 else ():
        found |= secrets_in(text, machine=machine)
    marked, message.codes = set(message.codes), ()
    if found or marked:
        _hide(message, found, marked)


def texts_of(message: Message) -> list[str]:
    """What the message says, each wording once."""
    texts = [message.subject, message.text, message.transcript, message.translation]
    if message.revisions or message.attachments or message.balloon or message.event:
        texts += [getattr(holder, field) for holder, field in _extras(message)]
    if message.parts and (len(message.parts) > 1 or not message.text):
        texts += [part.text for part in message.parts]
    return [*dict.fromkeys(filter(None, texts))]


def _extras(message: Message) -> Iterator[tuple[object, str]]:
    for piece in (*message.revisions, *(message.poll.options if message.poll else ())):
        yield piece, "text"
    for file in message.attachments:
        yield from ((file, "transcript"), (file, "description"))
    for card in filter(None, (message.link, message.app)):
        yield from ((card, field) for field in card.__struct_fields__)
    for titled in filter(None, (message.poll, message.event)):
        yield titled, "title"


def _hide(message: Message, found: set[str], marked: set[str]) -> None:
    """A secret found in one field is hidden in all, but not inside a longer number."""
    secrets = sorted(found | marked, key=lambda secret: (-len(secret), secret))
    too_many = len(secrets) > MAX_SECRETS
    fields = [(message, field) for field in ("text", "subject", "transcript", "translation")] + [*_extras(message)]
    fields += [(piece, "text") for piece in (*(message.parts or ()), *message.mentions)]
    for holder, field in fields:
        if text := getattr(holder, field):
            setattr(holder, field, PLACEHOLDER if too_many else _without(text, secrets, marked))
    # A style repeats the stretch that it covers, which may be any piece of a code.
    message.styles, message.has_hidden_code = (), True


def _without(text: str, secrets: list[str], marked: set[str]) -> str:
    pieces = [text]
    for secret in secrets:
        pieces = [rest for piece in pieces for rest in _split(piece, secret, anywhere=secret in marked)]
    return PLACEHOLDER.join(pieces)


def _split(text: str, secret: str, *, anywhere: bool) -> list[str]:
    """The stretches of the text between the secret's occurrences."""
    pieces, kept, start = [], 0, text.find(secret)
    while start >= 0:
        end = start + len(secret)
        in_number = secret.isdecimal() and (text[start - 1 : start].isdecimal() or text[end : end + 1].isdecimal())
        if anywhere or not in_number:
            pieces.append(text[kept:start])
            kept = end
        start = text.find(secret, end)
    return [*pieces, text[kept:]]
