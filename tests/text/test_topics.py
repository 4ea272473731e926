import doctest
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score

import d3cas.text.estimator
from d3cas import InputError, TextClusterer
from d3cas.packing import pack, unpack
from d3cas.parameters import Parameters
from d3cas.text.level import Level
from d3cas.text.model import TextModel
from d3cas.text.summariser import TextSummariser
from d3cas.text.tokens import tokenise
from d3cas.text.vectors import Vectors
from d3cas_services.common.wire.bundle import Bundle

COMMON = ["the", "of", "and", "to", "in", "for"]


def word(number):
    return "".join(chr(ord("a") + int(digit)) for digit in str(number))


def titles(topics, count, seed=0):
    """Each has five of its topic's twelve words, two common ones and two that are nearly its own."""
    random = np.random.default_rng(seed)
    labels = random.choice(topics, count)
    return [
        " ".join(
            [
                *(f"t{word(label)}x{word(n)}" for n in random.choice(12, 5, replace=False)),
                *random.choice(COMMON, 2),
                *(f"z{word(n)}" for n in random.integers(10**6, size=2)),
            ]
        )
        for label in labels
    ], labels


def words(text):
    tokens = tokenise([text])
    return [tokens.word(place) for place in range(len(tokens.ids))]


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("Café—STRASSE, straße_2!", ["café", "strasse", "strasse", "2"]),
        ("cafe\u0301 \uff21\uff22", ["café", "ab"]),
        ("北京欢迎你 NBA球", ["北京", "京欢", "欢迎", "迎你", "nba", "球"]),
        ("東京タワー", ["東京", "京タ", "タワ", "ワー"]),
        ("서울에서", ["서울", "울에", "에서"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("❤️ … \ud800", []),
    ],
)
def test_terms_are_words_or_pairs_of_characters(text, terms):
    assert words(text) == terms


def test_a_term_has_one_id_in_every_text_and_release():
    assert tokenise(["x stream", "", "Stream"]).ids[1:].tolist() == [1025176402] * 2


def test_the_nearest_centroid_is_the_one_that_dense_arithmetic_finds():
    random = np.random.default_rng(0)
    dense = random.random((2, 60, 40)) * (random.random((2, 60, 40)) < 0.2)
    dense[1] /= np.linalg.norm(dense[1], axis=1, keepdims=True)
    centroids, items = (
        Vectors(
            np.r_[0, (one > 0).sum(axis=1).cumsum()],
            one.nonzero()[1].astype("u4") << 12,
            one[one > 0].astype("f4"),
        )
        for one in dense
    )
    products = dense[1][:, None] * dense[0]
    expected = (products.sum(axis=2) - products.max(axis=2) / 2) / np.linalg.norm(dense[0], axis=1)

    homes, similarities = Level(centroids, Vectors.empty()).nearest(items)
    np.testing.assert_array_equal(homes, expected.argmax(axis=1))
    np.testing.assert_allclose(similarities, expected.max(axis=1), rtol=1e-5)


@pytest.mark.parametrize(("topics", "count"), [(2, 60), (3, 6_000), (40, 6_000)])
def test_topics_are_found_with_defaults(topics, count):
    texts, labels = titles(topics, count)
    model = TextClusterer()

    assert adjusted_rand_score(labels, model.fit_predict(texts)) > 0.97
    topic = model.snapshot_.clusters[0]
    assert len({term.split("x")[0] for term in topic.terms}) == 1
    assert model.predict([example.text for example in topic.examples]).tolist() == [topic.id] * 3


def test_chinese_is_clustered_without_spaces():
    random = np.random.default_rng(0)
    vocabulary, labels = random.integers(0x4E00, 0x9000, (5, 12, 2)), random.integers(5, size=500)
    texts = ["".join(map(chr, random.permutation(vocabulary[label])[:6].flat)) for label in labels]

    assert adjusted_rand_score(labels, TextClusterer().fit_predict(texts)) > 0.97


def test_ids_last_while_topics_come_and_go_and_old_ones_fade():
    model, probes = TextClusterer(half_life=10), [titles([topic], 1, seed=99)[0][0] for topic in range(3)]
    model.partial_fit(titles([0, 1], 300)[0], timestamps=0)
    first, _ = model.predict(probes), model.snapshot_
    for second in range(10, 200, 10):
        model.partial_fit(titles([1, 2], 100, seed=second)[0], timestamps=second)
    later = model.predict(probes)

    assert (first[2], later[0], later[1]) == (-1, -1, first[1])
    assert later[2] not in (-1, *first)
    assert {(event.kind, *event.ids) for event in model.snapshot_.events} == {
        ("birth", later[2]),
        ("death", first[0]),
    }


