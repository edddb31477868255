"""One typed object for every setting, under both replaced servers' variable names."""

import os
import plistlib
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct, structs

from imessage_hub.core import presence
from imessage_hub.core.errors import BadSetting
from imessage_hub.core.files import open_private

MAX_MEDIA_BYTES = 25 * 1024 * 1024


class Settings(Struct, frozen=True, kw_only=True):
    demo: bool
    home: Path
    state_dir: Path
    presence_dir: Path
    """Where commands look for a running server: the state folder, before `--env-file` moves it."""
    chat_db: Path
    attachment_dir: Path
    calls_db: Path
    state_db: Path
    media_dir: Path
    models_dir: Path
    watch_config_file: Path
    watch_state_file: Path
    send_directories: tuple[Path, ...]
    region: str
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 8765
    use_https: bool = False
    public_domain: str | None = None
    allowed_origins: tuple[str, ...] = ()
    owner_tokens: tuple[str, ...] = ()
    legacy_tokens: tuple[str, ...] = ()
    allowed_recipients: tuple[str, ...] | None = None
    sender: Literal["applescript", "imsg"] = "applescript"
    sender_account: str | None = None
    sends_per_minute: Annotated[int, Meta(ge=1)] = 30
    max_media_bytes: Annotated[int, Meta(ge=1, le=MAX_MEDIA_BYTES)] = MAX_MEDIA_BYTES
    imsg_bin: str | None = None
    approval_dialog: bool = True
    approval_wait: Annotated[int, Meta(ge=0, le=300)] = 40
    audit: bool = False
    index_files: bool | None = None
    """None means unset. That is off too, but only False makes a one-off command erase the cached text."""
    watch_enabled: bool = False
    watch_rules: str | None = None
    watch_poll_ms: Annotated[int, Meta(ge=10, le=3_600_000)] = 250
    jwt_secret: str | None = None
    oauth_client_id: str = "imessage-cli-client"
    oauth_client_secret: str | None = None
    ubuntu_client_secret: str | None = None
    auth_username: str = "admin"
    auth_password: str | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "warning"
    archive: Path | None = None
    """What is read instead of this Mac's Messages."""
    archive_password: str | None = None
    archive_password_file: Path | None = None
    scratch_dir: Path | None = None
    """For an archive's decrypted files. A process shares it with its children, and with no other."""
    scratch_secret: bytes = b""

    def __repr__(self) -> str:
        return "Settings(...)"  # holds secrets

    @property
    def file_text_db(self) -> Path:
        return self.state_dir / "file-text.db"

    def encoded(self) -> bytes:
        """For a child process, which must not read the settings afresh and find others."""
        return msgspec.json.encode(structs.replace(self, archive_password=None), enc_hook=str)

    @classmethod
    def decoded(cls, encoded: bytes) -> "Settings":
        return msgspec.json.decode(encoded, type=cls, dec_hook=lambda kind, text: kind(text))

    def outbox_variables(self) -> dict[str, str]:
        """What other commands take over from a running server, so that there is one outbox and one audit log."""
        allowed = self.allowed_recipients
        return {
            "IMESSAGE_MCP_DIR": str(self.state_dir),
            "RELAY_STATE_DB_PATH": str(self.state_db),
            "RELAY_MEDIA_DIRECTORY": str(self.media_dir),
            "IMESSAGE_MODELS_DIR": str(self.models_dir),
            "IMESSAGE_SENDS_PER_MINUTE": str(self.sends_per_minute),
            "ENABLE_AUDIT_LOG": str(self.audit),
            "RELAY_ALLOWED_RECIPIENTS": "" if allowed is None else ",".join(allowed) + ",",
        }


