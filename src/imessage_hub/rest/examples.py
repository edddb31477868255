"""One plain example of each main shape, for the OpenAPI document."""

from imessage_hub.feed.delivery import Webhook
from imessage_hub.feed.journal import MessageCreated
from imessage_hub.outbox.receipt import Receipt, SentMessage
from imessage_hub.rest import bodies, outcomes, shapes

_CHAT, _MESSAGE = "iMessage;-;+12025550101", "0A1B2C3D-0000-4000-8000-000000000030"
_REQUEST, _TIME = "5f0c6a52-0000-4000-8000-000000000001", "2026-09-26T18:15:00.000Z"
_ALEX = shapes.Handle("phone", "+12025550101", "Alex Rivera")

EXAMPLES = (
    bodies.Send(to="+12025550101", text="On my way"),
    bodies.SetText("On my way, 5 minutes"),
    bodies.SetReaction("love"),
    outcomes.Preview("preview", [_ALEX], "iMessage", "cf_0123456789abcdef", _CHAT, "On my way"),
    Receipt(_REQUEST, "sent", "complete", [SentMessage(_MESSAGE, "sent")], [], f"/v1/requests/{_REQUEST}", _CHAT),
    shapes.Conversation(_CHAT, False, [_ALEX], 1, _CHAT, "+12025550101", None, "iMessage", _TIME),
    shapes.Message(
        *(_MESSAGE, _MESSAGE, _CHAT, "Dinner at 7?", _ALEX, False, _TIME, "delivered", "unread", None, None, None),
        parts=[shapes.TextPart(0, "Dinner at 7?")],
        reactions=[],
        attachments=[],
    ),
    shapes.Media(f"at_0_{_MESSAGE}", "messages", False, "lake.jpg", "image/jpeg", 183_204),
    shapes.Contact("Alex Rivera", ["(202) 555-0101"], ["alex@example.com"]),
    shapes.Call("7", "incoming", False, True, 0, "phone", [_ALEX], _TIME),
    shapes.Error("unknown_conversation", "No conversation has this id. List conversations to find it.", _REQUEST),
    MessageCreated(_TIME, _MESSAGE, _CHAT, is_from_me=False),
    Webhook("message_in", 7, 105, 2, 103, "2026-09-26T11:15:00-07:00"),
)
