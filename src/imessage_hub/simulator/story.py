"""The demo's archive: a few fictional people, with something to show for every feature."""

from datetime import date, timedelta
from pathlib import Path

from imessage_hub.core import clock
from imessage_hub.simulator import blobs, media
from imessage_hub.simulator.cast import ALEX, ALEX_EMAIL, DAD, JORDAN, MUM, PLUMBER, PRIYA, SAM
from imessage_hub.simulator.people import CallRecord, Card, add_calls, add_cards
from imessage_hub.simulator.store import APP_BALLOON, OWNER_ADDRESS, Store

_CARDS = [
    Card("Alex", "Rivera", ("(202) 555-0101", ALEX_EMAIL)),
    Card("Priya", "Nair", ("202-555-0102",), birthday=(date.today() + timedelta(9)).replace(year=1992)),
    Card("Maria", "Lopez", ("+1 202 555 0103",), nickname="Mum", home=("12 Example Lane", "Springfield")),
    Card("Daniel", "Lopez", ("2025550104",), nickname="Dad"),
    Card("Sam", "Lopez", (SAM,)),
    Card("Jordan", "Lee", ("(202) 555-0106",)),
    Card(None, None, ("(202) 555-0107",), organization="Brightwater Plumbing"),
    Card("Robin", "Lopez", (OWNER_ADDRESS,), is_me=True, relations=("Mother=Maria Lopez", "Brother=Sam Lopez")),
]
_QUOTE = ["Brightwater Plumbing - Quote 1042", "Replace kitchen mixer tap: $180", "Clear drain: $95", "Total: $275"]
_RECEIPT = ["Harbour Hardware", "Garden hose $24.00", "Secateurs $18.50", "Total $42.50"]
_CONTACT_CARD = (
    b"BEGIN:VCARD\r\nVERSION:3.0\r\nFN:Rosa Bright\r\nORG:Brightwater Plumbing\r\nTEL:+12025550107\r\nEND:VCARD\r\n"
)


def write_demo(home: Path) -> None:
    store = Store.create(home)
    story = _Story(store)
    with store.together():
        story.weeks_ago()
        story.this_week()
        story.today()
        story.before_the_club_moved()
        story.with_words_inside()
    store.close()
    add_cards(home, _CARDS)
    calls = [
        CallRecord(MUM, story.ago(days=6), 1265, kind=8),
        CallRecord(PLUMBER, story.ago(days=4, hours=2), 184, outgoing=True),
        CallRecord(ALEX, story.ago(days=2, hours=6), 412, outgoing=True, kind=16),
        CallRecord(MUM, story.ago(hours=2)),
    ]
    add_calls(home, calls)


