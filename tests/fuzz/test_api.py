"""No request, however odd, is an internal error, and every answer is what the OpenAPI document says."""

import base64
import json
import re

import msgspec
import pytest
import schemathesis
from hypothesis import given
from hypothesis import strategies as st
from schemathesis.checks import load_all_checks
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from imessage_hub import __version__
from imessage_hub.mcp.tools import tools
from imessage_hub.operations import catalog
from imessage_hub.operations.parameter import REQUIRED
from imessage_hub.operations.relay import VERSION_HEADER
from imessage_hub.rest.openapi import document
from imessage_hub.simulator import media
from tests.fuzz.strategies import JSON, mutated, one_in
from tests.world import TOKEN, Api, made, path_id

CHECKS = [status_code_conformance, content_type_conformance, response_schema_conformance]
OPERATIONS = [
    (path, method) for path, methods in document()["paths"].items() for method in methods if path != "/v1/events"
]
FEW = one_in(10)
ODD = st.sampled_from(
    ["Alex", "family", "a", 1, 20, 2**70, True, "3d", "2026-01-01", "9999-12-31", "compact", "chat:1", "\0", "/"]
)
FITTING = {
    "to_each": [["Mum", "Alex"], ["Mum", "Mum"], ["family", ""], []],
    "participants": [["Mum", "Alex"], ["Mum"]],
    "schedule_at": ["+1h", "tomorrow 9am", "0001-01-01T00:00", "9999-12-31T23:59-23:59"],
    "query": ["when did Alex say dinner last week", "0001-01-01", "in 2026", "?", "晚饭"],
    "message_id": list(range(1, 40)),
    "picture_at": [0, 1, 0.5, 1e300],
    "page": [1, 2, 2**62],
    "from": ["0001-01-02", "2026", "1y"],
}
"""Values that get past the checks of type, by argument, so that the work behind those is reached too."""
load_all_checks()


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with made(tmp_path_factory.mktemp("fuzz"), story=True) as world:
        api = world.serve()
        messages = api.pages("/v1/messages", to="2100-01-01", include_attachments=True)
        api.ids = {
            "conversations": sorted({message["conversation_id"] for message in messages}),
            "messages": [message["id"] for message in messages],
            "media": [file["media_id"] for message in messages for file in message["attachments"]],
            "requests": [api.send_text(to="Mum", text="hi").json()["request_id"]],
            "schedules": [api.send_text(to="Mum", text="later", schedule_at="+1h").json()["schedule_id"]],
        }
        api.asking = world.client(api, "--send", "ask")
        api.schema = schemathesis.openapi.from_dict(api.ok("/openapi.json"))
        yield api


@pytest.mark.parametrize(("path", "method"), OPERATIONS)
def test_rest(served, path, method):
    operation = served.schema[path][method]

    @FEW
    @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]), st.data())
    def check(case, data):
        if "{id}" in path and data.draw(st.booleans()):
            case.path_parameters["id"] = path_id(data.draw(st.sampled_from(served.ids[path.split("/")[2]])))
        if path == "/v1/wait":
            case.query = {**(case.query or {}), "timeout": 0}
        response = case.call(base_url=served.url, headers={"Authorization": f"Bearer {TOKEN}"})
        assert response.status_code != 500
        if "x-request-id" in response.headers:  # otherwise it was not HTTP, and never reached us
            case.validate_response(response, checks=CHECKS)

    check()


def test_every_message_in_the_demo_fits_the_document(served):
    for guid in served.ids["messages"]:
        case = served.schema["/v1/messages/{id}"]["get"].Case(path_parameters={"id": guid})
        response = case.call_and_validate(
            base_url=served.url, headers={"Authorization": f"Bearer {TOKEN}"}, checks=CHECKS
        )
        assert response.status_code == 200


def finite(arguments):
    return json.loads(json.dumps(arguments).replace("Infinity", "1e300"))


@st.composite
def arguments_for(draw, params):
    """Those that are required and a few others, because among many, one would nearly always be refused."""
    names = [param.name for param in params if param.default is REQUIRED]
    names += draw(st.lists(st.sampled_from([param.name for param in params]), max_size=3)) if params else []
    return {name: draw(st.sampled_from(FITTING[name]) | ODD if name in FITTING else ODD | JSON) for name in names}


@pytest.mark.parametrize("name", tools("json"))
def test_tools(served, name):
    @FEW
    @given(arguments_for(tools("json")[name].binding.parameters))
    def check(arguments):
        arguments = finite(arguments)
        result = served.rpc(
            "tools/call", name=name, arguments=arguments | {"timeout": 0} if "wait" in name else arguments
        )["result"]
        assert "internal error" not in result["content"][0]["text"]

    check()


