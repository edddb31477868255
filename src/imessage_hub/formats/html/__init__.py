"""Conversations drawn as Messages draws them, for the export's pages and for the console."""

from imessage_hub.formats.html.bubbles import conversation
from imessage_hub.formats.html.pages import Html

__all__ = ["Html", "conversation"]
