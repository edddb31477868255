"""Putting back into a message's line what an earlier export saved and Messages has since lost."""

import re

_FIGURE = re.compile(rb'<figure data-f="([^"]*)" class="([^"]*)">.*?</figure>')
_PREVIEW = re.compile(rb"<aside .*?</aside>")
_COPIES = re.compile(rb'<(?:img|audio|video) src="[^"]*"|<a (?:class="live" )?href="[^"]*"|<small class="path">')
_PLAIN = re.compile(rb"(<div [^>]*>(?:<b[^>]*>[^<]*</b>)?)(<p>.*</p>)(?=<time>)")
_AFTER_CONTENTS = re.compile(rb"<footer>|</div><time>")
_STICKER_TAPBACK = re.compile(rb"<li><img [^>]*>( <bdi>[^<]*</bdi></li>)")


def merged(saved: bytes, current: bytes) -> bytes:
    now = {found[1]: found[0] for found in _FIGURE.finditer(current)}
    for found in _FIGURE.finditer(saved):
        figure = now.get(found[1], b"")
        if len(_COPIES.findall(found[0])) > len(_COPIES.findall(figure)):
            current = _put(found[0], figure, current)
    if old := _PREVIEW.search(saved):
        preview = new[0] if (new := _PREVIEW.search(current)) else b""
        if any(tag in old[0] and tag not in preview for tag in (b"<aside", b"<strong>", b"<img ")):
            current = _put(old[0], preview, current)
    for found in _STICKER_TAPBACK.finditer(saved):
        current = current.replace(b"<li><bdi>sticker</bdi>" + found[1], found[0], 1)
    return current


def _put(piece: bytes, instead_of: bytes, line: bytes) -> bytes:
    if instead_of:
        return line.replace(instead_of, piece, 1)
    if plain := _PLAIN.match(line):
        line = b"%b<div>%b</div>%b" % (plain[1], plain[2], line[plain.end() :])
    return _AFTER_CONTENTS.sub(lambda found: piece + found[0], line, count=1)
