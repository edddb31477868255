"""Editing an assistant's settings changes our entry, and leaves the owner's values and comments as they were."""

import json
import re

from hypothesis import example, given
from hypothesis import strategies as st

from imessage_hub.macos import jsonc, toml
from tests.fuzz.strategies import one_in, phrases

OURS = "servers", "hub"
STRINGS = phrases("//", "/*", "*/", "#", '"', "\\", "'", ",", "}", "]", "=", "\n", "[servers]", "é", "\x7f", most=3)
ENTRIES = st.fixed_dictionaries({"command": STRINGS, "args": st.lists(STRINGS, max_size=2)})
NEWLINES = st.sampled_from(["\n", "\r\n"])


def notes_in(text):
    return re.findall(r"note\d+", text)


def with_numbered_notes(text):
    first, *others = text.split("NOTE")
    return first + "".join(f"note{number}{rest}" for number, rest in enumerate(others))


@st.composite
def jsonc_files(draw):
    def gap():
        return draw(st.sampled_from(["", "", " ", "\n\t", '// NOTE "}, /*\n', "/* NOTE // , */", "/*NOTE\n*/\n"]))

    def spelled(value):
        if not isinstance(value, dict):
            return json.dumps(value)
        members = [f"{gap()}{json.dumps(key)}:{spelled(inner)}{gap()}" for key, inner in value.items()]
        return "{" + ",".join(members) + "," * (bool(members) and draw(st.booleans())) + gap() + "}"

    servers = st.dictionaries(st.sampled_from(["a", "b", "hub"]), STRINGS | st.lists(st.none(), max_size=1))
    document = draw(st.fixed_dictionaries({}, optional={"before": STRINGS, "servers": servers, "hub": ENTRIES}))
    return with_numbered_notes(gap() + spelled(document) + gap()).replace("\n", draw(NEWLINES))


TOML_TOPS = [
    "# NOTE\n",
    "\n",
    "model = 'a#b' # NOTE\n",
    'text = """\n[servers.hub]\ncommand = 1\n"""\n',
    "list = [\n  [1], # NOTE\n  ['servers']\n]\n",
    '"a=b" . c = 1979-05-27\n',
]
TOML_SERVERS = [
    "",
    "servers = {} # NOTE\n",
    "servers = { a = { since = 2026-01-01, at = 07:30:00, most = inf, tools = [{ on = true }] } } # NOTE\n",
    "servers.a.command = 'x'\n",
    "[servers] # NOTE\na = { command = 'x' }\n",
    "[servers]\nhub = { command = 'old' } # NOTE\n",
    "[ servers . 'a' ]\ncommand = 'x'\n# NOTE\n[servers.a.env]\nhub = '1'\n",
]
TOML_ENDS = ["", "[[hooks]]\nrun = 1\n[[hooks]] # NOTE\n", "# NOTE\n[other]\nservers = 1", "# NOTE"]


@st.composite
def toml_files(draw):
    tops = draw(st.lists(st.sampled_from(TOML_TOPS), unique=True))
    text = "".join((*tops, draw(st.sampled_from(TOML_SERVERS)), draw(st.sampled_from(TOML_ENDS))))
    return with_numbered_notes(text).replace("\n", draw(NEWLINES))


def check_edits(syntax, text, entry, command):
    """Adds our entry, changes one of its values and drops it again."""
    document = syntax.parse(text)
    servers = document.pop("servers", {})
    others = {name: server for name, server in servers.items() if name != "hub"}
    added = syntax.put(text, OURS, entry)
    assert syntax.parse(added) == document | {"servers": others | {"hub": entry}}
    changed = syntax.put(added, (*OURS, "command"), command)
    assert syntax.parse(changed) == document | {"servers": others | {"hub": entry | {"command": command}}}
    dropped = syntax.drop(changed, OURS)
    assert {"servers": {}} | syntax.parse(dropped) == document | {"servers": others}
    assert notes_in(added) == notes_in(changed) == notes_in(text)
    assert "hub" in servers or notes_in(dropped) == notes_in(text)


@one_in(2)
@given(jsonc_files(), ENTRIES, STRINGS)
@example('{"servers":{"a":1// note0\n,"hub":2}}', {"command": "a"}, "b")
def test_jsonc(text, entry, command):
    check_edits(jsonc, text, entry, command)


@one_in(2)
@given(toml_files(), ENTRIES, STRINGS)
@example("", {"command": "\x7f"}, "")
@example(TOML_SERVERS[2].replace("NOTE", "note0"), {"command": "a"}, "b")
def test_toml(text, entry, command):
    check_edits(toml, text, entry, command)
