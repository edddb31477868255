"""Answers each direct message with its own text. It can be stopped and started without a miss or a repeat.

IMESSAGE_TOKEN=$(imessage token create echo --send allow --demo | head -1) python examples/echo_bot.py
"""

import json
import os
import time
from pathlib import Path

import httpx2

POSITION = Path("echo_bot.position")
api = httpx2.Client(
    base_url=os.environ.get("IMESSAGE_URL", "http://127.0.0.1:8765"),
    headers={"Authorization": f"Bearer {os.environ['IMESSAGE_TOKEN']}"},
    timeout=60,
)


def answer(event):
    if event["is_from_me"] or ";+;" in event["conversation_id"]:
        return
    text = api.get(f"/v1/messages/{event['message_id']}").json().get("text")
    if text:
        # The key makes it safe to handle one event twice, as happens after a crash.
        body = {"conversation_id": event["conversation_id"], "text": f"You said: {text}"}
        response = api.post("/v1/messages", json=body, headers={"Idempotency-Key": f"echo-{event['message_id']}"})
        if response.status_code in (429, 503):
            response.raise_for_status()  # nothing was sent, and the event comes again
        print(response.json().get("status") or response.json()["message"], flush=True)


def follow():
    resume = {"Last-Event-ID": POSITION.read_text()} if POSITION.exists() else {}
    with api.stream("GET", "/v1/events", headers=resume) as stream:
        frame = {}
        for line in stream.raise_for_status().iter_lines():
            name, _, value = line.partition(": ")
            frame[name] = value
            if line:
                continue
            if frame.get("event") == "stream.ready":
                print("Listening", flush=True)
            if frame.get("event") == "message.created":
                answer(json.loads(frame["data"]))
            if "id" in frame:
                POSITION.write_text(frame["id"])
            frame = {}


while True:
    try:
        follow()
    except httpx2.HTTPError as error:
        print(f"Reconnecting after {type(error).__name__}", flush=True)
    time.sleep(3)
