"""What assistants look for beyond the tools: titles, prompts, progress and a bundle."""

import json
import os
import shutil
import subprocess
import zipfile

import pytest
from mcp import Client, MCPError, StdioServerParameters

from tests.reading.test_transports import transport
from tests.world import ROOT

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(("kind", "mode"), [("stdio", "legacy"), ("http", "auto"), ("http", "legacy")])
async def test_titles_prompts_and_progress(world, kind, mode):
    progress = []

    async def note(done, *_):
        progress.append(done)

    async with Client(transport(world, kind), mode=mode) as client:
        titles = {tool.name: tool.title for tool in (await client.list_tools()).tools}
        assert (titles["imessage_send_message"], all(titles.values())) == ("Send message", True)
        assert [one.name for one in (await client.list_prompts()).prompts] == ["catch_up", "find", "draft_reply"]
        [message] = (await client.get_prompt("draft_reply", {"chat": 'Ann" {x}\n'})).messages
        assert 'with "Ann\\" {x}\\n", and draft' in message.content.text
        with pytest.raises(MCPError, match="needs: what"):
            await client.get_prompt("find")
        await client.call_tool("imessage_wait_for_messages", {"timeout": 2}, progress_callback=note)
    assert progress[:1] == [1]


async def test_the_bundle_validates_and_serves_its_tools(story, tmp_path):
    uv = os.environ.get("UV") or shutil.which("uv")
    if not (uv and shutil.which("npx")):
        pytest.skip("needs uv and Node.js")
    subprocess.run(["make", "bundle", f"DIST={tmp_path}", f"UV={uv}"], cwd=ROOT, check=True, capture_output=True)  # noqa: ASYNC221
    with zipfile.ZipFile(tmp_path / "imessage-hub.mcpb") as bundle:
        bundle.extractall(tmp_path / "unpacked")
        manifest = json.loads(bundle.read("manifest.json"))
    arguments = [
        one.replace("${__dirname}", str(tmp_path / "unpacked")) for one in manifest["server"]["mcp_config"]["args"]
    ]
    env = os.environ | {"IMESSAGE_DEMO_DIR": str(story.home)}
    async with Client(StdioServerParameters(command=uv, args=[*arguments, "--demo"], env=env)) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == [tool["name"] for tool in manifest["tools"]]
        assert "Alex Rivera" in (await client.call_tool("imessage_catch_up", {})).content[0].text
