"""One message to several people, each in their own conversation."""

import msgspec
from msgspec import Struct, structs

from imessage_hub.core.errors import BadContent, DisallowedRecipient, HubError, InvalidDestination
from imessage_hub.core.grant import Grant
from imessage_hub.core.text import quoted
from imessage_hub.outbox.draft import Draft, spelling_of
from imessage_hub.outbox.plan import Plan, Planner

MAX_PEOPLE = 30


class ToEach(Struct, frozen=True):
    drafts: tuple[Draft, ...]

    @classmethod
    def of(cls, people: tuple[str, ...], message: Draft) -> "ToEach":
        if not 1 <= len(people) <= MAX_PEOPLE:
            raise InvalidDestination(f"to_each takes 1 to {MAX_PEOPLE} people.", "to_each")
        if message.reply_to is not None:
            raise BadContent("A reply belongs to one conversation, so it cannot go to_each.", "reply_to")
        return cls(tuple(structs.replace(message, to=person) for person in people))

    def fingerprint(self) -> bytes:
        return msgspec.msgpack.encode(["each", sorted(draft.fingerprint() for draft in self.drafts)])

    def names(self) -> list[str]:
        """What tells each person's request from the others' in a retry."""
        return [spelling_of(draft.to or "") for draft in self.drafts]

    def plans(self, planner: Planner, grant: Grant) -> list[Plan]:
        """If one cannot go, none does. Everyone who is not on the allowlist is named at once."""
        plans, refusals = list[Plan](), list[HubError]()
        for draft in self.drafts:
            try:
                plans.append(plan := planner.plan(grant, structs.replace(draft, due=plans[0].due) if plans else draft))
            except (DisallowedRecipient, InvalidDestination) as error:
                refusals.append(error)
                continue
            if plan.action != "send":
                raise InvalidDestination(f"{quoted(draft.to or '')} is a group, and to_each takes people.", "to_each")
        if refusals:
            raise type(refusals[0])(" ".join(dict.fromkeys(error.message for error in refusals)), "to_each")
        if len({planner.person_of(grant, plan) for plan in plans}) < len(plans):
            raise InvalidDestination("to_each names one person twice.", "to_each")
        return plans
