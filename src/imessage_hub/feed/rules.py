"""Webhook rules, from WATCH_RULES or a file. A problem names its place and cause, never a secret."""

import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct

from imessage_hub.core.settings import Settings
from imessage_hub.core.text import quoted

RuleEvent = Literal["message_in", "message_out", "reaction", "read_receipt", "delivered"]
RESERVED_HEADERS = (
    "content-type",
    "content-length",
    "host",
    "x-signature-sha256",
    "transfer-encoding",
    "webhook-id",
    "webhook-timestamp",
    "webhook-signature",
)
EVERY_CHAT = "*"
SECRET_PREFIX = "whsec_"
_MAX_BYTES = 1 << 20
MAX_RULES = 100


class Rule(Struct, frozen=True):
    webhook_url: str
    chats: Annotated[tuple[int | str, ...], Meta(min_length=1)]
    events: Annotated[tuple[RuleEvent, ...], Meta(min_length=1)] = ("message_in", "reaction")
    debounce_ms: Annotated[float, Meta(ge=0, le=86_400_000)] = 3000
    secret: str | None = None
    headers: dict[str, object] = {}

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.webhook_url)
            is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_web = False
        if not is_web or re.search(r"[\x00-\x20\x7f]", self.webhook_url):
            raise ValueError("webhook_url must be an http or https URL")
        for name, value in self.headers.items():
            if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
                raise ValueError(
                    f"the header name {quoted(name.partition(':')[0].split(' ')[0][:40])} is not a valid one"
                )
            if not isinstance(value, str) or not value.isprintable():
                raise ValueError(f"the header {quoted(name)} must be a string without control characters")

    def __repr__(self) -> str:
        return f"Rule({self.host})"

    @property
    def host(self) -> str:
        """The rest of the URL can be a secret."""
        return urlsplit(self.webhook_url).netloc.rpartition("@")[2]


def rule_from(entry: object) -> Rule:
    given = {key: value for key, value in entry.items() if value is not None} if isinstance(entry, dict) else entry
    return msgspec.convert(given, Rule, strict=False)


def number_of(place: str) -> int:
    return int(place.rpartition(" ")[2])


def load_rules(settings: Settings) -> tuple[list[tuple[str, Rule]], list[str]]:
    """The good rules, each with its place, and what is wrong with the others."""
    source = "WATCH_RULES" if settings.watch_rules else str(settings.watch_config_file)
    try:
        if settings.watch_rules:
            return parse_rules(settings.watch_rules, source)
        with settings.watch_config_file.open(encoding="utf-8-sig") as file:
            return parse_rules(file.read(_MAX_BYTES + 1), source)
    except FileNotFoundError:
        return [], [] if source.startswith(str(settings.state_dir)) else [f"{source} does not exist."]
    except (OSError, UnicodeError) as error:
        return [], [f"{source} cannot be read ({type(error).__name__}). Save it as UTF-8 text."]


def parse_rules(text: str, source: str) -> tuple[list[tuple[str, Rule]], list[str]]:
    import json  # its errors give a line and a column

    try:
        document = json.loads(text) if len(text) <= _MAX_BYTES else None
    except json.JSONDecodeError as error:
        return [], [f"{source} is not valid JSON: {error.msg} at line {error.lineno}, column {error.colno}."]
    except (RecursionError, ValueError):
        document = None
    entries = document.get("rules") if isinstance(document, dict) else document
    if not isinstance(entries, list) or len(entries) > MAX_RULES:
        return [], [f'{source} must be an array of at most {MAX_RULES} rules, or {{"rules": [...]}}, in under 1 MiB.']
    rules, problems = [], []
    for number, entry in enumerate(entries, 1):
        place = f"{source}, rule {number}"
        try:
            rule = rule_from(entry)
        except (msgspec.ValidationError, UnicodeError) as error:
            problems.append(f"{place} is ignored: {error}.")
            continue
        rules.append((place, rule))
        problems += [
            f"{place}: the field {quoted(key[:40])} is unknown."
            for key, value in entry.items()
            if value is not None and key not in Rule.__struct_fields__
        ]
        problems += [
            f"{place}: the header {name} is reserved." for name in rule.headers if name.lower() in RESERVED_HEADERS
        ]
    return rules, problems
