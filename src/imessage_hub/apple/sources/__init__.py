"""Where Apple's stores lie: on this Mac, in a copied folder or in an iPhone backup."""

from imessage_hub.apple.sources.source import Source, ThisMac
from imessage_hub.core.settings import Settings

__all__ = ["Source", "open_source"]


def open_source(settings: Settings) -> Source:
    if settings.archive is None:
        return ThisMac(settings)
    from imessage_hub.apple.sources.finding import open_archive

    return open_archive(settings, settings.archive)
