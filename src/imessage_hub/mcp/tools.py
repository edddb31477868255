"""Each operation as an MCP tool: its arguments as models spell them, and its result as blocks of text."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from msgspec import structs

from imessage_hub.core.errors import BadArgument, HubError
from imessage_hub.core.grant import Format, Grant
from imessage_hub.history.catchup import CatchUp
from imessage_hub.history.timeline import Context
from imessage_hub.mcp import documents, notes, size, spelling
from imessage_hub.mcp.compact import catch_up_item, compact
from imessage_hub.mcp.documents import document, to_json
from imessage_hub.mcp.replies import Reply, attachment_reply, text_reply
from imessage_hub.operations import catalog
from imessage_hub.operations.attachments import Opened
from imessage_hub.operations.caller import Caller
from imessage_hub.operations.invoker import Invoker
from imessage_hub.operations.operation import Binding
from imessage_hub.operations.pages import Messages, Page
from imessage_hub.operations.parameter import REQUIRED, About, Parameter
from imessage_hub.operations.renderers import Arguments
from imessage_hub.operations.writing import Marked
from imessage_hub.operations.written import Written
from imessage_hub.outbox.uploads import PREFIX

GUIDE_TOOL = "imessage_get_readme"
GUIDE_SUMMARY = "A short guide to these tools: naming chats, the compact format, polling and safe sending."

_ALWAYS_COMPACT = ("catch_up", "context", "wait", "find", "stats")
_ADVICE = {
    "send": " Preview with dry_run, show the user, then send with only its confirm_token. If the result is pending,"
    " queued or unknown, never send again: use imessage_get_send_status."
}
_TEXT_FROM = Parameter("text_from", "text_from", int, about=About("Read a cut text from this character"))
_WITH_SEGMENTS = Parameter("with_segments", "with_segments", bool, False)
_MOST_AS_JSON = {"read": 50, "search": 50, "find": 50, "wait": 50, "contacts": 200, "search_group": 100}
"""More would rarely fit, and would be read only to be dropped."""
_LONG_TEXT, _SHORT_TEXT = 4000, 200
_CATCH_UP_NOTES = 300
_FURTHER_OUT = "For more, ask for the context of the first or last."


def guide() -> str:
    return Path(__file__).with_name("guide.md").read_text(encoding="utf-8")


class Tool:
    def __init__(self, operation: catalog.AnyOperation, default_format: Format) -> None:
        self.operation = operation
        self.name = operation.tool or ""
        self.description = operation.summary + _ADVICE.get(operation.name, "")
        self.writes = operation.offer.needs == "write"
        self._format = "compact" if operation.name in _ALWAYS_COMPACT else default_format

    @cached_property
    def binding(self) -> Binding:
        name = self.operation.name
        own = [Parameter("format", "format", Format, self._format)] if name in compact else []
        own += documents.SHAPING if name in documents.SHAPED else ()
        own += [_TEXT_FROM] * (name in ("message", "attachment")) + [spelling.ATTACHMENT] * (name == "send")
        own += [_WITH_SEGMENTS] * (name == "attachment")
        changes = spelling.EVERYWHERE | spelling.BY_OPERATION.get(name, {})
        return self.operation.bind(changes, hide=spelling.HIDDEN.get(name, ()), add=own)

    def schema(self) -> dict[str, object]:
        listed = (one for one in self.binding.parameters if one.key not in spelling.UNLISTED)
        properties = {one.name: one.schema() for one in listed}
        for schema in properties.values():  # a model needs only the row id, and some clients refuse anyOf
            schema.update(schema.pop("anyOf", [{}])[0])
        required = [one.name for one in self.binding.parameters if one.default is REQUIRED]
        return {"type": "object", "properties": properties, **({"required": required} if required else {})}

    def call(self, invoker: Invoker, grant: Grant, given: Mapping[str, object], caller: Caller) -> Reply:
        if self.operation.name == "search":
            given = spelling.with_count_as_limit(given)
        ignored = self.binding.unknown(given, refuse=self.writes)
        arguments = self._completed(self.binding.read(given, must_agree=self.writes))
        said = [ignored] if ignored else []
        if arguments.get("days") == spelling.MOST_DAYS:
            further = " To read further, pass from." if "start" in arguments else ""
            said.append(f"days reaches back {spelling.MOST_DAYS} days at most.{further}")
        if spelling.MOST_NEIGHBOURS in (arguments.get("before"), arguments.get("after")):
            said.append(f"A context has at most {spelling.MOST_NEIGHBOURS} each way. {_FURTHER_OUT}")
        try:
            return self._fitting(partial(invoker.invoke, self.operation, grant, caller=caller), grant, arguments, said)
        except HubError as error:
            if not (answer := documents.in_place_of(error, self.operation.name)):
                raise
            return Reply([to_json(answer[0])], is_error=answer[1])

    def _completed(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Adds what follows from the format, and the replaced server's one attachment."""
        name, is_json = self.operation.name, arguments.get("format") == "json"
        arguments["with_last"] = arguments["with_around"] = not is_json
        if is_json:
            arguments["overhead"] = documents.MESSAGE_OVERHEAD
            if most := _MOST_AS_JSON.get(name):
                arguments["limit"] = min(arguments["limit"] or most, most)
        if arguments.get("confirm_token"):  # the replaced server lets it override the rest
            arguments |= dict.fromkeys(("to", "text", "attachment", "reply_to", "participants", "forward", "to_each"))
        if file := arguments.get("attachment"):
            arguments["uploads" if file.startswith(PREFIX) and "." not in file else "attachments"] = [file]
        return arguments

    def _fitting(
        self, invoke: Callable[[Arguments], Any], grant: Grant, arguments: dict[str, Any], said: list[str]
    ) -> Reply:
        """Shortens long texts first, then asks for fewer items, and says how to get what was cut."""
        keys, is_shrunk = {one.key for one in self.operation.parameters}, False
        while True:
            result = invoke({key: arguments[key] for key in keys & arguments.keys()})
            if is_shrunk and isinstance(result, Messages):
                result.is_latest_only = False
            if isinstance(result, Opened):
                return attachment_reply(result, arguments, said, is_program=grant.format == "json")
            if arguments.get("text_from") is not None:
                return text_reply({"msg_id": result.id}, size.whole_text(result), arguments["text_from"], said, [])
            reply = self._reply(result, arguments, said)
            if self.writes and (queued := [one for one in _writes_in(result) if one.status == "queued"]):
                return structs.replace(reply, queued=queued, again=partial(self._decided, result, arguments))
            if size.excess(reply.blocks) <= 1:
                return reply
            reply = self._clipped(result, arguments, said, _LONG_TEXT)
            if (excess := size.excess(reply.blocks)) <= 1:
                return reply
            if not _ask_for_less(arguments, result, excess):
                break
            if isinstance(result, Context) and not is_shrunk:
                said = [*said, f"Fewer neighbours fit than were asked for. {_FURTHER_OUT}"]
            is_shrunk = True
        reply = self._clipped(result, arguments, said, _SHORT_TEXT)
        if size.excess(reply.blocks) > 1 and not self.writes:
            raise BadArgument("Even one item of this is too large for a tool's result. Use the REST API or the CLI.")
        return reply

    def _clipped(self, result: object, arguments: Arguments, said: list[str], longest: int) -> Reply:
        """With each text cut to this length, around the words that were searched for."""
        cut = size.shorten(result, longest, (arguments.get("query") or "").split())
        if cut:
            listed = ", ".join(f"#{number}" for number in dict.fromkeys(cut))
            how = "imessage_get_edit_history with its message_id and text_from=0 reads one whole."
            said = [*said, f"Long texts are cut in {listed}. {how}"]
        return self._reply(result, arguments, said)

    def _decided(self, result: Written | Marked, arguments: Arguments) -> Reply:
        if isinstance(result, Written) and result.each:
            result = Written.of_several(result.each)
        reply = self._reply(result, arguments, [])
        return structs.replace(reply, is_error=reply.is_error or any(one.is_error for one in _writes_in(result)))

    def _reply(self, result: Any, arguments: Arguments, said: list[str]) -> Reply:
        name, is_compact = self.operation.name, arguments.get("format") == "compact"
        if isinstance(result, Written) and name == "send" and result.status != "preview":
            blocks = [notes.on_send(result, arguments), to_json(document(name, result, arguments))]
            return Reply(blocks, is_error=result.is_error)
        if isinstance(result, CatchUp):
            size_of = (lambda item: len(catch_up_item(item)) + 2) if is_compact else None
            result = documents.fitted(result, arguments["max_chars"] - _CATCH_UP_NOTES, size_of)
        note = " ".join((*said, *notes.notes_on(result, arguments)))
        if is_compact:  # some clients show a model only the first block
            text = "\n".join(filter(None, (compact(name, result, arguments), note)))
        else:
            text = to_json(document(name, result, arguments))
        nothing_marked = isinstance(result, Marked) and bool(result.left_unread) and not result.chats
        return Reply([text, note] if note else [text], is_error=nothing_marked)


