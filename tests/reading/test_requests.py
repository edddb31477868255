"""What people ask an assistant, against the demo, through the official client."""

import re

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

SEARCH, OPEN, SEND, RECENT = "search_messages", "get_attachment_payload", "send_message", "get_recent_messages"
FOUND = object()
"""Stands for the id that the first call's answer begins with."""
ON_IT = {"message_id": FOUND}

# Each request has one or two calls: the tool, its arguments, and a pattern for the right answer.
REQUESTS = {
    "What did I miss?": [("catch_up", {}, "Should I invite Priya")],
    "Did anyone ring?": [("catch_up", {}, '"Maria Lopez": 1 missed call')],
    "Did a message of mine fail?": [("catch_up", {}, '"Jordan Lee".*1 failed send')],
    "Whose birthday is coming?": [("search_contacts", {"birthday_within_days": 14}, "Priya Nair")],
    "Find that plumber": [("find", {"query": "Which plumber did Priya recommend?"}, "Rosa at Brightwater")],
    "What does the quote say?": [(SEARCH, {"has": "pdf"}, "Quote-1042"), (OPEN, ON_IT, r"Total: \$275")],
    "What is Rosa's number?": [(SEARCH, {"query": "vcf"}, "Rosa Bright"), (OPEN, ON_IT, "2025550107")],
    "Show me the lake photo": [(SEARCH, {"sender": "Dad", "has": "image"}, "The lake"), (OPEN, ON_IT, "image/jpeg")],
    "What was on Dad's receipt?": [
        (SEARCH, {"has": "image", "sender": "Dad", "to": "20d"}, "1977"),
        (OPEN, ON_IT, "42.50"),
    ],
    "What was Priya's voice note?": [(SEARCH, {"sender": "Priya", "has": "audio"}, "ten past six")],
    "What is the cabin's code?": [("find", {"query": "cabin code"}, "4417")],
    "Who won the poll?": [(RECENT, {"chat": "book club"}, r'"Thursday" \("Alex Rivera", "Jordan Lee", "Me"\)')],
    "What did Alex say last month?": [("read_messages", {"chat": "Alex", "from": "60d", "to": "30d"}, "plain texts")],
    "What am I bringing?": [
        (SEARCH, {"query": "sunday lunch"}, "bringing"),
        ("get_message_context", ON_IT, "apple pie"),
    ],
    "Whom do I text most?": [("stats", {}, "Alex Rivera")],
    "How much do Mum and I write?": [("stats", {"chat": "Mum", "format": "json"}, '"sent":2,"received":2')],
    "How often did the plumber come up?": [(SEARCH, {"query": "plumber", "count": True}, "in all: 2.")],
    "How did the book club begin?": [
        ("read_messages", {"chat": "Book Club", "oldest_first": True, "limit": 1}, "Shall we start")
    ],
    "Tell Priya at nine tomorrow": [
        (SEND, {"to": "Priya Nair", "text": "Hi", "send_at": "tomorrow 9am"}, "Scheduled for .* 09:00")
    ],
    "Nudge Jordan unless he writes": [
        (SEND, {"to": "Jordan Lee", "text": "Well?", "delay": "+2h", "unless_reply": True}, "unless they")
    ],
    "What is scheduled?": [("list_scheduled_messages", {}, '(?s)Well.*"Hi".*Good luck in the exam')],
    "Cancel the nudge": [
        ("list_scheduled_messages", {}, "Jordan"),
        ("cancel_scheduled_message", {"schedule_id": FOUND}, "cancelled .*Jordan"),
    ],
    "Answer Dad about the chairs": [
        (SEARCH, {"query": "chairs"}, "folding"),
        (SEND, {"reply_to": FOUND, "text": "Yes"}, "sent to 'Family'"),
    ],
    "Give the booking a thumbs up": [
        (SEARCH, {"query": "Osteria"}, "Booked"),
        ("react", {**ON_IT, "reaction": "👍"}, '"applied".*"like"'),
    ],
    "Send Mum the quote": [(SEARCH, {"has": "pdf"}, "Quote"), (SEND, {"to": "Mum", "forward": FOUND}, "Message sent")],
    "Tell Alex and Priya, each": [
        (
            SEND,
            {"to_each": ["Alex Rivera", "Priya Nair"], "text": "Late"},
            r"Alex.*: (sent|deliv).*\n.*Priya.*: (sent|deliv)",
        )
    ],
}


@pytest.mark.anyio
async def test_each_request_takes_at_most_two_calls(story):
    api = story.serve()
    assistant = story.client(api, "--send", "allow", "--format", "compact")
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {assistant.token}"}, timeout=60, trust_env=False)
    async with http, Client(streamable_http_client(f"{api.url}/mcp", http_client=http)) as client:
        for request, calls in REQUESTS.items():
            text = ""
            for tool, arguments, answer in calls:
                found = re.search(r"^#(\d+)|^([\da-f-]{36})", text, re.M)
                given = {name: found[1] or found[2] if value is FOUND else value for name, value in arguments.items()}
                result = await client.call_tool(f"imessage_{tool}", given)
                text = result.content[0].text
                assert re.search(answer, text), (request, text)
                assert not result.is_error, request
