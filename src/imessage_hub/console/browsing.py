"""The archive's pages."""

from imessage_hub.console.activity import Activity
from imessage_hub.console.chats import Chats
from imessage_hub.console.files import Files
from imessage_hub.console.scheduled import Scheduled
from imessage_hub.console.searching import Searching
from imessage_hub.console.section import Handler, Section
from imessage_hub.console.stats import Stats


class Browsing(Section):
    def handlers(self) -> dict[str, Handler]:
        sections = (
            kind(self._invoker, self._sessions) for kind in (Chats, Files, Searching, Stats, Scheduled, Activity)
        )
        return {route: handler for section in sections for route, handler in section.handlers().items()}
