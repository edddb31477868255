"""`imessage service`: the server as a LaunchAgent."""

import time
from collections import deque

from cyclopts import App

from imessage_hub.cli.context import Json, invoker
from imessage_hub.cli.screen import print_result
from imessage_hub.core import presence
from imessage_hub.core.text import visible
from imessage_hub.hub import mac_for
from imessage_hub.macos.launchd import Agent

service = App(name="service", group="Run", help="Keep the server running in the background, from login on.")
_START_SECONDS = 10


def launch_agent() -> Agent:
    return Agent(invoker().settings, mac_for(invoker().settings))


@service.command
def install() -> None:
    """Install and start it, or restart it. Its settings come from the state folder's .env."""
    settings = invoker().settings
    launch_agent().install()
    if settings.demo:
        print("Installed on the pretend Mac, which starts nothing. Run `imessage serve --demo`.")
        return
    deadline = time.monotonic() + _START_SECONDS
    while not (server := presence.find(settings.presence_dir)) and time.monotonic() < deadline:
        time.sleep(0.1)
    if server:
        print(f"The service runs at {server.url}.")
    else:
        print("Installed, but it has not started. See `imessage service logs`.")


@service.command
def status(*, json: Json = False) -> int:
    """Whether it is installed and running. Exits 1 if no server runs."""
    agent, server = launch_agent(), presence.find(invoker().settings.presence_dir)
    found = {"installed": agent.plist.exists(), "loaded": agent.is_loaded(), "running": server is not None}
    words = ", ".join(name if value else f"not {name}" for name, value in found.items()).capitalize()
    words += f" at {server.url}." if server else "."
    print_result({**found, "url": server and server.url, "pid": server and server.pid}, words, json=json)
    return 0 if server else 1


@service.command
def logs(*, lines: int = 50) -> None:
    """The end of its log, which holds no message text."""
    path = launch_agent().log
    if not path.exists():
        print("There is no log yet.")
        return
    with path.open(errors="replace") as file:
        for line in deque(file, max(0, lines)):
            print(visible(line.rstrip("\n")))


@service.command
def uninstall() -> None:
    """Stop and remove it. The state folder stays."""
    launch_agent().uninstall()
    print("The service is removed.")
