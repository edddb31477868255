"""`imessage webhook`."""

from typing import Annotated

from cyclopts import App, Parameter

from imessage_hub.cli.context import Json, invoke
from imessage_hub.cli.screen import print_json, print_note, print_result, print_table
from imessage_hub.core.errors import HubError
from imessage_hub.feed.rules import RuleEvent
from imessage_hub.operations import webhooks

Number = Annotated[int, Parameter(help="The rule's number, as `imessage webhook list` shows it.")]
_NOT_RUNNING = "Rules run while a server does, with WATCH_ENABLED=true."

webhook = App(name="webhook", group="Permit", help="Add, list, remove and test the URLs that are told of new messages.")


@webhook.command
def add(
    url: str,
    /,
    *,
    chat: Annotated[list[str], Parameter(help="A person or a group, or '*' for all. Repeat it for more.")],
    event: Annotated[list[RuleEvent] | None, Parameter(help="Default: message_in and reaction.")] = None,
    debounce_ms: Annotated[int | None, Parameter(help="How long to gather a chat's events. Default: 3000.")] = None,
    secret: Annotated[str | None, Parameter(help="Signs each delivery. Default: a new one.")] = None,
    header: Annotated[list[str] | None, Parameter(help="'Name: value'. Repeat it for more.")] = None,
    json: Json = False,
) -> None:
    """Add a rule, and print its secret."""
    added = invoke(
        webhooks.webhook_add, url=url, chats=chat, events=event, debounce_ms=debounce_ms, secret=secret, headers=header
    )
    print_result(added, added.secret, json=json)
    if not json:
        print_note(f"\nAdded rule {added.number}. Verify its deliveries with this secret.")
    if not added.is_running:
        print_note(_NOT_RUNNING)


@webhook.command(name="list")
def list_rules(*, json: Json = False) -> None:
    """Every rule, with its last delivery and any problems."""
    found = invoke(webhooks.webhook_list)
    if json:
        print_json(found)
        return
    rows = [
        (str(one.number), one.host, "; ".join(one.chats), ", ".join(one.events), _state(one)) for one in found.rules
    ]
    print_table(("RULE", "HOST", "CHATS", "EVENTS", "STATE"), rows, "No rules.")
    for note in (*found.problems, *[_NOT_RUNNING] * any(not one.is_running for one in found.rules)):
        print_note(note)


def _state(rule: webhooks.ListedRule) -> str:
    if not rule.is_running:
        return "not running"
    delivered = f"last delivered {rule.last_delivered}" if rule.last_delivered else "nothing sent yet"
    return "; ".join((delivered, *[f"{rule.waiting} waiting"] * bool(rule.waiting), *rule.problems))


@webhook.command
def remove(number: Number, /, *, json: Json = False) -> None:
    """Remove a rule. Those after it move up by one."""
    remaining = invoke(webhooks.webhook_remove, number=number)
    print_result({"removed": number, "remaining": remaining}, f"Removed rule {number}.", json=json)


@webhook.command(name="test")
def try_out(number: Number, /, *, json: Json = False) -> None:
    """Send one signed `test` event to a rule's URL."""
    tested = invoke(webhooks.webhook_test, number=number)
    if json:
        print_json(tested)
    if tested.failure:
        raise HubError(f"The delivery to {tested.host} failed ({tested.failure}). Check the URL and its receiver.")
    if not json:
        print(f"{tested.host} accepted it.")
