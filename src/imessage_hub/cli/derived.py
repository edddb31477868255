"""A command for each operation, with its options made from the operation's parameters."""

import inspect
import re
import sys
from typing import Annotated, Any

import cyclopts

from imessage_hub.cli.context import BadUsage, invoke
from imessage_hub.cli.screen import print_json, print_note
from imessage_hub.core.errors import HubError
from imessage_hub.mcp import documents
from imessage_hub.operations.catalog import AnyOperation
from imessage_hub.operations.operation import Binding
from imessage_hub.operations.parameter import ID_OR_GUID, REQUIRED, About, Parameter

_JSON = Parameter("json", "json", bool, False, About("Print JSON"))


def _also(*aliases: str, **more: Any) -> dict[str, Any]:
    return {"aliases": aliases, **more}


# Short options, and the spellings of the replaced server's command.
_SPELLING = {
    "limit": _also("-n"),
    "unread_only": _also("--unread-only", name="unread"),
    "since_msg_id": _also("--since-message-id", "--since-id", "--after-id", "--after-msg-id"),
    "handle": _also("--contact", "--recipient", "--phone", "--email"),
    "call_type": _also("--type"),
}
_BY_OPERATION = {
    "send": {
        "text": _also("-m", name="message", about=About("The text")),
        "attachments": _also("-a", name="attachment", about=About("A file. Repeat it for more", is_path=True)),
        "schedule_at": _also("--schedule-at", name="at"),
        "participants": _also(
            name="participant", about=About("Instead of TO, two or more times: find or start a group")
        ),
    },
    "edit": {"text": _also("-t", about=About("The new text"))},
}
_HIDDEN = ("uploads", "confirm_token")
"""These get no option. A confirm token, for one, ends with the command's process unless a server runs."""


def binding_of(operation: AnyOperation) -> Binding:
    own = [*(documents.SHAPING if operation.name in documents.SHAPED else ()), _JSON]
    return operation.bind(_SPELLING | _BY_OPERATION.get(operation.name, {}), hide=_HIDDEN, add=own)


def add_command(app: cyclopts.App, operation: AnyOperation) -> None:
    if operation.command is None:
        return
    binding = binding_of(operation)
    places = [one for one in binding.parameters if one.is_positional]
    # `recent Alex Rivera` needs no quotes. Two positional arguments do, or it would be unclear where the first ends.
    takes_words = len(places) == 1 and places[0].key in ("chat", "query", "participants")

    def command(*by_place: Any, **given: Any) -> None:
        if takes_words:
            given[places[0].key] = list(by_place) if places[0].kind == list[str] else _joined(by_place)
        else:
            given |= {one.key: value for one, value in zip(places, by_place, strict=False)}
        _run(operation, binding.read({one.name: given.get(one.key) for one in binding.parameters}))

    declared = [_declared(one, takes_words=takes_words) for one in binding.parameters]
    vars(command)["__signature__"] = inspect.Signature(declared)
    command.__annotations__ = {one.name: one.annotation for one in declared}
    app.command(
        command,
        name=operation.command,
        alias="check-changes" if operation.name == "changes" else (),
        help=re.sub(r"(?<=\.) ", "\n\n", operation.summary, count=1),  # the list of commands shows the first sentence
        group="Write" if operation.offer.needs == "write" else "Read",
    )


def _joined(words: tuple[str, ...]) -> str:
    looks_like_option = r"--?[a-z]" if len(words) > 1 else r"--[a-z]\S*$"
    if "--" not in sys.argv and (option := next((word for word in words if re.match(looks_like_option, word)), None)):
        raise BadUsage(f"There is no option {option}. To search for it, put -- before the words.")
    return " ".join(words)


def _declared(parameter: Parameter, *, takes_words: bool) -> inspect.Parameter:
    kind, default = str if parameter.kind == ID_OR_GUID else parameter.kind, parameter.default
    shown = f"Default: {default}" if default and default is not REQUIRED and default != "{}" else ""
    sentences = filter(None, (parameter.about.help, shown))
    details: dict[str, Any] = {"help": " ".join(f"{sentence}." for sentence in sentences)}
    place: inspect._ParameterKind = inspect.Parameter.KEYWORD_ONLY
    if parameter.is_positional and takes_words:
        kind, place = str, inspect.Parameter.VAR_POSITIONAL
        details |= {"required": default is REQUIRED, "allow_leading_hyphen": parameter.key == "query"}
    elif parameter.is_positional and not parameter.aliases:
        place = inspect.Parameter.POSITIONAL_ONLY
    else:
        place = inspect.Parameter.POSITIONAL_OR_KEYWORD if parameter.is_positional else place
        details["name"] = (f"--{parameter.name.replace('_', '-')}", *parameter.aliases)
    is_needed = default is REQUIRED or place == inspect.Parameter.VAR_POSITIONAL
    annotation: Any = Annotated[kind if is_needed or kind is bool else kind | None, cyclopts.Parameter(**details)]
    empty = REQUIRED if is_needed else False if kind is bool else None
    return inspect.Parameter(parameter.key, place, default=empty, annotation=annotation)


def _run(operation: AnyOperation, arguments: dict[str, Any]) -> None:
    from imessage_hub.cli.display import display, failure_of, notes_on

    name, as_json = operation.name, arguments["json"]
    arguments |= {
        "with_last": not as_json,
        "with_around": not as_json,
        "overhead": documents.MESSAGE_OVERHEAD if as_json else None,
    }
    arguments["may_be_one_name"] = not any(token.startswith(("-m", "--message")) for token in sys.argv)
    try:
        result = invoke(operation, **{one.key: arguments.get(one.key) for one in operation.parameters})
    except HubError as error:
        if as_json and (answer := documents.in_place_of(error, name)):
            print_json(answer[0])
            if name == "calls":  # the replaced server's command does not fail without call history
                return
        error.message = _for_the_command(error, operation, arguments)
        raise
    if as_json:
        result = documents.fitted(result, arguments["max_chars"]) if name == "catch_up" else result
        shown = documents.document(name, result, arguments)
        if isinstance(shown, dict) and shown.pop("confirm_token", None):
            del shown["instructions"]
        print_json(shown)
    else:
        display(name, result, arguments)
    for note in notes_on(name, result, arguments):
        print_note(note)
    if failure := failure_of(name, result, arguments):
        raise HubError(failure)


def _for_the_command(error: HubError, operation: AnyOperation, arguments: dict[str, Any]) -> str:
    """The message, with options in place of the names that programs use."""
    message = error.message
    for one in binding_of(operation).parameters:
        if "_" in one.key and not one.is_positional:
            message = re.sub(rf"\b{one.key}\b", f"--{one.name.replace('_', '-')}", message)
    lacks_text = operation.name == "send" and "text" in error.fields and not arguments["text"]
    return message + " The text follows the recipient, or -m." * lacks_text
