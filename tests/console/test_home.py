"""The console's frame and home page, in a real browser."""

from urllib.parse import urlencode

from playwright.sync_api import expect

from imessage_hub.core.grant import Grant
from tests.console.conftest import log_in
from tests.world import ANN, BOB, TOKEN, Api

MARKUP = "<img src=x onerror=alert(1)>"


def test_it_updates_by_itself_with_names_and_leaves_the_owner_alone(world, page):
    group = world.store.chat(ANN, BOB, name=MARKUP)
    api = world.serve(ENABLE_AUDIT_LOG="true")
    log_in(page, api.url).fill("[name=add]", "half typed")
    client = Api(api.url, world.hub.clients.create_token(Grant("helper", (world.guid(group),), "ask")))
    asked = client.send_text(conversation_id=world.guid(group), text=MARKUP).json()
    expect(page.locator("#waiting")).to_contain_text(MARKUP)
    world.hub.outbox.approvals.refuse(asked["request_id"])
    lines = world.hub.audit.path.read_text().count("token_list")
    expect(page.locator("#sends .tag")).to_have_text("refused")
    assert world.hub.audit.path.read_text().count("token_list") == lines
    for card in ("#sends", "#clients"):
        expect(page.locator(card)).to_contain_text(MARKUP)
    expect(page.locator("#health")).to_contain_text("Search inside attachments")
    expect(page.locator("[name=add]")).to_be_focused()
    assert (page.input_value("[name=add]"), page.locator("main img").count()) == ("half typed", 0)
    assert ";+;" not in page.inner_text("main")
    page.set_viewport_size({"width": 320, "height": 600})
    assert page.evaluate("document.documentElement.scrollWidth") == 320

    page.click("button:text('Revoke')")
    expect(page.locator("h1")).to_have_text("Revoke helper?")
    assert client.get("/v1/status").status_code == 200
    page.click("button:text('Revoke access')")
    expect(page.locator("#clients")).to_contain_text("None yet")


def test_an_update_keeps_open_details_focus_and_the_end_of_a_scroller(console):
    def rows(count):
        return "".join(f"<details><summary>{row}</summary>x</details>\n" for row in range(count))

    console.route("**/?key=*", lambda route: route.fulfill(body=f'<div id="sends" data-live>{rows(30)}</div>'))
    expect(console.locator("details")).to_have_count(30)
    console.click("summary:text-is('29')")
    console.locator("#sends").evaluate("box => { box.style = 'height: 99px; overflow: auto'; box.scrollTop = 1e6 }")
    console.route(
        "**/?key=*", lambda route: route.fulfill(body=f'<div id="sends" data-live><p>new</p>{rows(40)}</div>')
    )
    expect(console.locator("details")).to_have_count(40)
    expect(console.locator("details[open] summary")).to_be_focused()
    assert console.locator("#sends").evaluate("box => box.scrollHeight - box.scrollTop - box.clientHeight") < 2


def test_password_allowlist_and_updates_through_an_https_proxy(world, page, proxy):
    proxy.upstream = world.serve(PUBLIC_DOMAIN=proxy.url, AUTH_PASSWORD="open sesame").url
    log_in(page, f"{proxy.url}/console/home?a=b+c%26d", "open sesame")
    expect(page).to_have_url(f"{proxy.url}/console/home?a=b+c%26d")
    expect(page.locator("nav [aria-current]")).to_have_text("Console")
    wrong = f'dan@example.com, ">{MARKUP}'
    page.fill("[name=add]", wrong)
    page.keyboard.press("Enter")
    expect(page.locator("#allowlist .problem")).to_be_visible()
    assert (page.input_value("[name=add]"), world.hub.allowlist.stored()) == (wrong, [])
    page.fill("[name=add]", '<c@example.com>, "Dee, D" <d@example.com>,mailto:e@example.com?subject=x, Ann Archer,')
    page.keyboard.press("Enter")
    expect(page.locator("#allowed")).to_contain_text("d@example.com")
    assert world.hub.allowlist.stored() == [ANN, "c@example.com", "d@example.com", "e@example.com"]
    world.hub.allowlist.add("late@example.com")
    expect(page.locator("#allowed")).to_contain_text("late@example.com")


def test_a_login_leads_nowhere_else(api, page):
    page.goto(api.url)
    csrf = page.input_value("[name=csrf]")
    for then in ("//example.com", "/console/../health", "/console/%2e%2E/health", "/console/\\x", "/oauth/logout"):
        form = {"csrf": csrf, "password": TOKEN, "then": then}
        assert page.request.post(f"{api.url}/login", form=form, max_redirects=0).headers["location"][:6] == "/?key="


def test_the_oauth_page_shows_matches_only_to_the_owner(world, page):
    api = world.serve(AUTH_PASSWORD="open sesame")
    made = api.post("/oauth/register", json={"client_name": MARKUP, "redirect_uris": [f"{api.url}/health"]}).json()
    asked = {"response_type": "code", "client_id": made["client_id"], "redirect_uri": f"{api.url}/health"}
    asked |= {"code_challenge": "a" * 43, "code_challenge_method": "S256"}
    page.goto(f"{api.url}/oauth/authorize?{urlencode(asked)}")
    page.fill("[name=chats]", "Bobby\nBook Club")
    for password, matches in (("wrong", 0), ("open sesame", 2)):
        page.fill("[name=password]", password)
        with page.expect_navigation():
            page.click("button:text('Approve')")
        expect(page.locator("#matched li")).to_have_count(matches)
    expect(page.locator("#matched")).to_contain_text("Bob Baker")
    assert (world.hub.clients.all(), page.locator("main img").count()) == ([], 0)
    page.click("button:text('Approve')")
    page.wait_for_url("**/health?code=*")


def test_an_archive_opens_on_its_conversations_and_shows_no_sending(copied, page):
    api = copied.start("--archive", copied.database)
    log_in(page, f"{api.url}/console/home")
    expect(page.locator("#clients")).to_be_visible()
    expect(page.locator("#allowlist, #sends, nav :text('Scheduled')")).to_have_count(0)
    front = page.request.get(api.url + page.get_attribute(".brand", "href"), max_redirects=0)
    assert front.headers["location"].startswith("/console/chats?key=")
