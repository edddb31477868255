"""Finding what someone half remembers."""

import random
from datetime import datetime

import pytest

import imessage_hub
from imessage_hub.history.ranking.lexicon import Lexicon
from imessage_hub.simulator.people import Card, add_cards
from tests.world import ANN, BOB, CAT, ToolError, ago, eventually


def found(api, query, **more):
    return api.texts("find", query=query, format="json", **more)


def chatter(world, chat, *texts, sender=ANN, days=30):
    """Each stands apart, among lines that say nothing."""
    with world.store.together():
        for number, line in enumerate(line for text in texts for line in (*["ok"] * 9, text)):
            row = world.store.add(chat, line, sender, date=ago(days=days, seconds=-number))
    return row


WRITTEN = {
    "We booked two tables": ["booking a table", "What did they book?"],
    "I bought the tickets": ["buy ticket"],
    "The Wi-Fi is in the hall": ["wifi", "wi fi"],
    "Use the side gate way": ["gateway"],
    "Your check-in starts at noon": ["checkin"],
    "See the roadmap": ["road map", "road-map"],
    "Try the resturant on Elm": ["restaurant"],
    "Ask for Bartholomew": ["Bartholomwe", "Barthalomew", "artholomew", "Bartolomeu"],
    "Ring (202) 555-0143 first": ["+12025550143", "555 0143", "202.555.0143"],
    "明天在东京站见面": ["东京站", "在哪里见面"],
    "ร้านอาหารอร่อยมาก": ["อาหาร"],
    "Это как раз то, что надо: красные туфли": ["красная туфля", "туфил"],
    "Gracias, pero que compramos las cortinas": ["comprar cortina"],
    "मुझे किताब चाहिए": ["किताब"],
}


def test_it_forgives_forms_typos_spacing_and_scripts(world, api):
    chatter(world, world.ann, *WRITTEN)
    asked = {query: text for text, queries in WRITTEN.items() for query in queries}
    assert {query: next(iter(found(api, query)), None) for query in asked} == asked
    assert found(api, "zeppelin") == []
    with pytest.raises(ToolError, match="Give a question"):
        found(api, "?!")


def test_a_rare_word_is_found_with_any_one_typo(world, api):
    rng = random.Random(1)
    words = ["".join(rng.choices("abcdefghiklmnoprstuw", k=rng.randint(5, 10))) for _ in range(60)]
    chatter(world, world.ann, *words)
    for word in words:
        at, letter = rng.randrange(len(word) - 1), rng.choice("xyz")
        middle = rng.choice([word[at + 1], letter + word[at + 1], letter + word[at : at + 2], word[at + 1] + word[at]])
        assert found(api, word[:at] + middle + word[at + 2 :])[0] == word


def test_it_understands_names_relations_i_and_dates(world, api):
    add_cards(world.home, [Card("Robin", None, ("me@example.com",), is_me=True, relations=("Father=Bob Baker",))])
    old = chatter(world, world.ann, "the parcel came", days=900)
    chatter(world, world.bob, "a parcel is here", sender=BOB, days=20)
    chatter(world, world.store.chat(CAT), "the parcel left", sender=None, days=10)
    chatter(world, world.ann, "another parcel came today", days=3)
    month = api.tool("get_edit_history", message_id=old.id)["timestamp_iso"][:10]
    for query, text in {
        "What did Bob say about the parcel?": "a parcel is here",
        "dad's parcel": "a parcel is here",
        "what did I say about the parcel": "the parcel left",
        f"parcel on {month}": "the parcel came",
    }.items():
        assert found(api, query)[0] == text, query


def test_filters_and_every_surface(world, api, monkeypatch):
    chatter(world, world.bob, "the lake is frozen", sender=BOB, days=50)
    chatter(world, world.ann, "Which lake was it?")
    world.store.add(world.ann, "Tahoe", date=ago(days=29))
    photo = world.store.add(world.ann, None, ANN, files={"IMG_1.jpeg": None}, date=ago(days=28))
    assert found(api, "lakes", chat="Bob Baker") == found(api, "lakes", sender=BOB) == ["the lake is frozen"]
    assert found(api, "lakes", **{"from": "40d"}) == ["Which lake was it?"]
    assert [one["msg_id"] for one in api.tool("find", query="lake", has="image", format="json")] == [photo.id]
    compact = api.text("find", query="lake trip", chat=ANN)
    assert (compact.count("Found #"), compact.count('"Tahoe"'), compact.count("Which lake")) == (1, 1, 1)
    assert api.ok("/v1/messages", q="frozn", search_mode="ranked")["items"][0]["text"] == "the lake is frozen"
    assert "Tahoe" in world.cli("find", "which lakes", "--chat", ANN).stdout
    for name, value in world.env.items():
        monkeypatch.setenv(name, value)
    with imessage_hub.connect(demo=True) as messages:
        assert [one.text for one in messages.find("frozn")] == ["the lake is frozen"]


