"""What the tests of people and conversations ask, through MCP."""

from tests.world import ToolError


def read(api, chat):
    return api.texts("get_recent_messages", chat=chat, limit=100)


def goes_to(api, name):
    """The addresses that a send would reach."""
    return [
        one["handle"] for one in api.tool("send_message", recipient=name, message="hi", dry_run=True)["participants"]
    ]


def refusal(call, *arguments):
    try:
        found = call(*arguments)
    except ToolError as error:
        return str(error)
    raise AssertionError(f"it was answered: {found}")


def owed(api):
    items = api.tool("catch_up", format="json")["items"]
    return {item["name"]: item["reasons"] for item in items}


def talk(world, address, text=None, **columns):
    """A direct chat with one incoming message, which by default says the address."""
    chat = world.store.chat(address, service=columns.pop("service", "iMessage"))
    world.store.add(chat, text or address, address, **columns)
    return chat
