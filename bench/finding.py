"""`find` through the MCP tool, beside FTS5 with stemming: recall on dialogues, then speed on a million."""

import json
import os
import random
import re
import runpy
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import httpx2
from mcp.client.streamable_http import streamable_http_client

from bench.reading import mcp_client
from bench.rig import CACHE, SHARED, TOKEN, archive, server, summary, table, usage
from imessage_hub.apple.body import read_body

DIALOGUES = Path(os.environ.get("DIALOGUES") or SHARED / "search/locomo-1-5.json")


def messages_of(home):
    with closing(sqlite3.connect(f"file:{home}/Library/Messages/chat.db?mode=ro", uri=True)) as db:
        query = "SELECT ROWID, handle_id, attributedBody FROM message WHERE associated_message_type = 0"
        return [(row, handle, read_body(body).text) for row, handle, body in db.execute(query) if body]


def fts5(rows):
    """Stemmed, any word, ranked by BM25."""
    db = sqlite3.connect(":memory:")
    db.execute("CREATE VIRTUAL TABLE words USING fts5(text, tokenize = 'porter unicode61')")
    db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", rows)

    def ask(query):
        any_word = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query))
        return [row for (row,) in db.execute("SELECT rowid FROM words(?) ORDER BY rank LIMIT 10", (any_word,))]

    return ask


@contextmanager
def finding(home, models):
    """Yields a function from a question to its ids and its milliseconds, and the server."""
    with server(home, IMESSAGE_DEMO_DIR="", IMESSAGE_MODELS_DIR=models or f"{home}/none") as process:
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {TOKEN}"}, timeout=60)
        with mcp_client(streamable_http_client(f"http://127.0.0.1:{process.port}/mcp", http_client=http)) as call:

            def ask(query):
                (milliseconds, _), text = call("imessage_find", {"query": query, "format": "json"}, 0)
                return [item["msg_id"] for item in json.loads(text)], milliseconds

            yield ask, process


def recall(ask, questions):
    shares = [len({*ask(question)} & {*evidence}) / len({*evidence}) for question, evidence in questions]
    return f"{100 * sum(shares) / len(shares):.1f}"


def measure_recall(variants):
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder, "home")
        subprocess.run([sys.executable, SHARED / "bench/make_dialogues.py", DIALOGUES, home], check=True)
        questions = json.loads((home / "questions.json").read_text())
        talks = json.loads(DIALOGUES.read_text())
        speakers = dict(enumerate(dict.fromkeys(line[0] for talk in talks for line in talk["messages"]), 1))
        said = messages_of(home)
        peer = fts5((row, f"{speakers[who]} {text}") for row, who, text in said)
        typos = typos_in(said)
        rows = [["FTS5, sender indexed", recall(peer, questions), recall(peer, typos)]]
        for name, models in variants.items():
            with finding(home, models) as (ask, _):
                rows.append([name, *(recall(lambda text: ask(text)[0], asked) for asked in (questions, typos))])
    table(["", "Questions", "A rare word with one typo"], rows)


def typos_in(messages):
    """300 words of six letters or more that stand in one message only, each with one random edit."""
    rng, rows = random.Random(1), {}
    for row, _, text in messages:
        for word in re.findall("[a-z]{6,}", text.lower()):
            rows.setdefault(word, set()).add(row)
    asked = []
    for word in rng.sample(sorted(word for word, found in rows.items() if len(found) == 1), 300):
        at, letter = rng.randrange(len(word) - 1), rng.choice("abcdefghijklmnopqrstuvwxyz")
        middle = rng.choice([word[at + 1], letter + word[at + 1], letter + word[at : at + 2], word[at + 1] + word[at]])
        asked.append((word[:at] + middle + word[at + 2 :], rows[word]))
    return asked


def generated(name):
    home, rng = archive(name), random.Random(1)
    texts = {row: text for row, _, text in messages_of(home)}
    sample = (re.findall("[a-z]+", texts[row].lower()) for row in rng.sample(sorted(texts), 2000))
    return home, texts, [" ".join(rng.sample(words, 4)) for words in sample if len(words) >= 4][:100]


def worded():
    """The large archive with a sentence of the dialogues in each message, and their questions."""
    home, rng, talks = CACHE / "worded", random.Random(1), json.loads(DIALOGUES.read_text())
    if not (home / "complete").exists():
        shutil.copytree(archive("large"), home, ignore=shutil.ignore_patterns("complete"), dirs_exist_ok=True)
        body = runpy.run_path(str(SHARED / "bench/make_archive.py"))["attributed_body"]
        sentences = [one for talk in talks for line in talk["messages"] for one in re.split(r"(?<=[.!?]) ", line[2])]
        with closing(sqlite3.connect(home / "Library/Messages/chat.db")) as db, db:
            db.create_function("sentence", 0, lambda: body(rng.choice(sentences)))
            db.execute("UPDATE message SET text = NULL, attributedBody = sentence() WHERE NOT cache_has_attachments")
        (home / "complete").touch()
    questions = [question for talk in talks for question, _ in talk["questions"]]
    return home, {row: text for row, _, text in messages_of(home)}, rng.sample(questions, 100)


def measure_speed(name, variants):
    home, texts, queries = worded() if name == "worded" else generated(name)
    peer, seconds = fts5(texts.items()), []
    for query in queries:
        started = time.perf_counter()
        peer(query)
        seconds.append(time.perf_counter() - started)
    rows = [["FTS5, in process", "{:.1f} ({:.1f})".format(*summary(seconds)), "", ""]]
    for label, models in variants.items():
        with finding(home, models) as (ask, process):
            started = time.perf_counter()
            ask("ready")
            ready, times = time.perf_counter() - started, [ask(query)[1] / 1000 for query in queries]
            peak = usage(process.pid)["peak_mb"]
            rows.append([label, "{:.1f} ({:.1f})".format(*summary(times)), f"{ready:.1f} s", f"{peak} MB"])
    table(["", name, "Ready after search", "The server's peak"], rows)


def run():
    models = os.environ.get("IMESSAGE_MODELS_DIR")
    variants = {"find": None} | ({"find, with models": models} if models else {})
    if SHARED.is_dir():
        measure_recall(variants)
    for name in os.environ.get("FIND_ARCHIVES", "large worded" if SHARED.is_dir() else "large").split():
        measure_speed(name, variants)
