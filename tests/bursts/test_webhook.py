"""The webhook, against a receiver on loopback."""

import json
import logging
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from d3cas.errors import InputError
from d3cas.results import Event
from d3cas_services.client import Client
from d3cas_services.common.settings.webhook import WebhookSettings
from d3cas_services.offline_master import backlog
from d3cas_services.offline_master.webhook import MOST_WAITING, Webhook
from tests.page.alerting import COUNTING, events_of, send_alerting_stream
from tests.page.browsing import server
from tests.pipeline.harness import CENTRES, Pipeline, blobs, records
from tests.support import free_port, wait_until

SECRET = "s3cret"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver = self.server
        receiver.bodies.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        receiver.answering.wait(30)
        self.send_response(receiver.statuses.pop(0) if receiver.statuses else 204)
        self.send_header("location", f"{receiver.url}/moved")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as one:
        one.url, one.bodies, one.statuses = f"http://127.0.0.1:{one.server_port}/{SECRET}", [], []
        one.answering = threading.Event()
        one.answering.set()
        threading.Thread(target=one.serve_forever, args=[0.01]).start()
        yield one
        one.shutdown()


def hook(url):
    return closing(Webhook(WebhookSettings(webhook=url, webhook_events="birth,death"), pauses=(0, 0)))


def event(sequence, kind="birth", when=0.0):
    return Event(sequence, 1, kind, [0], when, 1.0)


def sequences(receiver, last):
    wait_until(lambda: receiver.bodies and receiver.bodies[-1]["sequence"] == last)
    return [body["sequence"] for body in receiver.bodies]


def test_only_the_chosen_kinds_are_posted_and_in_order(receiver):
    with hook(receiver.url) as webhook:
        webhook.tell([event(0, "death"), event(1, "merge"), event(2), event(3, "death")])
        assert sequences(receiver, 3) == [0, 2, 3]


@pytest.mark.parametrize(
    ("statuses", "tries"), [([503], 2), ([429, 500, 500], 3), ([404], 1), ([307], 1)], ids=str
)
def test_retries_are_bounded_and_made_only_where_they_can_help(receiver, caplog, statuses, tries):
    caplog.set_level(logging.DEBUG)
    receiver.statuses += statuses
    with hook(receiver.url) as webhook:
        webhook.tell([event(0), event(1)])
        assert sequences(receiver, 1) == [0] * tries + [1]
    assert f"answered {statuses[0]}" in caplog.text and SECRET not in caplog.text


def test_a_receiver_that_hangs_holds_nothing_up_and_the_oldest_of_a_flood_are_dropped(receiver, monkeypatch):
    monkeypatch.setattr(f"{Webhook.__module__}.MOST_WAITING", 3)
    receiver.answering.clear()
    with hook(receiver.url) as webhook:
        webhook.tell([event(0)])
        sequences(receiver, 0)
        webhook.tell([event(1, "death"), *map(event, range(2, MOST_WAITING))])
        receiver.answering.set()
        assert sequences(receiver, 999) == [0, 1, 997, 998, 999]


def test_no_error_holds_the_url(caplog):
    caplog.set_level(logging.DEBUG)
    with hook(f"http://me:{SECRET}@127.0.0.1:{free_port()}/{SECRET}") as webhook:
        webhook.tell([event(0)])
        wait_until(lambda: "gave up on event 0: no answer" in caplog.text)
    with pytest.raises(InputError, match="--webhook") as refusal:
        WebhookSettings.load(webhook=f"ftp://127.0.0.1/{SECRET}")
    assert SECRET not in caplog.text + str(refusal.value)


def test_while_catching_up_only_what_has_just_happened_is_posted(receiver):
    with hook(receiver.url) as webhook:
        webhook.tell([event(0, when=time.time() - 600), event(1, when=time.time())], catching_up=True)
        assert sequences(receiver, 1) == [1]


def test_a_backlog_is_what_was_there_at_the_start_or_has_waited_long_and_not_any_lag(monkeypatch):
    one = backlog.Backlog()

    def is_behind(now, end, lag):
        monkeypatch.setattr(backlog, "monotonic", lambda: now)
        one.note(end, lag)
        return one.end_round()

    starting = [(0, 1000, 900), (1, 1010, 400), (2, 1020, 10)]
    busy = [(3, 1030, 10), (4, 1040, 10), (20, 1200, 170)]
    stuck = [(40, 1400, 370), (41, 1410, 0)]
    found = [is_behind(*one) for one in (*starting, *busy, *stuck, (42, 1420, 5))]
    assert found == [True] * 3 + [False] * 3 + [True] * 2 + [False]


def test_up_posts_a_burst_once_even_across_a_restart_and_the_client_lists_it(receiver, tmp_path):
    with server(tmp_path, **COUNTING, webhook=receiver.url) as api, Client(str(api.base_url)) as client:
        send_alerting_stream(api, "quake")
        [told] = events_of(api, "burst")
        [burst] = client.bursts()
        assert (burst.key, burst.cluster, burst.peak_count) == ("quake", None, 200)
        forecast = client.forecast("weather", steps=3)
        assert [one.count for one in forecast.forecast] == pytest.approx([20] * 3, rel=0.3)
    with server(tmp_path, **COUNTING, webhook=receiver.url) as api:
        assert events_of(api, "burst") == [told]
    assert receiver.bodies == [told]
    assert not any(SECRET.encode() in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


def test_masters_are_silent_on_a_backlog_and_post_later_events_once_across_a_takeover(
    receiver, stack, deployment
):
    settings = {
        "fields": "x,y",
        "time": "t",
        "half_life": "never",
        "eps": 1,
        "min_weight": 10,
        "partitions": 1,
    }
    with closing(
        Pipeline(stack, deployment.name, **settings, webhook=receiver.url, webhook_events="birth")
    ) as pipeline:

        def send_cluster(number, when):
            pipeline.send(records(blobs(100, centres=CENTRES[[number]])[0], [when] * 100))

        pipeline.create_topics()
        send_cluster(0, time.time() - 3600)
        first, _ = pipeline.master(), pipeline.worker()
        pipeline.settled(100)
        pipeline.master()
        pipeline.pause(2)
        send_cluster(1, time.time() - 1800)
        assert sequences(receiver, 1) == [1]
        first.stop()
        send_cluster(2, time.time())
        assert sequences(receiver, 2) == [1, 2]


def test_a_certificate_file_that_is_missing_is_refused_at_the_start(monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    with pytest.raises(InputError, match="SSL_CERT_FILE"):  # nothing is sent, and the name cannot resolve
        Webhook(WebhookSettings.load(webhook="https://hooks.invalid/d3cas"))
