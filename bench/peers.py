"""The peers, in their own environment, on the archive in $HOME.

`python -m bench.peers calls` times them in-process, for each line of calls that it reads. Without an argument, it is
imessage-max's MCP server.
"""

import json
import sys
import types
import warnings

from bench.rig import timed

# Its media helpers need libraries that reading does not, and one of them builds only on a Mac.
sys.modules["imageio_ffmpeg"] = types.ModuleType("imageio_ffmpeg")
warnings.showwarning = lambda *_: None

import imessage_chatdb  # noqa: E402
from imessage_max import db, server  # noqa: E402
from imessage_max.tools import get_messages  # noqa: E402

# It would otherwise fetch each link's page and look for updates, and a benchmark stays on this machine.
get_messages.enrich_links = lambda urls: [{"url": url} for url in urls]
server.get_update_notice_once = lambda: None


def measure(peer, call):
    if call is None:
        return None
    name, arguments = call
    function = getattr(peer, name)
    function = getattr(function, "fn", function)  # a tool without MCP around it
    (median, _), answer = timed(lambda: function(**arguments), rounds=20, budget=2)
    assert not (isinstance(answer, dict) and "error" in answer), answer
    return {"ms": median, "characters": len(json.dumps(answer, default=str, ensure_ascii=False, separators=(",", ":")))}


if __name__ == "__main__" and len(sys.argv) > 1:
    peers = imessage_chatdb.open(db.DB_PATH), server
    for line in sys.stdin:
        print(json.dumps([*map(measure, peers, json.loads(line))]), flush=True)
elif __name__ == "__main__":
    server.mcp.run(show_banner=False)
