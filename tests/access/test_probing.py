"""What a one-chat client is told must not depend on anything outside its chat."""

from tests.world import ANN, BOB, CAT, STRANGER


def test_participants_say_nothing_of_the_allowlist_or_of_other_groups(world, api):
    world.store.chat(ANN, STRANGER)
    client = world.client(api, "--chat", "Ann Archer", "--send", "allow")
    answers = set()
    for others in ([BOB], [BOB, CAT], [STRANGER], ["+12025550191"]):
        response = client.send_text(participants=[ANN, *others], text="hi")
        answers.add((response.status_code, response.json()["code"], response.json()["message"]))
    assert ([answer[0] for answer in answers], world.outgoing()) == ([404], 0)


def test_a_cursor_says_nothing_of_other_chats(world, api):
    mine = world.store.add(world.ann, "hello", ANN)
    client = world.client(api, "--chat", "Ann Archer")

    def probe():
        cursors = [{"since_msg_id": since, "with_meta": True} for since in range(mine.id, mine.id + 5)]
        return [
            *(client.tool("get_recent_messages", chat=ANN, **cursor) for cursor in cursors),
            *(client.tool("search_messages", query="hello", **cursor) for cursor in cursors),
        ]

    before = probe()
    assert ("cursor_ahead" in before[0], before[1]["highest_msg_id"]) == (False, mine.id)
    for _ in range(3):
        world.store.add(world.bob, "hello", BOB)
    assert probe() == before


def test_a_cursor_that_waits_for_a_chat_link_is_one_of_the_clients_own_rows(world, api):
    mine = world.store.add(world.ann, "hello", ANN)
    client = world.client(api, "--chat", "Ann Archer")
    world.store.add(world.bob, "linked", BOB)
    unlinked = world.store.add(world.bob, "not linked yet", BOB)
    world.store.db.execute("DELETE FROM chat_message_join WHERE message_id = ?", (unlinked.id,))
    world.store.add(world.ann, "hello again", ANN)
    for tool, asked in (("get_recent_messages", {"chat": ANN}), ("search_messages", {"query": "hello"})):
        assert client.tool(tool, **asked, with_meta=True)["next_since_msg_id"] == mine.id


def test_changes_tell_a_limited_client_of_its_own_rows_only(world, api):
    client = world.client(api, "--chat", ANN)
    for _ in range(3):
        world.store.add(world.bob, "elsewhere", BOB)
    first = client.ok("/v1/changes")["max_msg_id"]
    row = world.store.add(world.ann, "the first", ANN)
    later = client.ok("/v1/changes", since_id=first)
    assert (first, later["max_msg_id"], row.guid in str(later)) == (1, row.id, True)