_VARIABLES = {
    "chat_db": ("IMESSAGE_DB_PATH", "RELAY_CHAT_DB_PATH"),
    "attachment_dir": ("RELAY_ATTACHMENT_DIRECTORY",),
    "calls_db": ("CALL_HISTORY_DB_PATH",),
    "state_db": ("RELAY_STATE_DB_PATH",),
    "media_dir": ("RELAY_MEDIA_DIRECTORY",),
    "models_dir": ("IMESSAGE_MODELS_DIR",),
    "watch_config_file": ("WATCH_CONFIG_FILE",),
    "watch_state_file": ("WATCH_STATE_FILE",),
    "send_directories": ("IMESSAGE_SEND_DIRECTORIES",),
    "region": ("RELAY_PHONE_REGION",),
    "host": ("HOST",),
    "port": ("PORT",),
    "use_https": ("USE_HTTPS",),
    "public_domain": ("PUBLIC_DOMAIN",),
    "allowed_origins": ("IMESSAGE_ALLOWED_ORIGINS",),
    "legacy_tokens": ("LEGACY_BEARER_TOKENS",),
    "allowed_recipients": ("RELAY_ALLOWED_RECIPIENTS",),
    "sender": ("IMESSAGE_SENDER",),
    "sender_account": ("RELAY_SENDER_ACCOUNT_ID",),
    "sends_per_minute": ("IMESSAGE_SENDS_PER_MINUTE",),
    "max_media_bytes": ("RELAY_MAX_MEDIA_BYTES",),
    "imsg_bin": ("IMSG_BIN",),
    "index_files": ("IMESSAGE_INDEX_FILES",),
    "approval_dialog": ("IMESSAGE_APPROVAL_DIALOG",),
    "approval_wait": ("IMESSAGE_APPROVAL_WAIT",),
    "audit": ("ENABLE_AUDIT_LOG",),
    "watch_enabled": ("WATCH_ENABLED",),
    "watch_rules": ("WATCH_RULES",),
    "watch_poll_ms": ("WATCH_POLL_INTERVAL_MS",),
    "jwt_secret": ("JWT_SECRET",),
    "oauth_client_id": ("OAUTH_CLIENT_ID",),
    "oauth_client_secret": ("OAUTH_CLIENT_SECRET",),
    "ubuntu_client_secret": ("CLIENT_UBUNTU_SECRET",),
    "auth_username": ("AUTH_USERNAME",),
    "auth_password": ("AUTH_PASSWORD",),
    "archive_password_file": ("IMESSAGE_ARCHIVE_PASSWORD_FILE",),
    "log_level": ("IMESSAGE_LOG_LEVEL",),
}
_TOKEN_VARIABLES = ("RELAY_TOKEN", "BEARER_TOKEN", "AUTH_TOKEN")
_REAL_ONLY = {"chat_db", "attachment_dir", "calls_db", "state_db", "media_dir", "watch_state_file", "imsg_bin"}
_NOT_FOR_ARCHIVES = _REAL_ONLY | {"watch_config_file", "watch_rules"}
_SWITCHES = {"true": True, "1": True, "yes": True, "on": True}
_SWITCHES |= {"false": False, "0": False, "no": False, "off": False}


def load_settings(
    *, demo: bool = False, serving: bool = False, env_file: Path | None = None, environ: Mapping[str, str] = os.environ
) -> Settings:
    """The environment, over `env_file`, over the state folder's `.env`.

    The working directory's `.env` is never read: it may be another project's, with its own token and HOST."""
    if env_file and not env_file.is_file():
        raise BadSetting(f"There is no settings file at {env_file}. Check --env-file.")
    user_home = Path(environ.get("HOME") or Path.home())
    home = _demo_home(environ, user_home) if demo else user_home

    given = {**(_read_env_file(env_file) if env_file else {}), **environ}
    typed = "" if demo else given.get("IMESSAGE_ARCHIVE", "").strip()
    archive = Path(os.path.realpath(_path(typed, user_home))) if typed else None

    def own_state(values: Mapping[str, str]) -> Path:
        chosen = None if demo else values.get("IMESSAGE_MCP_DIR", "").strip()
        return _path(chosen, user_home) if chosen else home / ".imessage-mcp"

    def state_folder(values: Mapping[str, str]) -> Path:
        return _archive_state(archive, environ, user_home) if archive else own_state(values)

    presence_dir = state_folder(environ)
    server = None if serving else presence.find(presence_dir)
    values = given | server.variables if server else given
    state_dir = state_folder(values)
    values = _read_env_file(state_dir / ".env") | values
    if "IMESSAGE_ARCHIVE" not in given and values.get("IMESSAGE_ARCHIVE") and not demo:
        raise BadSetting(f"Take IMESSAGE_ARCHIVE out of {state_dir / '.env'}. Set it in the environment instead.")
    if serving and not values.get("RELAY_TOKEN", "unset").strip():
        raise BadSetting("RELAY_TOKEN is blank. Give it a value, or unset it to have a token generated.")

    fields: dict[str, object] = {
        "demo": demo,
        "home": home,
        "state_dir": state_dir,
        "presence_dir": presence_dir,
        "chat_db": home / "Library/Messages/chat.db",
        "attachment_dir": home / "Library/Messages/Attachments",
        "calls_db": home / "Library/Application Support/CallHistoryDB/CallHistory.storedata",
        "state_db": state_dir / "state.db",
        "media_dir": state_dir / "uploads",
        "models_dir": own_state(values) / "models",
        "watch_config_file": state_dir / "watch-config.json",
        "watch_state_file": state_dir / "watch-state.json",
        "send_directories": tuple(user_home / name for name in ("Desktop", "Downloads", "Pictures")),
        "owner_tokens": tuple(filter(None, (values.get(name, "").strip() for name in _TOKEN_VARIABLES))),
    }
    if archive:
        scratch_dir = state_dir.parent / "open" / os.urandom(8).hex()
        fields |= {"archive": archive, "chat_db": archive, "scratch_dir": scratch_dir, "scratch_secret": os.urandom(32)}
    ignored = _NOT_FOR_ARCHIVES if archive else _REAL_ONLY if demo else set()
    for field, names in _VARIABLES.items():
        name = next((name for name in names if values.get(name, "").strip()), None)
        if name and field not in ignored:
            try:
                fields[field] = _parse(field, values[name].strip(), user_home)
            except ValueError as error:
                raise BadSetting(f"{name} is not valid: {error}.") from None
    if "region" not in fields:
        fields["region"] = _system_region(home, {} if demo else environ)
    # A blank list allows nobody. A server, though, passes on a blank to say that it has no list.
    if "RELAY_ALLOWED_RECIPIENTS" in values and not server:
        fields.setdefault("allowed_recipients", ())
    return Settings(**fields)  # type: ignore[arg-type]


