"""Search inside attachments: start-up with 50,000 cached files, and reads while files are being read."""

import json
import random
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

from bench.rig import Http, archive, environment, server, summary, table, usage
from imessage_hub import __version__
from imessage_hub.apple.attachments import file_rows
from imessage_hub.core.model import FileText
from imessage_hub.core.settings import load_settings
from imessage_hub.history.files.cache import Entry
from imessage_hub.hub import Hub
from imessage_hub.simulator import media

FILES = 50_000
WORDS = "the total of your order is due on 14 March at 10:30 for rent $1,250 check-in room 402 thank you".split()  # noqa: SIM905
READS = {
    "A page of messages": ("/v1/messages", {"from": "2001", "limit": 50}),
    "Search": ("/v1/messages", {"q": "dinner", "limit": 30}),
    "Find": ("/v1/messages", {"q": "dinner tomorrow total", "search_mode": "ranked", "limit": 10}),
}


def with_files(folder):
    """The large archive with 50,000 pictures, of which the newest 400 are on disk."""
    home, picture = Path(folder, "home"), media.receipt(["Harbour Hardware", "Total $42.50"])
    shutil.copytree(archive("large") / "Library", home / "Library")
    with closing(sqlite3.connect(home / "Library/Messages/chat.db")) as db, db:
        for (trigger,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            db.execute(f"DROP TRIGGER {trigger}")
        db.execute("DELETE FROM message_attachment_join")
        for number in range(FILES):
            name = f"Library/Messages/Attachments/{number}.jpeg"
            row = db.execute(
                "INSERT INTO attachment (guid, original_guid, filename, mime_type) VALUES (?1, ?1, ?2, 'image/jpeg')",
                (f"file-{number}", f"~/{name}"),
            ).lastrowid
            db.execute("INSERT INTO message_attachment_join VALUES (?, ?)", (1_000_000 - 19 * number, row))
            if number < 400:
                (home / name).write_bytes(picture)
    return home


def fill_cache(home):
    """Seven in ten hold no words, one in four 60, and one in twenty 1,000."""
    hub, rng = Hub(load_settings(environ=environment(home, IMESSAGE_INDEX_FILES="true"))), random.Random(1)
    with hub.archive.db.snapshot() as reader:
        rows = file_rows(reader, None)
    for row, size in zip(rows, rng.choices([0, 60, 1000], [70, 25, 5], k=len(rows)), strict=True):
        found = FileText(" ".join(rng.choices(WORDS, k=size)), "tesseract")
        hub.archive.file_texts.put(row, "whole", 0, Entry(found, [], __version__) if size else None)
    hub.close()


def measured(home, is_on):
    started = time.perf_counter()
    with server(home, IMESSAGE_DEMO_DIR="", IMESSAGE_INDEX_FILES=json.dumps(is_on)) as process:
        http, cells = Http(process.port), []
        for query in ({"q": "nothing has this"}, {"q": "ready", "search_mode": "ranked"}):
            http.request("GET", "/v1/messages", **query)
            cells.append(f"{time.perf_counter() - started:.1f} s")
        time.sleep(2)
        seconds = {name: [] for name in READS}
        for _ in range(150):
            for name, (path, query) in READS.items():
                before = time.perf_counter()
                http.request("GET", path, **query)
                seconds[name].append(time.perf_counter() - before)
            time.sleep(0.1)
        cells += ("{:.1f} ({:.1f})".format(*summary(some)) for some in seconds.values())
        return [*cells, f"{usage(process.pid)['peak_mb']} MB"]


def run():
    with tempfile.TemporaryDirectory() as folder:
        home = with_files(folder)
        rows = [["Off", *measured(home, False)], ["While it reads", *measured(home, True)]]
        fill_cache(home)
        rows.append(["50,000 cached", *measured(home, True)])
    table(["", "Search is ready", "Find is ready", *READS, "Peak"], rows)
