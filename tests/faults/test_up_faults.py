import random
import re
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import numpy as np
import pytest

from d3cas_services.common import wire
from d3cas_services.common.file_store import FileStore
from d3cas_services.common.state.status import Status
from tests.access.fuzzing import assert_refused_or_harmless
from tests.gateway.serving import MODEL, blobs, start_server, without_broker
from tests.support import free_port, wait_until

STILL = MODEL | {"D3CAS_HALF_LIFE": "never"}
STATUS = wire.encode(Status(points_seen=7))


@pytest.fixture
def alone(tmp_path):
    with without_broker(tmp_path) as deployment:
        yield deployment


@pytest.fixture
def state_file(tmp_path):
    return tmp_path / "d3cas-state" / "state.d3cas"


def post_until_it_dies(client, place, acknowledged):
    with suppress(httpx.TransportError):
        while True:
            client.post("/v1/points", json=[[20 * place, 0]] * 10).raise_for_status()
            acknowledged[place] += 10


def weights(client, places):
    seen = client.get("/v1/status").json()["points_seen"]
    wait_until(lambda: client.get("/v1/clusters").json()["points_seen"] == seen)
    found = np.zeros(places)
    for row in client.get("/v1/micro-clusters").json():
        found[round(row["center_x"] / 20)] += row["weight"]
    assert found.sum() == seen
    return found


def test_a_kill_under_load_keeps_every_acknowledged_request_and_no_part_of_another(alone):
    chance, acknowledged = random.Random(0), np.zeros(4)  # each sender has a place of its own
    process, client = start_server(alone, "up", env=STILL)
    for _ in range(4):
        enough = acknowledged + 30
        with ThreadPoolExecutor(4) as threads:
            senders = [threads.submit(post_until_it_dies, client, place, acknowledged) for place in range(4)]
            try:
                wait_until(lambda enough=enough: (acknowledged >= enough).all())
                time.sleep(chance.uniform(0, 0.3))
            finally:
                process.kill()
        for sender in senders:
            sender.result()
        process, client = start_server(alone, "up", env=STILL)
        kept = weights(client, 4)
        assert set(kept - acknowledged) <= {0, 10}  # the request in flight may have been stored
        acknowledged[:] = kept


def test_a_full_disk_and_a_second_up_are_refused_and_leave_the_state_as_it_was(alone, state_file):
    process, client = start_server(alone, "up", env=STILL)
    client.post("/v1/points", json=blobs())
    weights(client, 2)
    saved = FileStore(state_file.parent).read_all()

    second = alone.start("up", "--port", free_port(), env=STILL)
    assert second.wait() == 1
    assert second.log().startswith("error: another d3cas is using")

    usual = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (20_000, usual[1]))
    answer = client.post("/v1/points", json=blobs())
    assert (answer.status_code, "Retry-After" in answer.headers) == (503, True)
    assert re.search(
        r"cannot write \S*state.d3cas: .*; none of these points was stored", answer.json()["detail"]
    )
    assert client.get("/v1/clusters").json()["points_seen"] == 900
    assert FileStore(state_file.parent).read_all() == saved

    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, usual)
    wait_until(lambda: client.get("/readyz").is_success)
    client.post("/v1/points", json=[[0, 0]]).raise_for_status()
    assert client.get("/v1/status").json()["points_seen"] == 901
    assert "Traceback" not in process.log()


@pytest.fixture
def sound(state_file):
    store = FileStore(state_file.parent)
    store.acquire()
    store.write({"status": STATUS})
    store.release()
    return state_file.read_bytes()


@pytest.mark.parametrize(
    ("spoil", "says"),
    [
        (lambda data: data[: len(data) // 2], "is damaged"),
        (lambda data: data.replace(STATUS, STATUS[:-1] + b"\2"), "is damaged"),
        (lambda data: data.replace(STATUS, b"d3c" + bytes([wire.FORMAT + 1]) + STATUS[4:]), "upgrade it"),
    ],
    ids=["cut", "damaged", "newer"],
)
def test_a_state_file_that_cannot_be_used_is_a_clear_error_and_is_left_alone(
    alone, state_file, sound, spoil, says
):
    state_file.write_bytes(spoil(sound))
    process = alone.start("up", "--port", free_port(), env=STILL)
    assert process.wait() == 1
    (line,) = process.log().splitlines()
    assert line.startswith("error: ") and "d3cas-state/state.d3cas" in line and says in line
    assert state_file.read_bytes() == spoil(sound)


def test_no_cut_and_no_flipped_bit_of_a_state_file_gives_a_wrong_part(state_file, sound):
    used = [at for at in range(len(sound)) if any(sound[max(at - 2, 0) : at + 3])]  # the rest is padding
    for at in used:
        flips = [sound[:at] + bytes([sound[at] ^ 1 << bit]) + sound[at + 1 :] for bit in range(8)]
        for data in [*flips, sound[:at]]:
            assert_refused_or_harmless(state_file, data, {"status": STATUS})