def _parse(field: str, text: str, home: Path) -> object:
    kind = Settings.__annotations__[field]
    items = tuple(filter(None, (item.strip() for item in re.split(r"[,\n]", text))))
    if kind in (Path, Path | None):
        return _path(text, home)
    if kind in (bool, bool | None):
        if text.lower() not in _SWITCHES:
            raise ValueError("write true or false")
        return _SWITCHES[text.lower()]
    if field == "send_directories":
        return tuple(_path(folder, home) for item in items for folder in item.split(os.pathsep) if folder)
    if field in ("legacy_tokens", "allowed_recipients"):
        return items
    if field == "allowed_origins":
        return tuple(map(_origin, items))
    if field == "region":
        from phonenumbers import SUPPORTED_REGIONS

        if text.upper() not in SUPPORTED_REGIONS:
            raise ValueError("write a two-letter country code, such as US, GB or FR")
        return text.upper()
    if field == "public_domain":
        domain = text.lower().removeprefix("https://").removesuffix("/")
        if not re.fullmatch(r"[a-z0-9.-]+(:\d+)?", domain):
            raise ValueError("write only the host name, such as messages.example.com")
        return domain
    return msgspec.convert(text.lower() if field in ("sender", "log_level") else text, kind, strict=False)


def _origin(text: str) -> str:
    """As a browser sends it: in lower case, and without the scheme's own port."""
    origin = text.lower().removesuffix("/")
    found = re.fullmatch(r"([a-z][a-z0-9+.-]*)://([a-z0-9._-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?", origin)
    if not found:
        raise ValueError("name each web app in full, such as https://app.example.com, without a path or a wildcard")
    return origin.removesuffix({"http": ":80", "https": ":443"}.get(found[1], ""))


def _path(text: str, home: Path) -> Path:
    return (home / text[2:] if text == "~" or text.startswith("~/") else Path(text)).absolute()


def _cache(environ: Mapping[str, str]) -> str:
    cache = "~/Library/Caches" if sys.platform == "darwin" else environ.get("XDG_CACHE_HOME") or "~/.cache"
    return f"{cache}/imessage-hub"


def _demo_home(environ: Mapping[str, str], home: Path) -> Path:
    return _path(environ.get("IMESSAGE_DEMO_DIR") or f"{_cache(environ)}/demo", home)


def _archive_state(archive: Path, environ: Mapping[str, str], home: Path) -> Path:
    import hashlib

    return _path(f"{_cache(environ)}/archives/{hashlib.sha256(bytes(archive)).hexdigest()[:16]}", home)


def _read_env_file(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    from dotenv import dotenv_values

    try:
        values = dotenv_values(path, encoding="utf-8-sig", interpolate=False)
    except (OSError, UnicodeError) as error:
        raise BadSetting(f"Cannot read {path} ({type(error).__name__}). Save it as UTF-8 text.") from None
    return {name.upper(): value for name, value in values.items() if value is not None}


def _system_region(home: Path, environ: Mapping[str, str]) -> str:
    """The Mac's Region, from a locale such as `fr_FR` or `en_US@rg=gbzzzz`."""
    try:
        preferences = plistlib.loads((home / "Library/Preferences/.GlobalPreferences.plist").read_bytes())
        locale = str(preferences["AppleLocale"])
    except (OSError, ValueError, KeyError):
        locale = environ.get("LANG", "")
    found = re.search(r"rg=([a-z]{2})", locale) or re.search(r"_([A-Z]{2})\b", locale)
    return found[1].upper() if found else "US"


def store_setting(settings: Settings, name: str, value: str) -> None:
    """In the state folder's `.env`, which the service and every command read."""
    from dotenv import set_key

    os.close(open_private(settings.state_dir / ".env"))
    set_key(settings.state_dir / ".env", name, value, quote_mode="never")