@one_in(4)
@given(st.data())
def test_sends_with_every_option(served, data):
    """Each has a text and a recipient, which `test_tools` seldom draws together."""
    whom = data.draw(st.sampled_from(["recipient", "to_each", "participants"]))
    arguments = {"message": "hi", whom: data.draw(st.sampled_from(FITTING.get(whom, ["Mum"]))), "dry_run": True}
    arguments |= data.draw(arguments_for(tools("json")["imessage_send_message"].binding.parameters))
    assert "internal error" not in served.result("send_message", **finite(arguments))["content"][0]["text"]


@given(st.sampled_from(catalog.public()), st.data())
def test_calls_of_the_python_client(served, operation, data):
    arguments = data.draw(arguments_for(operation.binding.parameters)) | (
        {"timeout": 0} if "wait" in operation.name else {}
    )
    packable = {name: value for name, value in arguments.items() if not re.search(r"\d{19}", str(value))}
    body = msgspec.msgpack.encode(packable)
    body = body if "wait" in operation.name else data.draw(st.just(body) | mutated([body]))
    assert (
        served.post(f"/python/{operation.name}", content=body, headers={VERSION_HEADER: __version__}).status_code != 500
    )


@FEW
@given(st.text("0123456789-:.abc", min_size=1, max_size=30))
def test_resuming_the_events(served, last):
    with served.stream("GET", "/v1/events", headers={"Last-Event-ID": last}) as response:
        assert response.status_code in (200, 400)


@pytest.fixture(scope="module")
def owner(served):
    """A browser in which the owner has logged in."""
    with Api(served.url, None) as browser:
        csrf = re.search(r'name="csrf" value="(\w+)"', browser.get("/").text)[1]
        landed = browser.post("/login", data={"csrf": csrf, "password": TOKEN}).headers["location"]
        browser.key = {"key": landed.partition("?key=")[2]}
        yield browser


TYPED = ODD.map(str) | st.sampled_from([*FITTING["query"], "find", "-1", "²", "9" * 5000]) | st.text(max_size=8)
PAGES = {
    "chats": ["list", "chat", "message", "before", "after", "date", "sender"],
    "search": ["q", "mode", "chat", "cursor"],
    "stats": ["chat", "from", "to"],
    "revoke": ["name"],
    "scheduled": ["id"],
}


@one_in(3)
@given(st.sampled_from(list(PAGES)), st.data())
def test_console_pages(owner, page, data):
    fields = data.draw(st.dictionaries(st.sampled_from(PAGES[page]), TYPED, max_size=3))
    assert owner.get(f"/console/{page}", params=owner.key | fields).status_code not in (401, 500)


@FEW
@given(st.sampled_from(["approve", "once", "refuse", ""]), st.none() | TYPED, st.sampled_from([0, 1, 10**30]))
def test_approvals(served, owner, decision, text, number):
    request_id = served.asking.send_text(to="Mum", text="may I").json()["request_id"]
    path, form = f"/approvals/{request_id}", {"decision": decision} | ({} if text is None else {"text": text})
    form["csrf"] = re.search(r'name="csrf" value="(\w+)"', owner.get(path, params=owner.key).text)[1]
    assert owner.get(f"{path}/files/{number}", params=owner.key).status_code == 404
    answer = owner.post(path, params=owner.key, data=form)
    assert answer.status_code in (303, 422)
    if answer.status_code == 422:  # the request still waits, and the owner can decide again
        assert owner.post(path, params=owner.key, data=form | {"decision": "refuse"}).status_code == 303
    is_refused = answer.status_code == 422 or decision in ("refuse", "")
    assert (served.ok(f"/v1/requests/{request_id}")["status"] == "refused") == is_refused


@given(
    st.text()
    | (st.binary() | JSON.map(lambda value: json.dumps([1, "x", value, 1]).encode())).map(
        lambda raw: base64.urlsafe_b64encode(raw).decode()
    )
)
def test_cursors(served, cursor):
    assert served.get("/v1/conversations", params={"cursor": cursor}).json()["code"] == "invalid_cursor"


@FEW
@given(mutated((*(media.photo(kind, (16, 16)) for kind in ("PNG", "JPEG", "GIF", "TIFF")), media.heic_photo())))
def test_uploads(served, data):
    assert served.upload("a.png", data, "image/png").status_code in (201, 422)
