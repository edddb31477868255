"""What statistics say. docs/statistics.md defines each figure."""

from msgspec import Struct


class Sides(Struct):
    me: int | None
    them: int | None


class Partner(Struct):
    """A person or a group."""

    chat_id: int
    name: str
    sent: int
    received: int
    last_day: str | None


class Streak(Struct):
    chat_id: int
    name: str
    days: int
    first_day: str
    last_day: str


class Favourites(Struct):
    sent: int
    received: int
    top_sent: dict[str, int]
    top_received: dict[str, int]


class Said(Struct):
    msg_id: int
    chat_id: int
    chat_name: str
    at: str | None
    from_me: bool
    sender: str
    text: str | None


class Statistics(Struct):
    sent: int
    received: int
    tapbacks: Favourites
    emoji: Favourites
    conversations: int = 0
    by_year: dict[str, int] = {}
    by_month: dict[str, int] = {}
    by_weekday: dict[str, int] = {}
    by_hour: list[int] = []
    top_people: list[Partner] = []
    top_groups: list[Partner] = []
    gone_quiet: list[Partner] = []
    started: Sides | None = None
    median_reply_seconds: Sides | None = None
    longest_streak: Streak | None = None
    current_streak: Streak | None = None
    first_message: Said | None = None
    last_message: Said | None = None
    read_as: str | None = None
    """What a partial or misspelt name, or a relation, was taken for."""
