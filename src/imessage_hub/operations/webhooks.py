"""The owner's operations on webhook rules. A rule is shown by its host, since the rest of a URL can be a secret."""

import base64
import secrets
from collections.abc import Sequence
from contextlib import suppress

import msgspec
from msgspec import Struct

from imessage_hub.core import clock
from imessage_hub.core.errors import BadArgument, DatabaseUnavailable, HubError, NotFound
from imessage_hub.feed import rule_file
from imessage_hub.feed.rules import EVERY_CHAT, RESERVED_HEADERS, SECRET_PREFIX, Rule, load_rules, number_of, rule_from
from imessage_hub.history import naming
from imessage_hub.operations.operation import Run, operation


class AddedRule(Struct):
    number: int
    secret: str
    is_running: bool


@operation(needs="owner", lane="files")
def webhook_add(
    run: Run,
    url: str,
    chats: Sequence[str],
    *,
    events: Sequence[str] | None = None,
    debounce_ms: int | None = None,
    secret: str | None = None,
    headers: Sequence[str] | None = None,
) -> AddedRule:
    """Add a rule for these chats, or `*` for all. Without a secret, one is made. A header is `Name: value`."""
    split = [header.partition(":") for header in headers or ()]
    if not all(colon and name.strip().lower() not in RESERVED_HEADERS for name, colon, _ in split):
        raise BadArgument(f"Write a header as `Name: value`. These cannot be set: {', '.join(RESERVED_HEADERS)}.")
    secret = secret or SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
    given = {
        "webhook_url": url,
        "chats": [pin for typed in chats for pin in _lasting_names(run, typed)],
        "events": events,
        "debounce_ms": debounce_ms,
        "secret": secret,
        "headers": {name.strip(): value.strip() for name, _, value in split} or None,
    }
    run.end_snapshot()
    try:
        rule = rule_from(given)
    except msgspec.ValidationError as error:
        raise BadArgument(f"Nothing was changed: {error}.") from None
    run.audit["target"] = rule.host
    with rule_file.editing(run.hub.settings, run.hub.state) as entries:
        entries.append({name: value for name, value in given.items() if value is not None})
    run.hub.webhooks.reload()
    return AddedRule(len(entries), secret, any(one.rule == rule for one in run.hub.webhooks.endpoints))


def _lasting_names(run: Run, typed: str) -> Sequence[str]:
    """GUIDs and addresses, so that a renaming before the server's next start changes nothing."""
    if typed == EVERY_CHAT:
        return [typed]
    if not typed:
        raise BadArgument("A chat's name is blank. Name a person or a group, or `*` for all.")
    pins = naming.pin(run.view, [typed])
    with suppress(HubError):  # A short code can read as a chat's id, and a brand as a name.
        if {*naming.pin(run.view, pins)} <= {*pins}:
            return pins
    return [typed]


class ListedRule(Struct):
    number: int
    host: str
    chats: list[str]
    events: Sequence[str]
    is_running: bool = False
    last_delivered: str | None = None
    waiting: int = 0
    problems: list[str] = []


class Rules(Struct):
    rules: list[ListedRule]
    problems: list[str]


@operation(needs="owner", lane="files")
def webhook_list(run: Run) -> Rules:
    """Every rule with the state of its deliveries, and what is wrong with those that cannot run."""
    run.audit.clear()
    run.hub.webhooks.reload()
    rules, problems = load_rules(run.hub.settings)
    running, listed = {endpoint.place: endpoint for endpoint in run.hub.webhooks.endpoints}, []
    for place, rule in rules:
        one = ListedRule(number_of(place), rule.host, list(map(str, rule.chats)), rule.events)
        if endpoint := running.get(place):
            one.is_running, one.waiting = True, len(endpoint.pending)
            one.last_delivered = clock.local_iso(endpoint.last_success)
            one.problems = [*filter(None, (endpoint.failure, *endpoint.unresolved.values()))]
            followed = endpoint.followed
            one.chats = [pin for name in one.chats for pin in (followed[name].pins if name in followed else [name])]
        with suppress(DatabaseUnavailable):
            one.chats = naming.pins_in_words(run.view, list(dict.fromkeys(one.chats)), is_grant=False)
        listed.append(one)
    return Rules(listed, problems)


@operation(needs="owner", lane="files")
def webhook_remove(run: Run, number: int) -> int:
    """Remove a rule, and drop its pending deliveries. Returns how many remain."""
    with rule_file.editing(run.hub.settings, run.hub.state) as entries:
        if not 1 <= number <= len(entries):
            raise NotFound(f"There is no rule {number}. `imessage webhook list` shows their numbers.")
        entry = entries.pop(number - 1)
    with suppress(msgspec.ValidationError, UnicodeError):
        rule = rule_from(entry)
        run.audit["target"] = rule.host
        run.hub.webhooks.forget(rule)
    run.hub.webhooks.reload()
    return len(entries)


class Tested(Struct):
    host: str
    failure: str | None


@operation(needs="owner", lane="files")
def webhook_test(run: Run, number: int) -> Tested:
    """Send one signed `test` event to a rule's URL."""
    from imessage_hub.feed.delivery import Webhook, post

    rules: dict[int, Rule] = {number_of(place): rule for place, rule in load_rules(run.hub.settings)[0]}
    if (rule := rules.get(number)) is None:
        raise NotFound(f"There is no working rule {number}. `imessage webhook list` shows their numbers.")
    run.audit["target"] = rule.host
    payload = Webhook("test", 0, 0, 0, 0, clock.local_iso(clock.now()) or "")
    return Tested(rule.host, post(rule, f"msg_{secrets.token_hex(16)}", payload))