class _Story:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.now = self.cursor = clock.now()
        self.alex = store.chat(ALEX)
        self.priya = store.chat(PRIYA)
        self.family = store.chat(MUM, DAD, SAM, name="Family")
        self.club = store.chat(ALEX, PRIYA, JORDAN, name="Book Club")
        self.jordan = store.chat(JORDAN, service="SMS")
        self.plumber = store.chat(PLUMBER)
        self.mum = store.chat(MUM)

    def ago(self, days: int = 0, hours: int = 0, minutes: int = 0) -> int:
        """That moment, from which `next` then counts on."""
        self.cursor = self.now - days * clock.DAY - hours * clock.HOUR - minutes * clock.MINUTE
        return self.cursor

    def next(self, seconds: int = 95) -> int:
        self.cursor += seconds * clock.SECOND
        return self.cursor

    def weeks_ago(self) -> None:
        store, add, later = self.store, self.store.add, self.next
        by_sms = store.chat(ALEX, service="SMS")
        add(by_sms, "No signal up here, so plain texts for now. Back on Sunday", ALEX, date=self.ago(days=41))
        add(by_sms, "Enjoy the mountains!", date=later())
        by_email = store.chat(ALEX_EMAIL)
        add(by_email, "Writing from the laptop: the cabin's door code is 4417", ALEX_EMAIL, date=self.ago(days=38))
        add(self.alex, "Old trailhead photo", ALEX, files={"IMG_1893.HEIC": None}, date=self.ago(days=35))

        add(self.priya, "Do you know a good plumber? The kitchen tap won't stop dripping", date=self.ago(days=27))
        tip = add(self.priya, "Try Rosa at Brightwater, best plumber we ever had", PRIYA, date=later())
        add(self.priya, None, PRIYA, files={"Rosa Bright.vcf": _CONTACT_CARD}, date=later(20))
        store.tapback(tip, 2000, date=later())

        add(self.club, None, PRIYA, item_type=2, group_title="Book Club", date=self.ago(days=20))
        add(self.club, None, PRIYA, item_type=1, other_handle=store.handle(JORDAN), date=later())
        add(self.club, "Welcome Jordan! We meet at Café Zürich on first Thursdays", ALEX, date=later())
        url = "https://books.example.com/the-salt-road"
        add(self.club, f"Next up: {url}", PRIYA, date=later())
        store.preview(self.club, url, "The Salt Road: a novel", PRIYA, date=later(1))
        confetti = "com.apple.messages.effect.CKConfettiEffect"
        add(self.mum, "Happy birthday, Mum! 🎂", date=self.ago(days=12), expressive_send_style_id=confetti)
        add(self.mum, "Thank you, love. The flowers are beautiful", MUM, date=later(900))
        add(self.mum, "So glad they arrived", date=later())

    def this_week(self) -> None:
        store, add, later = self.store, self.store.add, self.next
        add(self.plumber, "Hi Rosa, could you quote for a new kitchen tap?", date=self.ago(days=4, hours=1))
        quote = {"Quote-1042.pdf": media.pdf(_QUOTE)}
        add(self.plumber, "Quote attached. I can come on Tuesday at 9", PLUMBER, files=quote, date=later(2400))
        thanks = add(self.plumber, "Tuesday works, thank you", date=later())
        store.update(thanks, is_read=1, date_read=later(), date_delivered=self.cursor - clock.MINUTE)

        photo = {"IMG_2041.HEIC": media.heic_photo()}
        lake = add(self.family, "The lake this morning", DAD, files=photo, date=self.ago(days=3, hours=4))
        store.tapback(lake, 2000, MUM, date=later())
        store.tapback(lake, 2006, SAM, associated_message_emoji="🎣", date=later())
        lunch = add(self.family, "Who's bringing what to Sunday lunch?", MUM, date=self.ago(days=2, hours=8))
        add(self.family, "I'll bring the apple pie", reply_to=lunch, date=later())
        store.unsend(add(self.family, "wrong chat, sorry", SAM, date=later()), later(20))

        evenings = ["Tuesday", "Thursday"]
        poll = store.poll(self.club, "Which evening this month?", evenings, PRIYA, date=self.ago(days=2, hours=3))
        store.vote(poll, ["Thursday"], ALEX, date=later())
        store.vote(poll, evenings, JORDAN, date=later())
        store.vote(poll, ["Thursday"], date=later())

        dinner = add(self.alex, "Dinner on Friday at 7?", date=self.ago(days=1, hours=5))
        store.update(dinner, date_delivered=later(2), is_read=1, date_read=later(30))
        store.edit(dinner, "Dinner on Friday at 7:30?", later(40))
        store.tapback(dinner, 2001, ALEX, date=later())
        song = "https://open.spotify.example.com/track/harbour-lights"
        payload = blobs.link_payload(song, "Harbour Lights", summary="The Tidelines · Song · 2024", siteName="Spotify")
        link = store.preview(self.alex, song, "", ALEX, payload_data=payload, date=later())
        store.attach(link, "artwork.pluginPayloadAttachment", media.photo("PNG", (60, 40)), hide_attachment=1)
        cash = APP_BALLOON + "com.apple.PassbookUIService.PeerPaymentMessagesExtension"
        payment = blobs.app_payload("Apple Cash", "Sent $18 with Apple Cash.")
        add(self.alex, None, ALEX, balloon_bundle_id=cash, payload_data=payment, date=later())
        sticker, picture = add(self.alex, None, date=later()), media.photo("PNG", (96, 64))
        store.attach(sticker, "sticker.png", picture, is_sticker=1, emoji_image_short_description="a calm lake")
        add(self.jordan, "Can you lend me the book when you're done?", JORDAN, date=self.ago(days=1))
        add(self.jordan, "Sure, I'll drop it off tomorrow", date=later(), is_sent=0, error=4)

    def today(self) -> None:
        store, add, later = self.store, self.store.add, self.next
        code: list[blobs.Run] = [
            ("482913", {blobs.PART: 0, blobs.CODE: {"code": "482913"}}),
            (" is your Example Bank code", {blobs.PART: 0}),
        ]
        add(store.chat("55501", service="SMS"), code, "55501", date=self.ago(hours=5), is_read=0)
        junk = store.chat("+12025550199", service="SMS", is_filtered=2)
        add(junk, "You have won a cruise! Reply YES", "+12025550199", date=later(), is_read=0)
        add(self.priya, "Found our table", PRIYA, files={"IMG_0412.jpeg": media.photo()}, date=self.ago(hours=3))
        voice = {"Audio Message.caf": media.voice_note(4)}
        said = "My train gets in at ten past six, can you pick me up?"
        add(self.priya, None, PRIYA, files=voice, transcript=said, date=self.ago(minutes=70), is_read=0)
        mention: list[blobs.Run] = [
            ("Robin", {blobs.PART: 0, blobs.MENTION: OWNER_ADDRESS}),
            (" can you bring the folding chairs too?", {blobs.PART: 0}),
        ]
        add(self.family, mention, DAD, date=self.ago(minutes=40), is_read=0)
        add(self.alex, "Booked Osteria Verde for Friday 🍝", ALEX, date=self.ago(minutes=12), is_read=0)
        add(self.alex, "Should I invite Priya as well?", ALEX, date=later(40), is_read=0)
        send_later = add(store.chat(SAM), "Good luck in the exam today!", date=self.ago(days=-2))
        store.update(send_later, is_sent=0, is_delivered=0, schedule_type=2, schedule_state=1)

    def before_the_club_moved(self) -> None:
        """A group that changed service has a second row, and an iCloud sync brings its messages last."""
        by_sms = self.store.chat(ALEX, PRIYA, JORDAN, name="Book Club", service="SMS")
        self.store.add(by_sms, "Shall we start a book club?", PRIYA, date=self.ago(days=60))
        self.store.add(by_sms, "Count me in", date=self.next())

    def with_words_inside(self) -> None:
        """Neither message says what its file does, and Messages has not transcribed the voice note."""
        self.store.add(self.family, None, DAD, files={"IMG_1977.jpeg": media.receipt(_RECEIPT)}, date=self.ago(days=30))
        self.store.add(self.mum, None, MUM, files={"Audio Message.caf": media.spoken_note()}, date=self.ago(days=29))
