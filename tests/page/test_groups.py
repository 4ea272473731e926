"""A grouped stream in a real browser."""

import json
import re

from playwright.sync_api import expect

from tests.gateway.serving import blobs
from tests.page.alerting import ALERTING, send_alerting_stream
from tests.page.browsing import MARKUP, MODEL, ROWS, post, server
from tests.support import wait_until

AWKWARD = f"{MARKUP} a&b=c #1 + 50% é"


def of(shop, points, **more):
    return [{"x": x, "y": y, "shop": shop, **more} for x, y in points]


def choose(page, words):
    page.locator("#group").press("Enter")
    page.keyboard.type(words)
    page.keyboard.press("Enter")


def test_the_busiest_group_shows_first_and_another_can_be_chosen_named_shared_and_left(page, tmp_path):
    with server(tmp_path, **MODEL, group_by="shop") as api:
        page.goto(str(api.base_url))
        expect(page.get_by_role("heading", name="No groups yet")).to_be_visible()
        post(api, of("north", blobs()) + of(AWKWARD, blobs()[:300]))
        expect(page.locator(ROWS)).to_have_count(3)
        expect(page).to_have_url(f"{api.base_url}/?group=north")

        choose(page, "A&B")
        expect(page.locator("#group bdi")).to_have_text(AWKWARD)
        expect(page.locator(ROWS)).to_have_count(1)
        expect(page.locator("#feed li")).to_have_count(1)
        expect(page.locator("#vitals dd").first).to_have_text("300")
        expect(page.locator("#members time").first).to_be_visible()
        page.get_by_label("Name", exact=True).fill("Harbour")
        page.keyboard.press("Enter")
        expect(page.locator("#clusters")).to_contain_text("Harbour")
        page.set_viewport_size({"width": 360, "height": 700})
        page.locator("#group").click()
        expect(page.locator("#group-list [aria-current]")).to_have_text(f"{AWKWARD}300 points1 cluster")
        expect(page.locator("img[src=x]")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 360

        shared = page.url
        page.go_back()
        expect(page.locator(ROWS)).to_have_count(3)
        expect(page.locator("main")).not_to_contain_text("Harbour")
        page.goto(shared)
        expect(page.locator(ROWS)).to_have_text([re.compile("Harbour")])


def test_the_list_holds_a_few_of_many_groups_and_the_keyboard_reaches_the_rest(page, tmp_path):
    links = page.locator("#group-list a")
    with server(tmp_path, **MODEL, group_by="shop") as api:
        post(api, [row for shop in range(120) for row in of(shop, [(0, 0)] * (shop + 1))])
        page.goto(str(api.base_url))
        page.get_by_role("button", name="shop 119").click()
        expect(links).to_have_count(50)
        expect(page.locator("#group-note")).to_have_text("120 groups, busiest first")
        page.get_by_role("button", name="Show more").press("Enter")
        expect(links).to_have_count(100)
        expect(links.nth(49)).to_be_focused()

        page.get_by_label("Search the groups").fill("nothing")
        expect(page.locator("#group-note")).to_have_text("0 matches among 120 groups")
        page.get_by_label("Search the groups").fill("11")
        expect(links).to_have_count(11)
        second = links.nth(1).locator("bdi").inner_text()
        for key in ("ArrowDown", "ArrowDown", "Enter"):
            page.keyboard.press(key)
        expect(page).to_have_url(f"{api.base_url}/?group={second}")


def test_a_group_that_fades_away_leaves_nothing_behind_and_shows_when_it_is_back(page, tmp_path):
    with server(tmp_path, **MODEL | {"half_life": "1m"}, group_by="shop", time="t") as api:
        start = 1_700_000_000

        def is_dropped():
            nonlocal start
            start += 600
            api.post("/v1/points", json=of("south", blobs()[:300], t=start)).raise_for_status()
            return api.get("/v1/status?group=north").status_code == 404

        post(api, of("north", blobs(), t=start))
        page.goto(str(api.base_url))
        expect(page.locator(ROWS)).to_have_count(3)
        wait_until(is_dropped, interval=0.3)
        expect(page.get_by_role("heading", name="There is no group “north”")).to_be_visible()
        expect(page.get_by_role("link", name="Show the busiest group")).to_be_visible()
        expect(page.locator(f"{ROWS}, #feed li")).to_have_count(0)

        api.post("/v1/points", json=of("north", blobs()[:300], t=start)).raise_for_status()
        expect(page.locator(ROWS)).to_have_count(1)
        expect(page.locator("#no-group")).to_be_hidden()


def test_the_header_tells_of_points_that_wait_for_their_turn(page, tmp_path):
    """A real wait is too short to catch, so the server's own status is served again with one."""
    with server(tmp_path, **MODEL, group_by="shop") as api:
        post(api, of("north", blobs()))
        with api.stream("GET", "/v1/live?group=north") as live:
            status = json.loads(next(line for line in live.iter_lines() if line.startswith("data: "))[6:])
        assert status["points_waiting"] == 0
        body = f"event: status\ndata: {json.dumps(status | {'points_waiting': 1200})}\n\n"
        page.route("**/v1/live?*", lambda route: route.fulfill(body=body))
        page.goto(str(api.base_url))
        expect(page.locator("#waiting")).to_have_text("1,200 new points wait for this group's turn")
        page.unroute("**/v1/live?*")
        expect(page.locator("#waiting")).to_be_hidden()


def test_bursts_and_forecasts_are_the_chosen_groups(page, tmp_path):
    with server(tmp_path, **ALERTING, group_by="shop") as api:
        send_alerting_stream(api, "quake", "north")
        last = api.get("/v1/status").json()["as_of"]
        post(api, of("south", blobs()[:300], t=last, query="weather", order=1))
        page.goto(str(api.base_url))
        page.locator("#burst-list").get_by_role("button", name="quake").click()
        expect(page.locator("#counts .trace")).to_have_count(2)
        choose(page, "south")
        expect(page.locator("#no-bursts")).to_be_visible()
        expect(page.locator("#feed li")).to_have_text([re.compile("appeared")])


def test_a_search_finds_only_the_chosen_groups_documents(page, tmp_path):
    with server(tmp_path, text="text", group_by="shop") as api:
        texts = {"north": "the parcel came late", "south": "the parcel was broken"}
        post(api, [{"text": text, "shop": shop} for shop, text in texts.items()])
        for shop, text in texts.items():
            page.goto(f"{api.base_url}/?group={shop}")
            page.get_by_label("Search", exact=True).fill("parcel")
            page.keyboard.press("Enter")
            expect(page.locator("#hits li > bdi")).to_have_text([text])


def test_a_link_to_a_group_still_opens_a_stream_that_has_none(page, tmp_path):
    with server(tmp_path, **MODEL) as api:
        post(api, blobs())
        page.goto(f"{api.base_url}/?group=north")
        expect(page.locator(ROWS)).to_have_count(3)
        expect(page.locator("#group")).to_be_hidden()
        expect(page).to_have_url(f"{api.base_url}/")
