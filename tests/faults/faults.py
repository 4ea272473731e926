"""The faults. Each waits for a victim that is at work, and leaves the deployment able to recover."""

import shutil
import signal

_MAX_WORKERS = 4


def kill_worker(fleet, random):
    fleet.end(random.choice(fleet.at_work("worker")))
    if len(fleet.all("worker")) < 2:
        fleet.start("worker")


def pause_worker(fleet, random):
    random.choice(fleet.at_work("worker")).freeze(random.uniform(0.2, 2))


def pause_worker_past_its_session(fleet, random):
    random.choice(fleet.at_work("worker")).freeze(random.uniform(8, 12))


def add_worker(fleet, random):
    if len(fleet.all("worker")) >= _MAX_WORKERS:
        remove_worker(fleet, random)
    fleet.start("worker")


def remove_worker(fleet, random):
    fleet.end(random.choice(fleet.at_work("worker")), signal.SIGTERM)
    if len(fleet.all("worker")) < 2:
        fleet.start("worker")


def kill_master(fleet, random):
    fleet.end(random.choice(fleet.at_work("master")))
    fleet.start("master")


def pause_master(fleet, random):
    random.choice(fleet.at_work("master")).freeze(random.uniform(0.2, 2))


def pause_master_past_its_lease(fleet, random):
    random.choice(fleet.at_work("master")).freeze(random.uniform(7, 10))


def restart_redis(fleet, random):
    _restart(fleet.stack.redis, random)


def empty_redis(fleet, _):
    fleet.stack.redis.kill()
    shutil.rmtree(fleet.stack.redis.folder / "data")
    fleet.stack.redis.start()


def restart_broker(fleet, random):
    _restart(fleet.stack.kafka, random)


def _restart(server, random):
    random.choice([server.stop, server.kill])()
    server.start()


# How many of each there are in 40.
MIX = {
    kill_worker: 4,
    pause_worker: 7,
    pause_worker_past_its_session: 4,
    add_worker: 5,
    remove_worker: 3,
    kill_master: 3,
    pause_master: 6,
    pause_master_past_its_lease: 3,
    restart_redis: 3,
    empty_redis: 1,
    restart_broker: 1,
}


def schedule(count, random):
    """Shuffled rounds of the mix, so that every 40 faults hold every kind."""
    one_round = [fault for fault, times in MIX.items() for _ in range(times)]
    faults = []
    while len(faults) < count:
        faults += random.sample(one_round, len(one_round))
    return faults[:count]
