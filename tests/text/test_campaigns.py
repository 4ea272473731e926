from dataclasses import replace
from random import Random

import numpy as np
import pytest

from d3cas import InputError, TextClusterer
from d3cas.model import ModelState
from d3cas.packing import pack, unpack
from d3cas.parameters import Parameters
from d3cas.text import campaigns
from d3cas.text.campaigns import Campaigns
from d3cas.text.documents import Documents
from d3cas.text.model import TextModel
from d3cas.text.summariser import TextSummariser

PARAMETERS = Parameters(half_life=10)


def text(seed, length=30):
    random = Random(seed)
    return " ".join("".join(random.choices("abcdefghijklmnop", k=6)) for _ in range(length))


def copies(seed, count):
    return [f"{text(seed)} http://a.example/{number}" for number in range(count)]


def summary_of(texts, time):
    summariser = TextSummariser(PARAMETERS)
    summariser.add(texts, np.full(len(texts), float(time)), range(len(texts)))
    return summariser.flush()


def feed(model, texts, time):
    model.merge(summary_of(texts, time))
    model.advance(time)
    return model.cluster().topics.campaigns


def add(live, texts):
    live.add(Documents.of(texts, 0.0), np.ones(len(texts)), np.inf)
    return live.heaviest(0.0, np.inf)


def test_a_campaign_keeps_its_id_as_it_grows_and_fades():
    model = TextModel(PARAMETERS)
    large, small = feed(model, [text(0), *copies(1, 2), *copies(2, 40), "", ""], 100)
    assert (large.size, small.size) == (40, 2)
    assert [example.id for example in large.examples] == [4, 5, 6]
    later = feed(model, copies(2, 10), 110)[0]
    assert (later.id, later.size, later.first_seen, later.last_seen) == (large.id, 50, 100, 110)
    assert later.weight == pytest.approx(30)


def test_copies_count_once_toward_a_topic():
    story = [f"{text(0, 4)} {text(seed, 3)}" for seed in range(1, 11)]
    texts = [text(seed) for seed in range(30, 230)] + story + story[:1] * 2_500 + copies(20, 500)
    (topic,) = TextClusterer().partial_fit(texts).snapshot_.clusters
    assert topic.weight == pytest.approx(10)


def test_a_campaign_that_goes_on_keeps_counting_as_one():
    model = TextModel(PARAMETERS)
    for time in range(0, 200, 5):
        feed(model, copies(1, 3), time)
        assert 0.5 <= model.micro_clusters.weight.sum() <= 1.001


def test_a_silent_campaign_ends_and_is_forgotten():
    model = TextModel(PARAMETERS)
    feed(model, copies(1, 500), 0)
    assert len(feed(model, [text(2)], 69)) == 1
    assert feed(model, [text(3)], 71) == []
    assert [one.size for one in feed(model, copies(1, 2), 81)] == [2]


def test_a_restored_model_carries_on_with_the_same_campaigns():
    model = TextModel(PARAMETERS)
    feed(model, [*copies(1, 5), text(2)], 0)
    restored = TextModel.restore(PARAMETERS, unpack(pack(model.state()), ModelState))
    after = feed(restored, copies(1, 2) + copies(2, 1), 1)
    assert [one.size for one in after] == [7, 2]
    assert after == feed(model, copies(1, 2) + copies(2, 1), 1)


def test_the_larger_of_two_campaigns_gives_its_id_to_both():
    words, live = text(0, 200).split(), Campaigns()
    early, between, late = (" ".join(words[:end]) for end in (60, 110, 200))
    large, _ = add(live, [early] * 2 + [late] * 5)
    assert [(one.id, one.size) for one in add(live, [between])] == [(large.id, 8)]


def test_memory_is_bounded_and_a_flood_does_not_push_others_past_the_horizon(monkeypatch):
    monkeypatch.setattr(campaigns, "HORIZON", 2_000)
    monkeypatch.setattr(campaigns, "_CAPACITY", 4_000)
    live = Campaigns()
    add(live, [text(0), text(1)])
    for _ in range(10):
        (flood,) = add(live, copies(2, 1_000))
    assert [one.size for one in add(live, [text(0)])] == [10_000, 2]
    for block in range(1, 10):
        found = add(live, [f"word{block}x{number}" for number in range(999)] + copies(2, 1))
        assert len(live.state().groups) <= 4_000
    assert [(one.id, one.size, one.examples) for one in found] == [(flood.id, 10_009, flood.examples)]
    assert len(add(live, [text(1)])) == 1


def test_documents_signed_in_another_way_are_refused():
    summary = summary_of([text(0)], 0)
    documents = replace(summary.documents, signatures=summary.documents.signatures[:, :5])
    with pytest.raises(InputError, match="signed"):
        TextModel(PARAMETERS).merge(replace(summary, documents=documents))


def test_stored_campaigns_that_point_outside_their_table_are_refused():
    live = Campaigns()
    add(live, copies(1, 2))
    with pytest.raises(ValueError, match="group"):
        replace(live.state(), groups=np.array([0, 7]))
