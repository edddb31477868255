"""Answers each direct message with its own text. It can be stopped and started without a miss or a repeat."""

from contextlib import suppress

import imessage_hub

messages = imessage_hub.connect(demo=True)  # without demo, it answers real people
for event in messages.events(remember="echo_bot.position"):
    got = event.message
    if event.kind == "message.created" and got and got.text and not got.from_me and not got.chat.is_group:
        with suppress(imessage_hub.Forbidden):  # a stranger is not on the allowlist
            messages.send(got.chat.guid, f"You said: {got.text}", idempotency_key=f"echo-{got.guid}")
