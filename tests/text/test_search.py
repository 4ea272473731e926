import gc
import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from fastapi import Depends, FastAPI
from fastapi.testclient import TestClient
from sklearn.feature_extraction.text import TfidfVectorizer

from d3cas import TextClusterer
from d3cas.errors import InputError
from d3cas.text import archive
from d3cas.text.archive import Archive, Contents
from d3cas.text.archive_in_memory import MemoryArchive, _Shelf
from d3cas.text.documents import Documents
from d3cas.text.search_segment import Segment
from d3cas.text.summariser import TextSummariser
from d3cas_services.api.cache import SnapshotCache
from d3cas_services.api.parameters import ParameterCheck
from d3cas_services.api.search import add_search
from d3cas_services.cli.operating.changes import export_model, import_model, reset_model
from d3cas_services.cli.operating.settings import TargetSettings
from d3cas_services.common.file_store import FileStore
from d3cas_services.common.settings import EngineSettings
from d3cas_services.common.state.past import Past
from d3cas_services.common.state.store import SEGMENT
from d3cas_services.common.wire.bundle import Bundle
from d3cas_services.offline_master import Master

NEWS = ["rover lands on Mars", "Mars rover is stuck", "interest rates rise", "interest rates cut"]


def zipf_texts(count, seed=0):
    random = np.random.default_rng(seed)
    return [" ".join(f"w{n}" for n in random.zipf(1.3, random.integers(1, 14)) % 3000) for _ in range(count)]


def filled(texts, limit, batch=500):
    kept = MemoryArchive(limit)
    for start in range(0, len(texts), batch):
        kept.add(Documents.of(texts[start : start + batch], 0.0))
        kept.searcher()
    return kept


def exact_scores(texts, queries):
    vectoriser = TfidfVectorizer()
    documents = vectoriser.fit_transform(texts)
    return (vectoriser.transform(queries) @ documents.T).toarray()


@pytest.mark.parametrize("limit", [1, 10, 200])
def test_pruning_loses_no_document_of_the_exact_cosine(limit):
    texts, queries = zipf_texts(7_700), [*zipf_texts(200, seed=1), "w1", "w2 unheard"]
    searcher = pickle.loads(pickle.dumps(filled(texts, 20_000))).searcher()  # which weighs them all afresh
    assert len(searcher.segments) > 3
    for query, exact in zip(queries, exact_scores(texts, queries), strict=True):
        scores, numbers = searcher.rank(query, limit)
        assert scores == pytest.approx(np.sort(exact[exact > 0])[::-1][:limit], abs=5e-5)
        assert scores == pytest.approx(exact[numbers], abs=5e-5)
        assert len(set(numbers)) == len(numbers)


def test_searching_while_documents_come_stays_close_to_exact():
    texts, queries = zipf_texts(6_000), zipf_texts(100, seed=1)
    searcher = filled(texts, 20_000, batch=70).searcher()
    exact = exact_scores(texts, queries)
    found = [
        row[searcher.rank(query, 10)[1]] >= np.sort(row)[-10] - 1e-6
        for query, row in zip(queries, exact, strict=True)
    ]
    assert np.concatenate(found).mean() > 0.97


def test_a_hit_has_its_number_time_text_and_topic():
    model = TextClusterer().partial_fit(NEWS, timestamps=[10, 11, 12, 13])
    best, other = model.search("RATES cut")
    assert (best.number, best.time, best.text, other.number) == (3, 13, NEWS[3], 2)
    assert best.topic == other.topic == model.predict([NEWS[3]])[0] >= 0
    assert 1 > best.score > other.score > 0


def test_rank_gives_the_scores_and_numbers_of_the_hits():
    model = TextClusterer().partial_fit(NEWS)
    scores, numbers = model.rank("rates cut")
    assert numbers.tolist() == [3, 2]
    assert scores.tolist() == [hit.score for hit in model.search("rates cut")]
    assert len(model.snapshot_.clusters) == 2


def test_chinese_is_found_without_spaces():
    model = TextClusterer().fit(["今天股票市场上涨", "球队赢得比赛", *NEWS])
    assert [hit.number for hit in model.search("股票")] == [0]


@pytest.mark.parametrize("texts", [[], [""], ["", "?"], NEWS])
@pytest.mark.parametrize("query", ["", "?!", "unheard"])
def test_a_query_that_shares_no_word_finds_nothing(texts, query):
    assert TextClusterer().partial_fit(texts).search(query) == []


@pytest.mark.parametrize("batch", [1, 7, 300])
def test_just_the_newest_are_found_and_of_equals_the_newest_first(batch):
    searcher = filled(["same words"] * 300, 50, batch).searcher()
    assert sorted(searcher.rank("same", 100)[1]) == list(range(250, 300))
    assert searcher.rank("same", 3)[1].tolist() == [299, 298, 297]


def test_searchable_can_change_and_survives_a_pickle():
    model = pickle.loads(pickle.dumps(TextClusterer().partial_fit(NEWS))).partial_fit(["Mars again"])
    assert {hit.number for hit in model.search("mars")} == {0, 1, 4}
    assert {hit.number for hit in model.set_params(searchable=4).search("mars")} == {1, 4}
    assert model.set_params(searchable=0).partial_fit(NEWS).search("mars") == []


def test_bad_arguments_are_named():
    model = TextClusterer().partial_fit(NEWS)
    for arguments, word in [((["mars"],), "query"), (("mars", 0), "limit"), (("mars", 1.5), "limit")]:
        with pytest.raises(InputError, match=word):
            model.search(*arguments)
    with pytest.raises(InputError, match="searchable"):
        TextClusterer(searchable=-1).fit(NEWS)


