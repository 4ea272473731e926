"""`python -m tests.faults.sabotage A,B ARGUMENTS` runs `d3cas ARGUMENTS` without A and B.

Without a safeguard, it shows that the fault run's checks can fail. Without room, a few groups put the master
under the strain of thousands.
"""

import os
import sys
import time

from confluent_kafka import KafkaException

from d3cas_services.cli.__main__ import main
from d3cas_services.common import kafka, redis_store
from d3cas_services.common.settings import ConsumerSettings


def remove_fence():
    """Neither Redis nor Kafka refuses the writes of a master that has been replaced."""
    assert redis_store._IF_CURRENT in redis_store._WRITE
    redis_store._WRITE = redis_store._WRITE.replace(redis_store._IF_CURRENT, "")
    assert ConsumerSettings.master_id
    ConsumerSettings.master_id = property(lambda _: f"master-{os.getpid()}")


def remove_transaction():
    """A worker publishes its flush, and commits its offsets once Kafka has that."""
    from d3cas_services.online_worker import worker

    class TwoSteps:
        def __init__(self, settings, consumer):
            self._producer, self._consumer = kafka.make_producer(settings), consumer

        def open(self):
            return True

        def commit(self, messages, offsets, _group):
            for topic, partition, value, key in messages:
                kafka.send(self._producer, topic, value, partition=partition, key=key)
            self._producer.flush()
            time.sleep(0.1)  # a fault seldom lands between the steps otherwise, and then nothing goes wrong
            try:
                self._consumer.commit(offsets=offsets, asynchronous=False)
            except KafkaException:
                return False
            return True

    usual = worker.Worker.__init__

    def init(self, settings, *others):
        usual(self, settings, *others)
        assert self._transactions
        self._transactions = TwoSteps(settings, self._consumer)

    worker.Worker.__init__ = init


def remove_room():
    """A master holds a few groups in memory, and has time for one turn a round."""
    import pytest

    from tests.groups.mastering import cramp, hurry

    cramp(patch := pytest.MonkeyPatch())
    hurry(patch)


if __name__ == "__main__":
    for name in sys.argv.pop(1).split(","):
        {"fence": remove_fence, "transaction": remove_transaction, "room": remove_room}[name]()
    main()