def test_refinement_mends_what_was_inserted_before_common_words_were_known():
    texts, labels = titles(2, 600)
    scores = []
    for refines in (False, True):
        model, summariser = TextModel(Parameters()), TextSummariser(Parameters())
        model.tree.refines = refines
        for start in range(0, 600, 5):
            summariser.add(texts[start : start + 5], np.zeros(5))
            model.merge(summariser.flush())
            model.advance(0)
        scores.append(adjusted_rand_score(labels, model.cluster().assign_texts(texts)[0]))

    assert scores[0] < scores[1] > 0.97


def test_the_tree_levels_off_on_an_endless_stream_of_new_words(monkeypatch):
    monkeypatch.setattr("d3cas.text.weighting.MAX_VOCABULARY", 10_000)
    model, sizes = TextClusterer(max_micro_clusters=200), []
    for turn in range(4):
        model.partial_fit([" ".join(word(turn * 10**6 + 8 * n + m) for m in range(8)) for n in range(5_000)])
        sizes.append(len(pack(model._engine.model().tree.state())))

    assert sizes[-1] < 1.15 * sizes[0]
    assert model.snapshot_.noise.weight == pytest.approx(20_000)


def test_a_pickled_model_goes_on_with_its_ids():
    model, probes = TextClusterer().partial_fit(titles(5, 500)[0]), titles(5, 50, seed=1)[0]
    expected = model.predict(probes)
    copy = pickle.loads(pickle.dumps(model)).partial_fit(titles(5, 500, seed=2)[0])

    np.testing.assert_array_equal(copy.predict(probes), expected)
    assert clone(copy).get_params() == model.get_params()


def test_a_large_summary_splits_into_parts_that_fit_and_lose_nothing():
    summariser, texts = TextSummariser(Parameters()), ["語" * 3_000 + text for text in titles(3, 400)[0]]
    summariser.add(texts, np.arange(400.0), list(range(400)))
    packed = [pack(part) for part in Bundle.of(summariser.flush()).split(100_000)]
    parts = [unpack(data, Bundle) for data in packed]

    assert max(map(len, packed)) <= 100_000
    assert sum(part.accepted for part in parts) == 400
    assert [id_ for part in parts if part.documents for id_ in part.documents.ids] == list(range(400))


def test_texts_without_words_are_noise():
    assert TextClusterer().fit_predict(["", " ", "?!", ""]).tolist() == [-1] * 4
    assert TextClusterer().fit_predict([]).tolist() == []


@pytest.mark.parametrize(
    ("texts", "says"),
    [
        ("one text", "a list of texts"),
        (["a", None], "row 1 is None"),
        (pd.DataFrame({"a": ["b"]}), "one column"),
    ],
)
def test_what_is_not_a_list_of_texts_is_refused_and_changes_nothing(texts, says):
    model = TextClusterer()
    with pytest.raises(InputError, match=says):
        model.partial_fit(texts)
    with pytest.raises(NotFittedError):
        model.predict(["a"])


def test_the_examples_print_what_they_show():
    failed, attempted = doctest.testmod(d3cas.text.estimator)
    assert attempted and not failed


def test_the_recipe_for_embeddings_finds_topics():
    """It runs as written, with an encoder of the same shape in the place of a downloaded model."""
    page = (Path(__file__).parents[2] / "docs" / "how-it-works" / "text.md").read_text()
    recipe = page.split("## Topics by meaning")[1].split("```python")[1].split("```")[0]
    texts, labels = titles(4, 1_000)
    meaning = dict(
        zip(texts, np.eye(64)[labels] + np.random.default_rng(0).normal(0, 0.05, (1_000, 64)), strict=True)
    )

    class Encoder:
        def __init__(self, name):
            pass

        def encode(self, batch):
            return np.array([meaning[text] for text in batch])

    scope = {"SentenceTransformer": Encoder, "batches": [texts[:500], texts[500:]]}
    exec(recipe.replace("from sentence_transformers import SentenceTransformer", ""), scope)
    assert adjusted_rand_score(labels[500:], scope["topics"]) > 0.97
