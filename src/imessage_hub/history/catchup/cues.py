"""What a message's words want from their reader. The rules are English, and take folded text."""

import re
from typing import Literal

Cue = Literal["asks", "news", "foreign", "withdraws", "closes", "tells"]
"""`foreign` is text that these rules cannot read, `closes` is like "ok, thanks", and `tells` is any other statement."""

_YOU = r"(?:you|u|ya|y'?all)"
_LINK = re.compile(r"https?://\S+")
_CLAUSE = re.compile(r"[^.!?,;]+[.!?,;]*|\?+")
_FILLERS = re.compile(
    r"^(?:\W+|(?:ok|okay|so|and|but|also|oh|hey|hi|yo|btw|wait|well|um|lol|haha|actually|anyway|great|cool|just|then"
    r"|thanks|yeah|yes|now|o+h|seriously|like) )+"
)
_QUESTION = re.compile(
    r"^(?:(?:what|when|where|who|why|how|which)(?:'?s)?\b(?! an? )"
    rf"|(?:are|r|do|did|does|is|can|could|would|will|should|shall|have|has|were|\w+n'?t) (?:{_YOU}|we|i|he|she|they)\b"
    r"|(?:is|does|did|are) \w|(?:wanna|want (?:to|me|any|some)\w*|any\w*|mind|thoughts|eta)\b"
    r"|got (?:time|a (?:min|sec|moment))"
    rf"|{_YOU} (?:still )?(?:at|up|ok|okay|free|around|there|home|in|down|good|busy|coming|going|ready|want|awake)\b"
    r"|we still|(?:\w+ ){1,2}or \w+(?: \w+)?$)"
    rf"|\b(?:(?:can|could|would|will|do|did|are|have) {_YOU}|(?:and|about) {_YOU}$|wyd|wya|hbu|wbu|hru"
    r"|wdyt|sup|what time)\b"
)
_REQUEST = re.compile(
    r"^(?:call|text|send|tell|give|bring|grab|get|pick|check|remind|ask|email|come|meet|book|buy|confirm|help|sign"
    r"|pay|venmo|shoot|hit me|(?:swing|stop|drop) by|forward|share|add|order|remember|make sure|need|let's|lets)\b"
    r"|\b(?:please|pls|plz|lmk|let (?:me|us) know|don'?t forget|wondering|(?:i|we) need|your turn|owe (?:me|us)"
    rf"|(?:we|{_YOU}) should|up to {_YOU}|waiting (?:on|for)"
    r"|checking in|following up|(?:would|i'd) (?:love|like)|get back to me"
    r"|heard (?:back|from)|rsvp|asap|urgent)\b"
)
_ONLY_SEEMS_TO_ASK = re.compile(
    r"\b(?:who (?:knew|cares|would(?: have|'ve| of))|why am i not|how (?:cute|cool|great|funny|crazy|sweet|sad|nice)"
    rf"|what (?:can|are) {_YOU} (?:gonna )?do\W*$|what could go wrong|(?:can|would) {_YOU} believe|are {_YOU} kidding"
    rf"|tell me about it|get (?:well|some (?:rest|sleep)|home safe)|(?:know|lmk) if (?:{_YOU} need|there'?s) anything"
    r"|what the|come on)|^(?:(?:i know )?right|ikr|(?:yes )?please do|yes please)\W*$"
)
_NEWS = re.compile(
    r"\b(?:engaged|pregnant|hospital|passed away|died|accident|emergency|broke up|laid off|fired|promot(?:ed|ion)"
    rf"|got (?:the job|accepted|the offer)|happy (?:birthday|bday|anniversary)|miss {_YOU}|i'?m (?:outside|here))\b"
)
_WITHDRAWAL = re.compile(
    r"\b(?:nv?m|never ?mind|ignore (?:me|that|this)|disregard|forget it|scratch that|found (?:it|them|one|some)"
    r"|figured it out|thanks anyway|wrong (?:person|chat|number)|no need to (?:reply|answer|respond))\b"
)
_CLOSER = re.compile(
    r"\b(?:o?k+|okay|okie|thanks?|thx|ty|tysm|cheers|np|yw|(?:ha|he){2,}h?|lo+l|lmf?ao+|omg|wow|aw+|cool|nice|great"
    r"|perfect|awesome|sweet|sure|yes+|yeah|yea|yep|yup|no|nope|nah|bet|same|true|fr|ikr|noted|omw|ttyl|bye|gn|night"
    r"|goodnight|got it|gotcha|will do|sounds good|all good|no (?:worries|problem)|take care|congrats|good luck"
    rf"|(?:see|love) {_YOU}|cya|xo\w*|ugh|hm+|alright|done)\b"
)
_PADDING = re.compile(rf"\b(?:{_YOU}|so|much|a|lot|oh|good|then|there|soon|later|tomorrow|too|again|man|very)\b")
# Words that other languages share, such as "a", "no", "me", "in" and "was", prove nothing.
_ENGLISH = re.compile(
    r"\b(?:the|you|your|i|i'?m|it|its|that|thats|this|and|to|of|for|with|at|is|are|be|my|we|she|they|not|just|have|had"
    r"|got|get|can|but|all|good|well|too|about|around|up|out|now|there|here|what|how|one|really|very|some|from|love"
    r"|next|last|week|soon|later|talk|maybe|after|before|think|know|when|then|him|his|them|been|did|more|much|only"
    r"|see|take|like|today|tonight|tomorrow|home|time|safe|fun|glad|sorry|cute|\w{3,}ing|\w+n't|any\w+|\w+day)\b"
)
_WORD = re.compile(r"[^\W\d_]+")
_FACTS = (
    re.compile(
        r"\b(?:\d{1,2}(?::\d\d| ?[ap]m\b)|(?:at|by|until) \d|\d{1,2}(?:st|nd|rd|th)\b|\d{1,2}/\d"
        r"|noon|tonight|tomorrow|(?:mon|tues|wednes|thurs|fri|satur|sun)day)"
    ),
    re.compile(
        r"\b(?:\d+ (?:\w+ ){1,3}(?:st|street|ave|avenue|rd|road|blvd|lane|ln|dr|drive)|address|(?:room|gate) \w?\d+"
        r"|meet(?:ing)? (?:\w+ )?(?:at|in|by|outside)|at (?:the|my|our|\w+'s)|maps)\b"
    ),
    re.compile(r"[$€£¥₹] ?\d|\d ?(?:[$€£]|(?:dollars|bucks|euros?|quid|each)\b)"),
    re.compile(r"\b(?:cancell?ed|postponed|rescheduled|moved to|deadline|change of plans?)\b"),
)
"""Times, places, amounts and changes of plan."""


def cue_of(text: str) -> Cue:
    text = _LINK.sub("link to", text)
    # Only what follows a withdrawal still stands.
    *withdrawn, text = _WITHDRAWAL.split(text)
    if any(map(_asks, _CLAUSE.findall(text))):
        return "asks"
    if withdrawn:
        return "withdraws"
    if _NEWS.search(text):
        return "news"
    rest = _WORD.findall(_PADDING.sub("", _CLOSER.sub("", text)))
    if not rest:
        return "closes"
    is_closer_and_one_word = len(rest) == 1 and text.isascii() and _CLOSER.search(text)
    return "tells" if is_english(text) or is_closer_and_one_word else "foreign"


def _asks(clause: str) -> bool:
    words = _FILLERS.sub("", clause)
    if _ONLY_SEEMS_TO_ASK.search(words) or _ONLY_SEEMS_TO_ASK.search(clause):
        return False
    return "?" in clause or bool(_QUESTION.search(words) or _REQUEST.search(words))


def is_english(text: str) -> bool:
    return bool(_ENGLISH.search(text))


def facts_in(text: str) -> int:
    """How many of the four kinds of fact the text has."""
    return sum(bool(fact.search(text)) for fact in _FACTS)
