"""A text stream in `d3cas up`, through HTTP, the client and the page."""

import json

import pandas as pd
import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from d3cas_services.cli.main import app
from d3cas_services.client import Client
from tests.page.browsing import chromium, post, server
from tests.support import wait_until
from tests.text.test_pipeline import NESTED, stories

MARKUP = "<img src=x onerror=alert(1)>"
OFFER = f"{MARKUP} claim the prize that waits in your name before the offer ends tonight at our desk"
TEXTS, TRUTH = stories(300)
MODEL = {"text": "title", "id": "n", "half_life": "never"}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with server(tmp_path_factory.mktemp("state"), **MODEL) as api:
        post(api, [{"title": text, "n": n} for n, text in enumerate(TEXTS + [OFFER] * 20)])
        yield api


def test_topics_have_terms_examples_members_events_and_names(api):
    topics = api.get("/v1/clusters").json()["clusters"]
    labels = api.post("/v1/predict", json=TEXTS).json()["labels"]
    assert len(set(zip(labels, TRUTH, strict=True))) == len(set(labels)) == 3
    topic = next(one for one in topics if one["id"] == labels[0])
    assert topic["terms"][0].startswith(f"{'abc'[TRUTH[0]]}word")
    members = api.get(f"/v1/clusters/{topic['id']}/members").json()
    for one in topic["examples"] + members["recent"] + members["typical"][:1]:
        assert (one["text"], labels[one["id"]]) == (TEXTS[one["id"]], topic["id"])
    assert topic["examples"] and members["recent"]
    assert [topic["id"]] in [event["ids"] for event in api.get("/v1/events").json()["events"]]
    assert api.put(f"/v1/clusters/{topic['id']}/name", json={"name": "Toner"}).json()["served"]
    assert api.get(f"/v1/clusters/{topic['id']}").json()["name"] == "Toner"
    assert api.get(f"/v1/clusters/{topic['id']}/history").json()["points"]


@pytest.mark.parametrize("query", ["window=1h", "from=0", "eps=0.5", "min_weight=3", "k=2", "format=geojson"])
def test_a_query_that_is_for_points_is_refused(api, query):
    answer = api.get(f"/v1/clusters?{query}")
    assert (answer.status_code, query.partition("=")[0] in answer.json()["detail"]) == (422, True)


def test_a_stream_of_points_has_no_duplicates(tmp_path):
    with server(tmp_path, fields="x,y") as points:
        answer = points.get("/v1/duplicates")
    assert (answer.status_code, "--text" in answer.json()["detail"]) == (404, True)


@pytest.mark.parametrize(
    ("body", "reasons"),
    [
        (json.dumps([TEXTS[0], 7]), "got `int`"),
        (json.dumps([{"title": TEXTS[0]}, {"Title": "a"}]), "letter case matters"),
        (json.dumps({"title": TEXTS[0]}) + '\n{"title": null}', "needs a text, got `null`"),
        (f'n;Title\n1;"{TEXTS[0]};\nand more"\n2;one;too many\n', "more cells than the header"),
        (f"title,n\n{TEXTS[0]},1\nprose, with, commas\n", "in quotes"),
    ],
)
def test_each_kind_of_body_is_read_and_a_bad_record_is_rejected_alone(api, body, reasons):
    answer = api.post("/v1/predict", content=body).json()
    assert answer["labels"] == [api.post("/v1/predict", json=TEXTS[:1]).json()["labels"][0], None]
    assert reasons in answer["reasons"][0]["reason"]


def test_the_client_sends_searches_and_lists_campaigns(api):
    with Client(str(api.base_url)) as client:
        receipt = client.send(["a zeppelin has landed", None])
        assert (receipt.accepted, [one.index for one in receipt.reasons]) == (1, [1])
        labels = client.predict(pd.Series(TEXTS)).labels
        assert (labels == client.predict(pd.DataFrame({"title": TEXTS})).labels).all() and labels.min() >= 0
        assert wait_until(lambda: client.search("zeppelin"))[0].text == "a zeppelin has landed"
        largest = client.duplicates()[0]
        assert (largest.size, largest.examples[0].text) == (20, OFFER)


def test_the_page_shows_topics_hits_and_campaigns_as_text(api):
    faults = []
    with chromium() as browser, browser.new_page() as page:
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(str(api.base_url))
        expect(page.locator("#campaigns li").first).to_contain_text(f"{OFFER}20 copies", timeout=30_000)
        expect(page.locator("#clusters tbody")).to_contain_text("word")
        page.get_by_label("Which members").select_option("examples")
        expect(page.locator("#members li").first).to_contain_text("word", timeout=30_000)
        page.get_by_role("searchbox").fill("prize")
        page.keyboard.press("Enter")
        expect(page.locator("#hits li").first).to_contain_text(MARKUP, timeout=30_000)
        assert (page.locator("main img").count(), faults) == (0, [])


def test_the_past_and_the_topics_outlive_a_restart_an_export_and_a_reset(tmp_path):
    def run(*words):
        result = CliRunner().invoke(app, [*map(str, words), "--state-dir", str(folder)])
        assert result.exit_code == 0, result.output
        return result.output

    def records(texts, time):
        return [{"post": {"body": text}, "t": time, "kind": "news"} for text in texts]

    folder, start = tmp_path / "state", 1_700_000_000
    first = [text for text, story in zip(TEXTS, TRUTH, strict=True) if story == 0]
    with server(folder, **NESTED) as api:
        post(api, records(first, start))
        post(api, records(TEXTS, start + 100))
        skipped = api.post("/v1/points", content=f"post.body,t,kind\nsome words,{start},advert\n").json()
        assert (skipped["accepted"], skipped["rejected"]) == (0, 0)
        (then,) = api.get("/v1/clusters", params={"at": start + 1}).json()["clusters"]
        labels = api.post("/v1/predict", json=TEXTS).json()["labels"]
        assert then["terms"] and then["id"] == labels[TRUTH.index(0)]
        assert str(len(first) + 300) in run("status")
    run("export", tmp_path / "model")
    run("reset", "--yes")
    with server(folder, **NESTED) as api:
        assert api.post("/v1/predict", json=TEXTS[:1]).json()["labels"] == [-1]
    run("import", tmp_path / "model", "--yes")
    with server(folder, **NESTED) as api:
        assert api.post("/v1/predict", json=TEXTS).json()["labels"] == labels
    with server(folder := tmp_path / "other", **NESTED) as api:
        post(api, records(first, start))
    run("import", tmp_path / "model", "--yes")
    with server(folder, **NESTED) as api:  # where id 0 has named another topic
        for more in ([], first[:5]):
            post(api, records(more, start + 200))
            assert api.post("/v1/predict", json=TEXTS).json()["labels"] == [label + 1 for label in labels]
