"""Parameters that several tools share."""

from msgspec import structs

from imessage_hub.tools.tool import Param

ANY_CHAT = Param(
    "chat",
    "string",
    "Person's name, phone, email, group name or chat_id",
    "chat_id chatId thread_id threadId conversation_id conversationId",
)
CHAT = structs.replace(ANY_CHAT, required=True)
ANY_MESSAGE = Param("message_id", "integer", "A msg_id", "messageId msg_id msgId", least=1)
MESSAGE = structs.replace(ANY_MESSAGE, required=True)
FORMAT = Param("format", "string", "Prefer compact: a short transcript", default="json", choices=("compact", "json"))
COMPACT_FORMAT = Param("format", "string", default="compact", choices=("compact", "json"))
SINCE = Param(
    "since_msg_id",
    "integer",
    "Only what arrived after this next_since_msg_id",
    "since_message_id sinceMsgId sinceMessageId after_msg_id after_id afterMsgId afterId since_id since",
)
BEFORE = Param("before_msg_id", "integer", "Page back from this msg_id", "beforeMsgId", least=1)
LATER = Param("later_than_msg_id", "integer", "Page forward by date", least=1)
PERIOD = (Param("from", "string", "2026-03-14, March, yesterday, 3d"), Param("to", "string", "A day counts in full"))
SHAPE = (
    Param("reactions", "string", "", "reaction_mode reactions_mode reactionsMode", choices=("attach", "separate")),
    Param("include_filtered", "boolean", "", "includeFiltered"),
    Param("with_meta", "boolean", "Add cursor and has_more", "withMeta summary"),
)
CALLS = Param("include_calls", "boolean", "", "includeCalls")
DRY_RUN = Param("dry_run", "boolean", "Check and preview only", "dryRun")


def limit(default: int, most: int) -> Param:
    return Param("limit", "integer", "", "count max", default, least=1, most=most)
