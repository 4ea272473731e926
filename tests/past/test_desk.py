"""Queries are shared, bounded, and in nobody else's way."""

import threading
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

from d3cas import views
from d3cas_services.api.desk import MAX_KEPT_BYTES, MAX_WAITING, Desk
from d3cas_services.api.rendered import Rendered
from tests.past.serving import EARLY, START, TIMED, regime, serving


def test_a_full_queue_refuses_more_and_holds_up_no_other_read(tmp_path, monkeypatch):
    release, asked, kmeans = threading.Event(), [], views.kmeans

    def held(points, weight, k):
        asked.append(k)
        release.wait(60)
        return kmeans(points, weight, 1)

    monkeypatch.setattr(views, "kmeans", held)
    with serving(tmp_path, **TIMED) as served, ThreadPoolExecutor(MAX_WAITING + 1) as threads:
        served.feed(regime(EARLY, START, 600), parts=2)
        get = served.http.get
        queries = [threads.submit(get, f"/v1/clusters?k={k + 1}") for k in range(MAX_WAITING + 1)]
        try:
            (refused,) = wait(queries, 30, FIRST_COMPLETED).done
            assert (refused.result().status_code, refused.result().headers["retry-after"]) == (429, "1")
            for path in ("clusters", "micro-clusters", "history", f"clusters?at={START + 599}"):
                assert get(f"/v1/{path}").status_code == 200
        finally:
            release.set()
        assert sorted(query.result().status_code for query in queries) == [200] * MAX_WAITING + [429]
        assert get(f"/v1/clusters?k={asked[0]}").status_code == 200
        assert len(asked) == MAX_WAITING  # the repeat was not worked out again


def test_old_answers_make_room_for_new_ones():
    desk, made = Desk(), []
    for key in (0, 1, 0, 2, 0, 1):
        desk.kept(key, lambda key=key: made.append(key) or Rendered(bytes(MAX_KEPT_BYTES // 3)))
    assert made == [0, 1, 2, 1]
