-- The part of chat.db that this program reads, under Apple's names. A test holds it to Apple's own schemas.
CREATE TABLE _SqliteDatabaseProperties (key TEXT, value TEXT, UNIQUE (key));
CREATE TABLE handle (
    ROWID INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL, country TEXT, service TEXT NOT NULL,
    uncanonicalized_id TEXT, person_centric_id TEXT, UNIQUE (id, service)
);
CREATE TABLE chat (
    ROWID INTEGER PRIMARY KEY AUTOINCREMENT, guid TEXT UNIQUE NOT NULL, style INTEGER, state INTEGER,
    chat_identifier TEXT, display_name TEXT, room_name TEXT, service_name TEXT, account_id TEXT, account_login TEXT,
    last_addressed_handle TEXT, is_filtered INTEGER, is_blackholed INTEGER DEFAULT 0,
    group_id TEXT, original_group_id TEXT
);
CREATE TABLE chat_lookup (
    identifier TEXT NOT NULL, domain TEXT NOT NULL, chat INTEGER NOT NULL, priority INTEGER DEFAULT 0,
    UNIQUE (identifier, domain)
);
CREATE TABLE message (
    ROWID INTEGER PRIMARY KEY AUTOINCREMENT, guid TEXT UNIQUE NOT NULL,
    -- what was said
    text TEXT, attributedBody BLOB, subject TEXT, part_count INTEGER, expressive_send_style_id TEXT,
    is_audio_message INTEGER DEFAULT 0, cache_has_attachments INTEGER DEFAULT 0,
    balloon_bundle_id TEXT, payload_data BLOB,
    -- by whom, how and when
    handle_id INTEGER DEFAULT 0, is_from_me INTEGER DEFAULT 0, service TEXT, account TEXT, account_guid TEXT,
    destination_caller_id TEXT, date INTEGER, schedule_type INTEGER DEFAULT 0, schedule_state INTEGER DEFAULT 0,
    -- what became of it
    error INTEGER DEFAULT 0, is_finished INTEGER DEFAULT 0, is_sent INTEGER DEFAULT 0,
    is_delivered INTEGER DEFAULT 0, date_delivered INTEGER, is_read INTEGER DEFAULT 0, date_read INTEGER,
    date_edited INTEGER, date_retracted INTEGER, message_summary_info BLOB, is_spam INTEGER DEFAULT 0,
    -- what it points at
    associated_message_guid TEXT, associated_message_type INTEGER DEFAULT 0, associated_message_emoji TEXT,
    thread_originator_guid TEXT, thread_originator_part TEXT, reply_to_guid TEXT,
    -- events
    item_type INTEGER DEFAULT 0, is_system_message INTEGER DEFAULT 0, group_action_type INTEGER DEFAULT 0,
    group_title TEXT, other_handle INTEGER DEFAULT 0, share_status INTEGER DEFAULT 0,
    share_direction INTEGER DEFAULT 0
);
CREATE TABLE attachment (
    ROWID INTEGER PRIMARY KEY AUTOINCREMENT, guid TEXT UNIQUE NOT NULL, original_guid TEXT UNIQUE NOT NULL,
    filename TEXT, transfer_name TEXT, mime_type TEXT, uti TEXT, total_bytes INTEGER DEFAULT 0,
    transfer_state INTEGER DEFAULT 0, is_outgoing INTEGER DEFAULT 0, is_sticker INTEGER DEFAULT 0,
    hide_attachment INTEGER DEFAULT 0, user_info BLOB, emoji_image_short_description TEXT
);
CREATE TABLE chat_handle_join (chat_id INTEGER, handle_id INTEGER, UNIQUE (chat_id, handle_id));
CREATE TABLE chat_message_join (
    chat_id INTEGER, message_id INTEGER, message_date INTEGER DEFAULT 0, PRIMARY KEY (chat_id, message_id)
);
CREATE TABLE chat_recoverable_message_join (
    chat_id INTEGER, message_id INTEGER, delete_date INTEGER, PRIMARY KEY (chat_id, message_id)
);
CREATE TABLE message_attachment_join (message_id INTEGER, attachment_id INTEGER, UNIQUE (message_id, attachment_id));

CREATE INDEX by_date ON message (date);
CREATE INDEX by_target ON message (associated_message_guid);
CREATE INDEX by_thread ON message (thread_originator_guid);
CREATE INDEX by_unread ON message (is_read, is_from_me, is_finished);
CREATE INDEX link_by_date ON chat_message_join (chat_id, message_date, message_id);
CREATE INDEX link_by_message ON chat_message_join (message_id);
CREATE INDEX file_by_attachment ON message_attachment_join (attachment_id);
