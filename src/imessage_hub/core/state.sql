-- Version 1 of the state database. It stays as it is: later changes are steps in migrations.py.
-- Ids, hashes and settings only: never message text, search words or usable secrets.
-- Times are `clock` instants.

CREATE TABLE allowlist (address TEXT PRIMARY KEY) WITHOUT ROWID;

-- Everyone the owner has let in: named tokens and approved OAuth clients.
CREATE TABLE clients (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE COLLATE NOCASE,
    kind TEXT NOT NULL,
    token_hash TEXT UNIQUE,
    oauth_id TEXT UNIQUE,
    grant_json TEXT NOT NULL,
    created INTEGER NOT NULL
);

-- Anyone may register an OAuth client. That grants nothing.
CREATE TABLE registrations (id TEXT PRIMARY KEY, record TEXT NOT NULL, created INTEGER NOT NULL);

CREATE TABLE refresh_tokens (
    hash TEXT PRIMARY KEY,
    client TEXT NOT NULL,
    scope TEXT NOT NULL,
    audience TEXT NOT NULL,
    expires INTEGER NOT NULL
);

CREATE TABLE requests (
    id TEXT PRIMARY KEY,
    principal TEXT NOT NULL,
    key_hash TEXT,
    fingerprint TEXT NOT NULL,
    created INTEGER NOT NULL,
    open INTEGER NOT NULL,
    record TEXT NOT NULL,
    UNIQUE (principal, key_hash)
);
CREATE INDEX requests_by_age ON requests (created);
CREATE INDEX requests_open ON requests (created) WHERE open;

-- A chat.db row confirms one request only.
CREATE TABLE claims (message_guid TEXT PRIMARY KEY, request_id TEXT NOT NULL) WITHOUT ROWID;

-- The last minute's writes, for the rate cap.
CREATE TABLE writes (at INTEGER NOT NULL);

CREATE TABLE uploads (
    id TEXT PRIMARY KEY,
    principal TEXT NOT NULL,
    filename TEXT NOT NULL,
    mime_type TEXT NOT NULL,
    size INTEGER NOT NULL,
    created INTEGER NOT NULL
);

CREATE TABLE events (seq INTEGER PRIMARY KEY AUTOINCREMENT, observed INTEGER NOT NULL, record TEXT NOT NULL);
CREATE INDEX events_by_age ON events (observed);

-- The watcher's cursor, and the rows whose later changes it looks for.
CREATE TABLE feed (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE watched (message_id INTEGER PRIMARY KEY, record TEXT NOT NULL);
