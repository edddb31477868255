"""Whether two names, on cards that share an address, are one person's. A couple can share a number and a surname."""

# Short forms that are not simply the start of the name.
_SHORT_FORMS = {
    "andrew": "andy drew",
    "anthony": "tony",
    "catherine": "cathy cat",
    "charles": "charlie chuck",
    "daniel": "danny",
    "david": "dave",
    "deborah": "debbie",
    "edward": "eddie ted",
    "elizabeth": "liz beth betty lizzie",
    "james": "jim jimmy",
    "jennifer": "jenny",
    "joseph": "joe joey",
    "katherine": "kate katie kathy",
    "margaret": "maggie peggy meg",
    "michael": "mike",
    "nicholas": "nick",
    "rebecca": "becky becca",
    "richard": "rick dick",
    "robert": "bob bobby robbie",
    "stephen": "steve",
    "steven": "steve",
    "susan": "sue",
    "thomas": "tom tommy",
    "william": "bill billy",
}
_MAKES_ANOTHER_NAME = ("a", "e", "o", "ia", "na", "ne", "la", "le", "ina", "ine", "ita", "ette", "etta", "ella", "elle")
"""Dan and Dana, or Paul and Pauline, are two people."""


def is_short_for(one: str, other: str) -> bool:
    """Whether one of two folded first names is short for the other."""
    short, full = sorted((one.rstrip("."), other.rstrip(".")), key=len)
    if short in _SHORT_FORMS.get(full, "").split():
        return True
    return len(short) >= 3 and full.startswith(short) and full[len(short) :] not in _MAKES_ANOTHER_NAME
