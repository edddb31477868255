"""The imessage command."""
