"""Bundles are cut, joined and dealt out, and each group keeps just its own rows, in order."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest

from d3cas.counts.tally import KeyCounts
from d3cas.micro_clusters import MicroClusters
from d3cas.model import Model
from d3cas.parameters import Parameters
from d3cas.summariser import Summariser
from d3cas.summary import Summary
from d3cas.text.documents import Documents
from d3cas_services.common import wire
from d3cas_services.common.wire.bundle import Bundle
from d3cas_services.common.wire.records import Records

NOTHING = MicroClusters.zeros("euclidean", 3)
NAMES = ["a@b", "0/x", "\0", "語" * 200, *(f"group {number}" for number in range(300))]
MEANING = wire.Meaning(None, 3, "euclidean", "auto", None, None, "tenant")


def random_portion(random, name):
    """A bundle of one group, which lacks some kinds of table. Every row has a number of its own."""

    def numbers():
        return random.random(random.choice([0, 0, 1, 3, 40]))

    def rows():
        own = numbers()
        return replace(MicroClusters.zeros("euclidean", 3, len(own)), weight=own)

    def words(own):
        return ["é" * int(90 * number) + " word" for number in own]

    sample, texts, kept, counts = (numbers() for _ in range(4))
    fields = [word.encode() for word in words(kept)]
    documents = Documents.of(words(texts), texts)
    summary = Summary(int(random.integers(3)), rows(), rows(), documents, np.tile(sample[:, None], 3))
    records = Records(np.zeros((len(kept), 3)), kept, [b"1"] * len(kept), fields, words(kept))
    keys = KeyCounts("field", 60.0, np.zeros(len(counts), np.int64), words(counts), counts)
    return Bundle.of(summary, records, keys, name)


def contents(bundles):
    """Each group's points, and the numbers of its rows of each kind."""
    points, rows = Counter(), defaultdict(list)
    for bundle in bundles:
        for name, (summary, records, keys) in bundle.portions(NOTHING):
            points[name] += summary.points
            rows[name, "micro-clusters"] += summary.micro_clusters.weight.tolist()
            rows[name, "evicted"] += summary.evicted.weight.tolist()
            rows[name, "sample"] += [] if summary.sample is None else summary.sample[:, 0].tolist()
            rows[name, "documents"] += summary.documents.times.tolist() if summary.documents else []
            rows[name, "records"] += zip(records.times, records.texts, strict=True) if records else []
            rows[name, "keys"] += zip(keys.counts, keys.keys, strict=True) if keys else []
    return +points, {key: own for key, own in rows.items() if own}


@pytest.mark.parametrize("seed", range(25))
def test_joining_cutting_and_choosing_lose_nothing_and_messages_fit(seed):
    random = np.random.default_rng(seed)
    names = NAMES[: random.choice([1, 5, len(NAMES)])]
    picks = random.integers(len(names), size=random.choice([0, 1, 8, 400]))
    portions = [random_portion(random, names[pick]) for pick in picks]
    whole, expected = Bundle.join(portions), contents(portions)
    assert contents([whole]) == expected
    assert len(set(whole.groups)) == len(whole.groups)

    is_chosen = random.random(len(whole.groups)) < 0.5
    chosen, others = whole.only(np.flatnonzero(is_chosen)), whole.only(np.flatnonzero(~is_chosen))
    assert chosen.groups == [name for name, is_in in zip(whole.groups, is_chosen, strict=True) if is_in]
    assert contents([others, chosen]) == expected

    limit = random.choice([4_000, 30_000, 900_000])
    messages = list(map(wire.encode, wire.reports_of(wire.Report(MEANING), whole, limit)))
    parts = [wire.decode(message, wire.Report).bundle for message in messages]
    assert max(map(len, messages)) <= limit
    assert contents(parts) == contents([Bundle.join(parts)]) == expected
    counted = [bool(part.accepted) for part in parts if part.tables or part.accepted]
    assert counted == sorted(counted), "no point is counted before all rows have come"


def test_a_wide_summary_splits_into_parts_that_fit_and_add_up():
    summariser, model = Summariser(Parameters(), 768), Model(Parameters(), 768)
    summariser.add(np.random.default_rng(0).normal(size=(500, 768)), 0.0)
    messages = list(map(wire.encode, Bundle.of(summariser.flush()).split(900_000)))
    for message in messages:
        model.merge(wire.decode(message, Bundle).summary(model.snapshot.micro_clusters))
    model.advance(0.0)
    assert max(map(len, messages)) <= 900_000
    assert model.points_seen == model.micro_clusters.weight.sum() == 500


@pytest.mark.parametrize(
    "flaw",
    [
        {"groups": ["a", "b"]},
        {"points": np.array([-1])},
        {"lengths": {"sample": np.array([3])}},
        {"sample": None},
    ],
)
def test_a_bundle_whose_tables_do_not_match_its_groups_is_refused(flaw):
    sound = Bundle.of(Summary(2, NOTHING, NOTHING, sample=np.zeros((2, 3))), group="a")
    with pytest.raises(ValueError, match="do not match"):
        replace(sound, **flaw)