def test_an_exact_search_that_finds_nothing_offers_spellings(world, api):
    chatter(world, world.ann, "Ask the plumber")
    nothing, note = api.blocks("search_messages", query="plumbre")
    assert (nothing, '"plumber"' in note, "imessage_find" in note) == ("[]", True, True)


@pytest.mark.parametrize("rows", [0, 9000])
def test_it_follows_new_edited_and_deleted_messages(world, api, rows):
    with world.store.together():
        first = world.store.add(world.ann, "a blue kettle", ANN, date=ago(minutes=5))
        second = world.store.add(world.bob, "a green teapot", BOB, date=ago(minutes=5))
        for _ in range(rows // 90):
            world.store.add(world.group, "filler", CAT, ROWID=world.store.value("SELECT max(ROWID) FROM message") + 90)
    eventually(lambda: found(api, "kettles") == ["a blue kettle"])
    world.store.edit(first, "a red toaster")
    world.store.delete(second)
    world.store.add(world.group, "a new samovar", CAT)
    answers = [found(api, word) for word in ("kettle", "toasters", "teapot", "samovars")]
    assert answers == [[], ["a red toaster"], [], ["a new samovar"]]


def test_other_chats_change_nothing_for_a_limited_client(world, api):
    chatter(world, world.ann, "an apple", "a cherry", "a cherry too", "the plumber")
    client = world.client(api, "--chat", ANN)

    def answers():
        hints = [client.blocks("search_messages", query=word) for word in ("plumbre", "divorcee")]
        return [found(client, query) for query in ("apple cherry", "divorce", "plumbre", "Bob cherry")], hints

    before = answers()
    chatter(world, world.bob, *["an apple"] * 30, "divorce", "plumbre", sender=BOB)
    assert (answers(), before[0][0][0], found(api, "divorce")) == (before, "an apple", ["divorce"])


def test_a_message_in_another_chat_changes_no_words_rarity(world, api, monkeypatch):
    """It makes the index read a block again, and the stale copies of the client's own rows must not count."""
    chatter(world, world.ann, "an apple", "a cherry")
    client, rarities, rarity = world.client(api, "--chat", ANN), set(), Lexicon.rarity
    monkeypatch.setattr(Lexicon, "rarity", lambda self, count: rarities.add(rarity(self, 1)) or rarity(self, count))
    found(client, "apple")
    world.store.add(world.bob, "hello", BOB)
    found(client, "apple")
    assert len(rarities) == 1


def test_a_hidden_code_is_neither_found_nor_offered(world, api):
    chatter(world, world.ann, "Your login code is 482913", "Your Acme code is gkwfmzqp", "nice weather")
    client = world.client(api)
    assert [found(client, query) for query in ("482913", "gkwfmzqp", "gkwfmzqq")] == [[], [], []]
    assert found(client, "482913 weather") == found(client, "482914 weather")
    assert "gkwfmzqp" not in "".join(client.blocks("search_messages", query="gkwfmzqq"))
    assert (found(client, "login")[0], len(found(api, "482913"))) == ("Your login code is [code hidden]", 1)


def test_the_models_find_what_shares_no_word(world, models_dir):
    said = {
        "restaurant": "We had sushi and ramen",
        "puppy": "The dog chewed my shoe",
        "automobile trouble": "The car broke down",
    }
    chatter(world, world.ann, *said.values(), "The rent is due", "Bring an umbrella")
    assert found(world.serve(), "puppy") == []
    api = world.serve(IMESSAGE_MODELS_DIR=str(models_dir))
    assert {query: found(api, query)[0] for query in said} == said


def test_the_answer_that_fits_the_question_comes_first(world, api):
    said = {"When is": "on Friday", "How much is": "40 dollars", "Where is": "at Carnegie"}
    chatter(world, world.ann, *(f"the concert is {answer}" for answer in (*said.values(), "really lovely")))
    for question, answer in said.items():
        assert found(api, f"{question} the concert?")[0] == f"the concert is {answer}"


def test_a_day_and_a_name_find_what_shares_no_word(world, api):
    chatter(world, world.ann, "I repainted the whole kitchen", days=300)
    row = chatter(world, world.ann, "I went climbing all afternoon", days=200)
    day = datetime.fromisoformat(api.tool("get_edit_history", message_id=row.id)["timestamp_iso"])
    for spelling in ("%d.%m.%Y", "%m/%d/%Y", "%B %d, %Y"):
        assert found(api, f"What did Ann do on {day:{spelling}}?")[0] == "I went climbing all afternoon"
