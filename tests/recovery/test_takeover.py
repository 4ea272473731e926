import signal

import httpx

from tests.recovery.helpers import assert_nothing_was_published_twice, ids, send
from tests.support import free_port, wait_until


def test_a_paused_master_is_shown_as_stale_then_replaced_and_harmless_when_it_wakes(pipeline, deployment):
    env, port = {f"D3CAS_{name.upper()}": value for name, value in pipeline.given.items()}, free_port()
    old, api = deployment.start("master", env=env), deployment.start("api", "--port", port, env=env)
    pipeline.worker()
    send(pipeline, 900)
    first = pipeline.settled(900)
    wait_until(lambda: str(port) in api.log())

    def served(stale, seen):
        answer = httpx.get(f"http://127.0.0.1:{port}/v1/clusters")
        return (answer.headers["d3cas-stale"], answer.json()["points_seen"]) == (stale, seen) and answer

    wait_until(lambda: served("false", 900))
    old.send(signal.SIGSTOP)
    send(pipeline, 300)
    assert float(wait_until(lambda: served("true", 900)).headers["d3cas-age"]) > 3
    pipeline.master()
    wait_until(lambda: served("false", 1200))
    old.send(signal.SIGCONT)
    wait_until(lambda: "standing down" in old.log())
    send(pipeline, 300)
    assert ids(pipeline.settled(1500)) == ids(first)
    assert len(assert_nothing_was_published_twice(pipeline)) == 3