def _writes_in(result: object) -> Sequence[Written]:
    if isinstance(result, Written):
        return result.each or [result]
    return result.chats if isinstance(result, Marked) else ()


def _ask_for_less(arguments: dict[str, Any], result: object, excess: float) -> bool:
    """Lowers the limits among the arguments. Returns False if none could go lower."""
    before = dict(arguments)
    if isinstance(result, Page):
        arguments["limit"] = min(arguments["limit"] or len(result.items), len(result.items))
    for key, least in (("limit", 1), ("before", 0), ("after", 0), ("max_chars", 1000)):
        if key in arguments:
            arguments[key] = max(least, int(arguments[key] * 0.9 / excess))
    is_less = arguments != before
    if isinstance(result, Messages) and result.waited_from is not None:
        arguments["since_msg_id"] = result.waited_from
    return is_less


@cache
def tools(default_format: Format) -> dict[str, Tool]:
    return {found.tool: Tool(found, default_format) for found in catalog.public() if found.tool}


def descriptions() -> list[dict[str, str]]:
    """Every tool's name and description, for /discover and the bundle's manifest."""
    described = {name: tool.description for name, tool in tools("json").items()} | {GUIDE_TOOL: GUIDE_SUMMARY}
    return [{"name": name, "description": about} for name, about in described.items()]


def offered_to(grant: Grant) -> list[Tool]:
    """A send's status is of use only to a client that may write."""
    offered = tools(grant.format).values()
    return [tool for tool in offered if (grant.read if tool.operation.offer.needs == "read" else grant.send != "never")]