def memory_after_each_batch_of_new_words():
    kept, sizes = filled(NEWS, 2_000), []
    tracemalloc.start()
    for step in range(40):
        kept.add(Documents.of([f"a{step}x{n} b{step}x{n}" for n in range(500)], 0.0))
        kept.searcher()
        gc.collect()
        sizes.append(tracemalloc.get_traced_memory()[0])
    return sizes


def test_memory_levels_off_on_endless_new_words():
    # In a process of its own, where no other test's threads allocate.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        sizes = process.submit(memory_after_each_batch_of_new_words).result()
    assert max(sizes[-10:]) < 1.2 * max(sizes[5:15])


def test_long_documents_keep_to_the_budget_of_bytes(monkeypatch):
    monkeypatch.setattr(archive, "LEAST_BYTES", 0)
    texts = [" ".join(f"w{n}x{word}" for word in range(200)) for n in range(400)]
    searcher = filled(texts, 1_000, batch=50).searcher()
    assert 400_000 < sum(one.size for one in searcher.segments.values()) <= 512_000
    assert searcher.rank("w0x0 w399x199", 10)[1].tolist() == [399]


def test_a_segment_that_names_a_missing_row_is_refused():
    segment = Segment.of(Documents.of(NEWS, 0.0))
    with pytest.raises(ValueError, match="shape"):
        replace(segment, rows=segment.rows + 1)


class Service:
    """A master and the search route on one folder."""

    def __init__(self, folder, **settings):
        self.settings, self.store = EngineSettings.load(text="body", **settings), FileStore(folder)
        self.store.acquire()
        self.master = Master(self.settings, self.store)
        self.cache, app = (
            SnapshotCache(self.store, self.settings.layout()),
            FastAPI(dependencies=[Depends(ParameterCheck())]),
        )
        add_search(app, self.cache, Past(self.store))
        self.client = TestClient(app)

    def send(self, ids, time=100.0, **commit):
        summariser = TextSummariser(self.settings.parameters())
        summariser.add([f"{NEWS[n % 4]} news n{n}" for n in ids], np.full(len(ids), time), list(ids))
        self.master.merge(Bundle.of(summariser.flush()))
        self.master.advance(time)
        self.master.cluster()
        self.master.write(self.master.changes(**commit))

    def found(self, query="news"):
        self.cache.refresh()
        answer = self.client.get("/v1/search", params={"q": query, "limit": 100}).json()
        return sorted(hit["id"] for hit in answer["hits"])


def test_each_document_is_there_once_after_a_failover_and_its_replay(tmp_path, monkeypatch):
    monkeypatch.setattr("d3cas_services.offline_master.core._STATE_BYTES_A_SECOND", 1)
    service = Service(tmp_path)
    service.send(range(10))
    service.send(range(10, 20), replayable=True)  # published, and joined with the first, but not saved
    assert service.found() == list(range(20))
    service.master = Master(service.settings, service.store)
    assert service.master.behind
    service.send(range(10, 25))
    assert service.found() == list(range(25))
    catalogue = Past(service.store).catalogue()
    named = catalogue.documents.segments | {frame.segment for frame in catalogue.frames}
    assert set(service.store.segment_names()) == named
    assert {key for key in service.store.read_all() if key.startswith(SEGMENT)} == {
        SEGMENT + n for n in named
    }


def test_the_service_keeps_to_its_count_and_its_retention(tmp_path):
    service = Service(tmp_path, searchable=80, retention="80s")
    for step in range(20):
        service.send(range(5 * step, 5 * step + 5), time=100.0 + step)
    assert service.found() == list(range(20, 100))
    service.send([100], time=198.0)
    assert service.found() == list(range(90, 101))


def test_stamps_far_in_the_future_do_not_keep_documents_for_ever():
    kept = Archive(_Shelf({}), Contents(), 100, retention=80)
    kept.add(Documents.of(["a", "b", "c"], np.array([100, 1e12, 1e12])))
    kept.settle(100)
    kept.settle(300)
    assert kept.contents.documents == 0


def test_lost_segments_leave_the_rest_searchable(tmp_path):
    service = Service(tmp_path)
    service.send(range(10))
    service.store.write({SEGMENT + name: None for name in service.store.segment_names()})
    service.master = Master(service.settings, service.store)
    service.send(range(10, 20))
    assert service.found() == list(range(10, 20))


def test_export_and_import_carry_the_documents_and_reset_drops_them(tmp_path):
    def found_after_a_start(ids):
        service = Service(tmp_path / "state")
        service.send(ids)
        found = service.found()
        service.store.release()
        return found

    target, file = TargetSettings.load(state_dir=tmp_path / "state"), tmp_path / "model"
    assert found_after_a_start([0, 1]) == [0, 1]
    export_model(target, file)
    reset_model(target, print)
    assert found_after_a_start([2]) == [2]
    import_model(target, file, print)
    assert found_after_a_start([3]) == [0, 1, 3]


@pytest.mark.parametrize(
    "query", ["", "q=", "q=a&limit=0", "q=a&limit=101", "q=a&x=1", "q=" + "a" * 2_001], ids=len
)
def test_the_route_refuses_a_bad_question(tmp_path, query):
    service = Service(tmp_path)
    assert service.found() == []
    assert service.client.get(f"/v1/search?{query}").status_code == 422
    service.store.release()
