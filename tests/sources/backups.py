"""An iPhone backup of a pretend Mac's messages, encrypted without the library that opens it."""

import hashlib
import os
import plistlib
import sqlite3
from contextlib import closing
from datetime import datetime

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.keywrap import aes_key_wrap

PASSWORD = "pâté en croûte "
_CLASS = (3).to_bytes(4, "little")
PHONE_CONTACTS_SCHEMA = """
CREATE TABLE ABPerson (ROWID INTEGER PRIMARY KEY, First, Middle, Last, Nickname, Organization, Birthday TEXT);
CREATE TABLE ABStore (MeIdentifier);
CREATE TABLE ABMultiValue (UID INTEGER PRIMARY KEY, record_id, property, label, value TEXT);
CREATE TABLE ABMultiValueLabel (value);
CREATE TABLE ABMultiValueEntry (parent_id, key, value);
CREATE TABLE ABMultiValueEntryKey (value);
"""
_CONTACTS = """
INSERT INTO ABMultiValueEntryKey VALUES ('City'), ('Street');
INSERT INTO ABPerson SELECT Z_PK, ZFIRSTNAME, ZMIDDLENAME, ZLASTNAME, ZNICKNAME, ZORGANIZATION, ZBIRTHDAY
    FROM ZABCDRECORD;
INSERT INTO ABStore SELECT Z_PK FROM ZABCDRECORD WHERE ZCONTAINERWHERECONTACTISME;
CREATE TEMP TABLE every AS SELECT ZOWNER, 3 kind, ZLABEL, ZFULLNUMBER text FROM ZABCDPHONENUMBER
    UNION ALL SELECT ZOWNER, 4, ZLABEL, ZADDRESS FROM ZABCDEMAILADDRESS
    UNION ALL SELECT ZOWNER, 5, ZLABEL, NULL FROM ZABCDPOSTALADDRESS
    UNION ALL SELECT ZOWNER, 12, ZLABEL, ZDATE FROM ZABCDCONTACTDATE
    UNION ALL SELECT ZOWNER, 23, ZLABEL, ZNAME FROM ZABCDRELATEDNAME;
INSERT INTO ABMultiValueLabel SELECT DISTINCT ZLABEL FROM every WHERE ZLABEL NOT NULL;
INSERT INTO ABMultiValue
    SELECT NULL, ZOWNER, kind, (SELECT ROWID FROM ABMultiValueLabel WHERE value = ZLABEL), text FROM every;
INSERT INTO ABMultiValueEntry SELECT UID, k.ROWID, iif(k.value = 'City', ZCITY, ZSTREET)
    FROM ABMultiValue JOIN ZABCDPOSTALADDRESS ON ZOWNER = record_id AND property = 5, ABMultiValueEntryKey k;
"""


def file_id(name):
    return hashlib.sha1(name.encode()).hexdigest()


def _database(script, *, copy=None, beside=None):
    with closing(sqlite3.connect(":memory:")) as db:
        if copy:
            with closing(sqlite3.connect(copy)) as original:
                original.backup(db)
        if beside:
            db.execute("ATTACH ? AS mac", (str(beside),))
        db.executescript(script)
        data = db.serialize()
    return data[:18] + b"\2\2" + data[20:]  # in WAL mode, without side files


def _encrypted(data, key):
    padding = 16 - len(data) % 16
    return Cipher(algorithms.AES(key), modes.CBC(bytes(16))).encryptor().update(data + bytes([padding]) * padding)


def _key_bag(password, class_key):
    salt = b"twenty bytes of salt"
    key = hashlib.pbkdf2_hmac("sha1", hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 2), salt, 2, 32)
    fields = [("TYPE", 1), ("UUID", bytes(16)), ("WRAP", 0), ("SALT", salt), ("ITER", 2), ("DPSL", salt), ("DPIC", 2)]
    fields += [("UUID", b"c" * 16), ("CLAS", 3), ("WRAP", 2), ("WPKY", aes_key_wrap(key, class_key))]
    values = [(tag, value.to_bytes(4) if isinstance(value, int) else value) for tag, value in fields]
    return b"".join(tag.encode() + len(value).to_bytes(4) + value for tag, value in values)


def back_up(home, folder, password=None, device="Ann's iPhone"):
    messages, support = home / "Library/Messages", home / "Library/Application Support"
    moved = """UPDATE attachment SET filename =
        replace(filename, '~/Library/Messages', iif(ROWID % 2, '~', '/var/mobile') || '/Library/SMS')"""
    files = {
        "HomeDomain-Library/SMS/sms.db": _database(moved, copy=messages / "chat.db"),
        "HomeDomain-Library/AddressBook/AddressBook.sqlitedb": _database(
            PHONE_CONTACTS_SCHEMA + _CONTACTS, beside=next(support.rglob("*.abcddb"))
        ),
    }
    for file in messages.glob("*/**/*"):
        if file.is_file():
            files[f"MediaDomain-Library/SMS/{file.relative_to(messages)}"] = file.read_bytes()
    if password:
        calls = _database("", copy=support / "CallHistoryDB/CallHistory.storedata")
        files["HomeDomain-Library/CallHistoryDB/CallHistory.storedata"] = calls
    class_key, script = os.urandom(32), "CREATE TABLE Files (fileID TEXT PRIMARY KEY, flags, file BLOB);"
    for name, data in files.items():
        key, path = os.urandom(32), folder / file_id(name)[:2] / file_id(name)
        about = {"Size": len(data), "ProtectionClass": 3, "EncryptionKey": plistlib.UID(2)}
        objects = ["$null", about, {"NS.data": _CLASS + aes_key_wrap(class_key, key)}]
        plist = plistlib.dumps({"$top": {"root": plistlib.UID(1)}, "$objects": objects}, fmt=plistlib.FMT_BINARY)
        script += f"INSERT INTO Files VALUES ('{path.name}', 1, x'{plist.hex()}');"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_encrypted(data, key) if password else data)
    index, manifest, key = _database(script), {"IsEncrypted": bool(password)}, os.urandom(32)
    if password:
        manifest |= {
            "BackupKeyBag": _key_bag(password, class_key),
            "ManifestKey": _CLASS + aes_key_wrap(class_key, key),
        }
    (folder / "Manifest.db").write_bytes(_encrypted(index, key) if password else index)
    info = {"Device Name": device, "Last Backup Date": datetime(2026, 3, 14, 20)}
    for name, content in {"Manifest": manifest, "Info": info, "Status": {"SnapshotState": "finished"}}.items():
        (folder / f"{name}.plist").write_bytes(plistlib.dumps(content))
    return folder
