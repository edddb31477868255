"""One-time codes are hidden wherever they could show, and other numbers are left alone."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from imessage_hub.history.codes import PLACEHOLDER
from imessage_hub.history.codes.finding import secrets_in
from imessage_hub.simulator import blobs
from tests.world import ANN

SHORT, TOLL_FREE, BUSINESS = "55501", "+18005550142", "acme_x1_agent@rbm.goog"

# Braces mark what must be hidden.
CODES = """
验证码是{482913},5分钟内有效
OTP for Rs.2500.00:{482913}
Seu código é {482.913}
Acme: {482913}. Don't share this with anyone
Your Acme code is {gk4fmzqp}
Your Acme code: {QRT-XKP}
{KQXZPT} is your Acme login code
Acme code {4829}. Questions? Call 202-555-0143
Use {48291} to sign in to Acme
G-{482913} is your Acme verification code
Acme OTP{482913}
Your DoorAcme code is {4829}
OTP for your transaction: {4829}
Verify your account with {482913}
The code for paying 1250 EUR with card ending 7788 is {4829}
Tap to sign in: https://example.com/{l/Zk3v9QpT}
https://example.com/{login?t=Zk3v9QpT}
Reset your Acme password at example.com/{r/Zk3v9QpT}.
Your temporary password is {Tr!ck-9z#Lm}
Your temporary password: {plumwagon}
Tu clave de Acme es {4829}
Votre code Acme : {48 29 13}
Dein Bestätigungscode für Acme lautet {4829}
Il codice Acme è {4829}
Kod do Acme: {4829}
Acme şifreniz: {4829}
Kode Acme Anda {4829}
Mã xác minh Acme của bạn là {4829}
Код для Acme: {4829}
رمز Acme هو {٤٨٢٩١٣}
کد ورود شما: {۴۸۲۹۱}
הקוד שלך: {4829}
आपका Acme कोड {४८२९} है
আপনার Acme কোড {৪৮২৯}
รหัส Acme คือ {๔๘๒๙}
Acmeの認証コードは{４８２９}です
Acme 인증번호 [{4829}]
{482913}
""".strip().splitlines()
FROM_MACHINES = ["Acme: {482913}", "Eich rhif Acme yw {482913}", "Enter {4829} in the app", "{X7K2PQ}"]
NOTICES = """
Your flight UA1234 departs 3 Jan 2027
Paid 1250 EUR
Your order 48291377 has shipped
Order 482913 is ready
Delivering to 1200 Example Road, Springfield, IL 62704
Delivering to postcode SW1A 1AA
FLIGHTS CANCELLED
Acme Bank took 12 EUR from 550142**778 on 03-01-27
Use code SAVE20 for free delivery
Never share your PIN. Your balance is 4500
Your order number is 482913
Your booking code is QX7K2P
Take 20% off with code SPRING2027
Rs.2500 debited from a/c XX7788 on 03-01-2027. Never share your OTP. Call 202-555-0143
Your password was changed on 3 Jan 2027
Track it at https://example.com/t/Zk3v9QpT
Log in at https://example.com/billing to see your bill
您尾号7788的卡消费1250元
Заказ 482913 доставлен
""".strip().splitlines()
FROM_FRIENDS = """
the door code is 482913
Wi-Fi password: plum4wagon9
el código de la puerta es 4829
my zip code is 62704
I wrote 1500 lines of code today
the code is broken
we sold 482913 of them
""".strip().splitlines()


def plain(marked):
    return marked.replace("{", "").replace("}", "")


def hidden(marked):
    return marked.partition("{")[0] + PLACEHOLDER + marked.partition("}")[2]


def secret(marked):
    return marked.partition("{")[2].partition("}")[0]


def read(client):
    return sorted(client.texts("search_messages", limit=100, **{"from": "1d"}))


def receive(world, sender, texts):
    chat = world.store.chat(sender, service="SMS")
    return [world.store.add(chat, text, sender) for text in texts]


@pytest.mark.parametrize("sender", [SHORT, TOLL_FREE, BUSINESS])
def test_a_code_is_hidden_from_any_sender_and_cannot_be_found(world, api, sender):
    cases = CODES if sender == TOLL_FREE else CODES + FROM_MACHINES
    receive(world, sender, map(plain, cases))
    client = world.client(api)
    assert read(client) == sorted(map(hidden, cases))
    for query in set(map(secret, cases)):
        assert client.tool("search_messages", query=query) == []
    assert read(api) == sorted(map(plain, cases))


@pytest.mark.parametrize(("sender", "texts"), [(SHORT, NOTICES), (TOLL_FREE, NOTICES + FROM_FRIENDS)])
def test_other_messages_stay_whole_and_are_found(world, api, sender, texts):
    receive(world, sender, texts)
    client = world.client(api)
    assert read(client) == sorted(texts)
    for text in texts:
        assert text in client.texts("search_messages", query=text)


def test_no_field_shows_a_code(world, api):
    store, said = world.store, "Your login code is 482913"
    store.add(world.ann, "see the subject", ANN, subject=said)
    store.add(world.ann, "4829 13", ANN, subject="Your login code")
    store.edit(store.add(world.ann, said, ANN), "never mind")
    store.edit(store.add(world.ann, "482913", ANN), "never mind")
    store.add(world.ann, None, ANN, files={"Audio Message.caf": b"caff"}, transcript=said)
    store.add(world.ann, [("Your login code", {blobs.PART: 0}), (" 482913", {blobs.PART: 1})], ANN)
    bold = {blobs.PART: 0, "__kIMTextBoldAttributeName": 1}
    store.add(world.ann, [("Your login code is ", {blobs.PART: 0}), ("48291", bold), ("3", {blobs.PART: 0})], ANN)
    store.preview(world.ann, "https://example.com/a", said, ANN)
    store.preview(world.ann, "https://example.com/login/x482913", "Acme", ANN)
    store.poll(world.ann, said, ["yes", "no"], ANN)
    store.add(world.ann, said)
    last = store.add(world.ann, said, ANN)
    store.add(world.ann, f"Liked “{said}”", ANN, reply_to=last)
    store.tapback(last, 2001, ANN, text=f"Liked “{said}”")
    client = world.client(api)
    for caller, shows in ((client, False), (api, True)):
        pages = [caller.text("search_messages", **{"from": "1d"}, format=shape) for shape in ("json", "compact")]
        pages += [json.dumps(caller.ok("/v1/messages", **{"from": "1d"}))]
        pages = [re.sub(r"[0-9A-F-]{36}", "", page) for page in pages]  # a random GUID may hold those digits
        assert [("482913" in page, "48291" in page, "4829 13" in page) for page in pages] == [(shows,) * 3] * 3
    assert "482913" not in client.text("list_chats") + client.text("catch_up")


def test_a_message_with_very_many_codes_is_hidden_whole(world, api):
    receive(world, SHORT, [" ".join(f"code {482000 + number}" for number in range(100))])
    assert read(world.client(api)) == [PLACEHOLDER]


def test_a_code_is_not_cut_out_of_a_longer_number(world, api):
    receive(world, SHORT, ["Your code is 4829 for order 48291377"])
    assert read(world.client(api)) == [f"Your code is {PLACEHOLDER} for order 48291377"]


@given(
    st.sampled_from(["Your code is {}.", "{} is your Acme code", "验证码{}，5分钟内有效", "Код: {}", "رمز التحقق {}"]),
    st.text("0123456789", min_size=4, max_size=8),
    st.sampled_from("0٠۰०০๐０"),
    st.sampled_from(["", *NOTICES[:4]]),
    st.booleans(),
)
def test_any_number_named_as_a_code_is_found_in_any_digits(wording, number, zero, notice, machine):
    code = "".join(chr(ord(zero) + int(digit)) for digit in number)
    assert code in secrets_in(f"{notice}\n{wording.format(code)}", machine=machine)


@given(st.lists(st.sampled_from([*" \n:/.-İß…", "code", "password", "is", "4829", "a.co/"]) | st.text()), st.booleans())
def test_a_secret_is_always_a_stretch_of_the_text(pieces, machine):
    text = "".join(pieces)
    assert all(found and found in text for found in secrets_in(text, machine=machine))


def test_a_preview_that_was_split_from_its_text_hides_the_link(world, api):
    url = "https://example.com/l/Zk3v9QpT"
    world.store.add(world.ann, f"Tap to sign in: {url}", ANN)
    world.store.preview(world.ann, url, "Acme", ANN)
    found = world.client(api).text("search_messages", **{"from": "1d"})
    assert ("Tap to sign in" in found, "Zk3v9QpT" in found) == (True, False)


def test_the_placeholder_confirms_no_letter_of_the_code(world, api):
    world.store.add(world.ann, "Your code is gk4fmzhp", ANN)
    assert world.client(api).tool("search_messages", query="h") == []


def test_a_code_does_not_change_a_ranking(world, api):
    rows = [world.store.add(world.ann, f"Your code is {code} for order 48291377", ANN) for code in (4829, 5555)]
    found = world.client(api).tool("search_messages", query="4829", order="relevance")
    assert [one["msg_id"] for one in found] == [rows[1].id, rows[0].id]
