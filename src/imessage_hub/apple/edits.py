"""`message_summary_info`: edits, unsends and translations. Ordinary messages have one too."""

from msgspec import Struct

from imessage_hub.apple.body import read_body
from imessage_hub.apple.plist import Dictionary, Keyed, Plist, decoding
from imessage_hub.core import clock
from imessage_hub.core.model import Part, Revision

_MAX_REVISIONS = 50  # Apple allows 5 edits


class Summary(Struct):
    revisions: dict[int, list[Revision]]
    """`ec`: each edited part's versions, the original first and the current last."""
    unsent_parts: list[int]
    """`rp`. `date_retracted` stays 0 in real rows, so this is the only sign of an unsend."""
    translation: str | None
    codes: list[str]

    def history(self, parts: list[Part]) -> list[Revision]:
        """The whole message after each edit. What was unsent stays out of it."""
        edited = {index: found for index, found in self.revisions.items() if index not in self.unsent_parts}
        if not edited:
            return []
        texts = {part.index: part.text for part in parts if part.kind == "text"}
        texts |= {index: versions[0].text for index, versions in edited.items()}
        edits = sorted(
            ((version.date, index, version.text) for index, found in edited.items() for version in found[1:]),
            key=lambda edit: edit[0],
        )

        def snapshot(date: int) -> Revision:
            return Revision(date, " ".join(filter(None, (texts[index].strip() for index in sorted(texts)))))

        history = [snapshot(min(versions[0].date for versions in edited.values()))]
        for date, index, text in edits[:_MAX_REVISIONS]:
            texts[index] = text
            history.append(snapshot(date))
        return history


def read_summary(blob: bytes) -> Summary:
    with decoding():
        root = Plist(blob).root()
        summary = Summary({}, [part for part in root.array("rp") if isinstance(part, int)], None, [])
        if isinstance(edited := root.get("ec"), Dictionary):
            for part in edited.keys:
                entries = edited.array(part)[:_MAX_REVISIONS]
                if versions := [_revision(entry, summary.codes) for entry in entries]:
                    summary.revisions[int(str(part))] = versions
        if isinstance(nested := root.get("tmp"), bytes):
            versions_of_part = Keyed.unarchive(nested).first()
            translation = versions_of_part.first() if versions_of_part else None
            summary.translation = translation.text("translatedText") if translation else None
        return summary


def _revision(entry: object, codes: list[str]) -> Revision:
    stream, seconds = (entry.get("t"), entry.get("d")) if isinstance(entry, Dictionary) else (None, None)
    if not isinstance(stream, bytes):
        raise ValueError("a revision has no text")
    body = read_body(stream)
    codes.extend(body.codes)
    date = clock.from_seconds(seconds) if isinstance(seconds, int | float) else 0
    return Revision(date, body.text.replace("\ufffc", ""))
