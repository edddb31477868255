"""No request, however odd, is an internal error, and every answer is what the OpenAPI document says."""

import base64
import json

import pytest
import schemathesis
from hypothesis import given, settings
from hypothesis import strategies as st
from schemathesis.checks import load_all_checks
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from imessage_hub.mcp.tools import tools
from imessage_hub.operations.parameter import REQUIRED
from imessage_hub.rest.openapi import document
from imessage_hub.simulator import media
from tests.fuzz.test_parsers import JSON, mutated
from tests.world import TOKEN, made, path_id

CHECKS = [status_code_conformance, content_type_conformance, response_schema_conformance]
OPERATIONS = [
    (path, method) for path, methods in document()["paths"].items() for method in methods if path != "/v1/events"
]
FEW = settings(max_examples=max(10, settings().max_examples // 10))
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


@pytest.mark.parametrize("name", tools("json"))
def test_tools(served, name):
    likely = st.sampled_from(
        ["Alex", "family", "a", 1, 20, 2**70, True, "3d", "2026-01-01", "9999-12-31", "compact", "chat:1", "\0", "/"]
    )
    params = tools("json")[name].binding.parameters
    required = {param.name: likely for param in params if param.default is REQUIRED}

    @FEW
    @given(
        st.fixed_dictionaries(
            required, optional={param.name: likely | JSON for param in params if param.name not in required}
        )
    )
    def check(arguments):
        arguments = json.loads(json.dumps(arguments).replace("Infinity", "1e300"))
        result = served.rpc(
            "tools/call", name=name, arguments=arguments | {"timeout": 0} if "wait" in name else arguments
        )["result"]
        assert "internal error" not in result["content"][0]["text"]

    check()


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
