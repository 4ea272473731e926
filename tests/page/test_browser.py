import re
import time

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.gateway.serving import blobs
from tests.page.alerting import ALERTING, COUNTING, send_alerting_stream
from tests.page.browsing import MARKUP, MODEL, READ, ROWS, WRITE, post, server
from tests.support import free_port


def test_an_empty_page_says_what_to_do_then_shows_users_text_as_text(page, tmp_path):
    with server(tmp_path, **MODEL, id="order", keep="note") as api:
        page.goto(str(api.base_url))
        expect(page.locator("#example")).to_contain_text(f"curl {api.base_url}/v1/points")
        post(api, [{"x": x, "y": y, "order": MARKUP, "note": MARKUP} for x, y in blobs()])
        expect(page.locator(ROWS)).to_have_count(3)
        expect(page.locator("#empty")).to_be_hidden()
        expect(page.locator("#members li").first).to_contain_text(f"note: {MARKUP}")
        page.get_by_label("Name", exact=True).fill(MARKUP)
        page.get_by_role("button", name="Save").click()
        for part in ("#clusters tbody", "#detail-title", "#feed"):
            expect(page.locator(part)).to_contain_text(MARKUP)
        expect(page.locator("main img")).to_have_count(0)

        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.goto(f"{api.base_url}/docs")
        expect(page.locator("[data-path='/v1/live']")).to_be_visible()


@pytest.mark.parametrize("settings", [ALERTING, COUNTING], ids=["with clusters", "counts alone"])
def test_bursts_and_anomalies_show_with_their_keys_and_ids_as_text(page, tmp_path, settings):
    with server(tmp_path, **settings) as api:
        page.goto(str(api.base_url))
        expect(page.locator("#no-bursts")).to_be_visible()
        send_alerting_stream(api, MARKUP)
        page.locator("#burst-list").get_by_role("button", name=MARKUP).click()
        expect(page.locator("#counts-title")).to_have_text(MARKUP)
        expect(page.locator("#counts .trace")).to_have_count(2)
        expect(page.locator("#feed")).to_contain_text(f"Burst of {MARKUP}")
        if "fields" in settings:
            expect(page.locator("#feed")).to_contain_text(f"Anomaly {MARKUP}: y 90")
        else:
            expect(page.locator("#picture")).to_be_hidden()
        expect(page.locator("main img")).to_have_count(0)


def test_the_keyboard_chooses_a_cluster_and_goes_back_in_time(page, tmp_path):
    with server(tmp_path, **MODEL, time="t") as api:
        points, start = blobs(), time.time() - 7200
        post(api, [[*point, start] for point in points[:300]])
        post(api, [[*point, start + 3600] for point in points])
        page.goto(str(api.base_url))
        expect(page.locator(ROWS)).to_have_count(3)
        expect(page.locator("#slider")).to_be_enabled()
        page.locator("#now").focus()
        for key in ("Tab", "ArrowDown", "ArrowDown", "Enter"):
            page.keyboard.press(key)
        expect(page.locator("#detail-title")).to_have_text("Cluster 2")
        post(api, [[0, 0, start + 3601]] * 50)
        expect(page.locator(ROWS).first).to_contain_text("650")
        expect(page.get_by_role("button", name="Cluster 2")).to_be_focused()

        page.locator("#slider").press("Home")
        expect(page.locator(ROWS)).to_have_count(1)
        page.get_by_role("button", name="Back to live").press("Enter")
        expect(page.locator(ROWS)).to_have_count(3)


def test_the_page_asks_for_tokens_and_reconnects_to_another_model(page, tmp_path):
    def give(token, when):
        expect(page.get_by_role("dialog")).to_contain_text(when)
        page.get_by_label("Token", exact=True).fill(token)
        page.keyboard.press("Enter")

    access = {"port": free_port(), "api_token": WRITE, "read_token": READ}
    with server(tmp_path / "first", **MODEL, **access) as api:
        post(api, blobs())
        page.goto(str(api.base_url))
        give("wrong", "Enter this service's")
        give(READ, "was not accepted")
        expect(page.locator(ROWS)).to_have_count(3)
        page.get_by_label("Name", exact=True).fill("Harbour")
        page.keyboard.press("Enter")
        give(WRITE, "needs the API token")
        expect(page.locator("#clusters")).to_contain_text("Harbour")
    expect(page.locator("#state")).to_contain_text("Reconnecting")
    with server(tmp_path / "second", **MODEL, **access) as api:
        post(api, blobs()[:300])
        expect(page.locator("#state")).to_have_text("Live")
        expect(page.locator(ROWS)).to_have_count(1)
        expect(page.locator("#feed li")).to_have_text([re.compile("Cluster 0 appeared")])


def test_any_two_fields_can_be_plotted_and_zoomed_into(page, tmp_path):
    def width():
        return np.ptp(page.evaluate("document.querySelector('#scatter-axes').layout.xaxis.range"))

    with server(tmp_path, **MODEL | {"fields": "a,b,c"}) as api:
        post(api, [[x, y, 0] for x, y in blobs()])
        page.goto(str(api.base_url))
        expect(page.locator("#title-x")).to_have_text("component 1")
        page.locator("#axis-x").select_option(label="b")
        expect(page.locator("#title-x, #title-y")).to_have_text(["b", "a"])
        whole = width()
        page.mouse.move(200, 200)
        page.mouse.down()
        page.mouse.move(350, 350, steps=3)
        page.mouse.up()
        page.get_by_role("button", name="Cluster 1").click()  # drawing again must keep the zoom
        assert width() < whole / 2
        page.get_by_role("button", name="Fit").click()
        assert width() == pytest.approx(whole)
