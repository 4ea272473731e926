"""Topics through Kafka, four workers and the master, beside those of the estimator."""

import json

from confluent_kafka.admin import AdminClient
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from d3cas import TextClusterer
from d3cas_services.common import kafka
from tests.support import wait_until

from .deployed import PATIENCE_SECONDS, addresses, deployed

WORKERS = 4
RUNS = 3  # the order in which the workers report varies, and the topics with it


def run(data):
    lines = (data / "text/News-T.jsonl").read_bytes().splitlines()
    records = list(map(json.loads, lines))
    texts, truth = ([record[field] for record in records] for field in ("textCleaned", "clusterNo"))
    found = {"`TextClusterer().fit_predict`": TextClusterer().fit_predict(texts)}
    with addresses() as stack:
        for number in range(1, RUNS + 1):
            found[f"{WORKERS} workers, run {number}"] = _last_snapshot(stack, lines).assign_texts(texts)[0]
    return [
        {
            "path": path,
            "topics": len(set(labels.tolist()) - {-1}),
            "NMI": round(normalized_mutual_info_score(truth, labels), 3),
            "ARI": round(adjusted_rand_score(truth, labels), 3),
        }
        for path, labels in found.items()
    ]


def _last_snapshot(stack, lines):
    with deployed(stack, text="textCleaned") as live:
        for service in ["master", *["worker"] * WORKERS]:
            live.start(service)
        with live.hidden(lines):
            wait_until(lambda: _workers_with_partitions(live) == WORKERS, PATIENCE_SECONDS, interval=0.5)
        return live.wait_for_picture(len(lines))


def _workers_with_partitions(live):
    live.check_alive()
    admin, name = AdminClient(kafka.client_config(live.settings)), live.settings.worker_group
    group = admin.describe_consumer_groups([name])[name].result()
    return sum(bool(member.assignment.topic_partitions) for member in group.members)
