"""Everyone the owner has let in, with their grants. Tokens are kept only as hashes."""

import hashlib
import re
import secrets
import sqlite3
import uuid
from typing import Literal

import msgspec
from msgspec import Struct, structs

from imessage_hub.core import clock
from imessage_hub.core.errors import BadArgument, Conflict, NotFound
from imessage_hub.core.grant import Grant
from imessage_hub.core.state import State
from imessage_hub.core.text import quoted

Kind = Literal["token", "oauth", "client_credentials", "confidential"]
"""A `confidential` client is one that the owner made. It lasts, with its name, until the owner revokes it."""
UNGUESSABLE = 32
"""A secret of at least this many characters cannot be guessed, so it needs no throttle."""
_NAME = re.compile(r"\w[\w .@-]{0,63}")
_RESERVED = re.compile(r"owner|cli|python|master-token|legacy-client|anonymous|stdio.*", re.IGNORECASE)


class Client(Struct):
    id: str
    kind: Kind
    oauth_id: str | None
    grant: Grant
    created: int

    @property
    def name(self) -> str:
        return self.grant.client


def token_hash(token: str) -> str:
    """Our tokens are random and long, so a plain hash cannot be reversed."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


class Clients:
    def __init__(self, state: State) -> None:
        self._state = state

    def _select(self, condition: str, *parameters: object) -> list[Client]:
        rows = self._state.query(
            f"SELECT id, kind, oauth_id, grant_json, created FROM clients WHERE {condition}", *parameters
        )
        return [Client(row[0], row[1], row[2], msgspec.json.decode(row[3], type=Grant), row[4]) for row in rows]

    def all(self) -> list[Client]:
        return self._select("1 ORDER BY created")

    def find(self, column: Literal["id", "name", "token_hash", "oauth_id"], value: str) -> Client | None:
        return next(iter(self._select(f"{column} = ?", value)), None)

    def is_revoked(self, grant: Grant) -> bool:
        return grant.record is not None and self.find("id", grant.record) is None

    def create_token(self, grant: Grant) -> str:
        token = f"imh_{secrets.token_hex(24)}"
        self._create("token", grant, token_hash(token), None)
        return token

    def create_confidential(self, grant: Grant) -> str:
        """Returns its OAuth id."""
        oauth_id = str(uuid.uuid4())
        self._create("confidential", grant, None, oauth_id)
        return oauth_id

    def _create(self, kind: Kind, grant: Grant, hashed: str | None, oauth_id: str | None) -> None:
        name = grant.client
        if not _NAME.fullmatch(name) or _RESERVED.fullmatch(name):
            raise BadArgument(f"{quoted(name)} cannot name a token. Use up to 64 letters, digits, spaces or . @ - _")
        if not self._insert(kind, grant, hashed, oauth_id):
            raise Conflict(f"A client named {quoted(name)} exists. Revoke it first, or choose another name.")

    def admit(self, kind: Kind, oauth_id: str, grant: Grant) -> Client:
        """An OAuth client chooses its own name, so it is made plain and never takes another's."""
        if earlier := self.find("oauth_id", oauth_id):
            self.forget(earlier)
            grant = structs.replace(grant, first_record=earlier.grant.principal)
        base = " ".join(re.sub(r"[^\w .@-]", " ", grant.client).split())[:50].lstrip(" .@-") or "client"
        base = f"oauth {base}" if _RESERVED.fullmatch(base) else base
        for name in (base, *(f"{base}-{secrets.token_hex(2)}" for _ in range(10))):
            self._insert(kind, structs.replace(grant, client=name), None, oauth_id)
            if client := self.find("oauth_id", oauth_id):
                return client
        raise Conflict("No free name was found for this client.")

    def _insert(self, kind: Kind, grant: Grant, hashed: str | None, oauth_id: str | None) -> bool:
        grant = structs.replace(grant, record=secrets.token_hex(12))
        row = (grant.record, grant.client, kind, hashed, oauth_id, msgspec.json.encode(grant).decode(), clock.now())
        return self._state.execute("INSERT OR IGNORE INTO clients VALUES (?, ?, ?, ?, ?, ?, ?)", *row) > 0

    def revoke(self, name: str) -> None:
        """Ends its access for good. A client-credentials client could simply log in again, so its id is barred."""
        client = self.find("name", name)
        if client is None:
            raise NotFound(f"No client is named {quoted(name)}. See `imessage token list`.")
        with self._state.transaction() as db:
            if client.kind == "client_credentials":
                db.execute("INSERT OR IGNORE INTO revoked_ids VALUES (?)", (client.oauth_id,))
            if client.kind == "confidential":
                db.execute("DELETE FROM registrations WHERE id = ?", (client.oauth_id,))
            _delete(db, client)

    def is_barred(self, oauth_id: str) -> bool:
        return bool(self._state.query("SELECT 1 FROM revoked_ids WHERE oauth_id = ?", oauth_id))

    def forget(self, client: Client) -> None:
        """Ends its access, and leaves it free to authorize again."""
        if client.kind == "confidential":
            self.end_login(client)
            return
        with self._state.transaction() as db:
            _delete(db, client)

    def end_login(self, client: Client, next_grant: Grant | None = None) -> Client:
        """Gives the client a new record id, which voids all its tokens. It keeps its grant and its requests."""
        record = secrets.token_hex(12)
        grant = structs.replace(next_grant or client.grant, record=record, first_record=client.grant.principal)
        with self._state.transaction() as db:
            db.execute("DELETE FROM refresh_tokens WHERE client = ?", (client.id,))
            row = (grant.record, msgspec.json.encode(grant).decode(), client.id)
            db.execute("UPDATE clients SET id = ?, grant_json = ? WHERE id = ?", row)
        return structs.replace(client, id=record, grant=grant)


def _delete(db: sqlite3.Connection, client: Client) -> None:
    """By name, because the record's id may have changed since it was read."""
    db.execute("DELETE FROM refresh_tokens WHERE client IN (SELECT id FROM clients WHERE name = ?)", (client.name,))
    db.execute("DELETE FROM clients WHERE name = ?", (client.name,))
