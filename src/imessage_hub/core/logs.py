"""Logging that cannot leak: libraries' arguments and exceptions' messages may quote what a caller sent."""

import logging
import traceback

_OURS = "imessage_hub"


class _Discreet(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # A library's record keeps only where it came from.
        ours = record.name.startswith(_OURS)
        said = record.getMessage() if ours else f"{record.name} reported a problem in {record.funcName}"
        line = f"{self.formatTime(record)} {record.levelname} {said}"
        if record.exc_info and record.exc_info[0]:
            line += f"\n{''.join(traceback.format_tb(record.exc_info[2]))}{record.exc_info[0].__name__}"
        return line


def configure(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Discreet())
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger(_OURS).setLevel(level.upper())
