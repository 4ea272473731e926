"""Search on a million short documents, against an exact SciPy product and against the cluster tree."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from d3cas import TextClusterer
from d3cas.text.documents import Documents
from d3cas.text.level import Level
from d3cas.text.tokens import tokenise
from d3cas.text.vectors import Vectors
from d3cas.text.weighting import weighted

DOCUMENTS, QUERIES, LIMIT, BATCH = 1_000_000, 200, 10, 10_000
VOCABULARY, STORIES, STORY_WORDS = 200_000, 2_000, 40
CLUSTERED = 50_000  # the newest documents; the others are only indexed
LEAVES, TREE_QUERIES = (1, 16, 256), 40


def run(documents: int = DOCUMENTS) -> list[dict[str, Any]]:
    random = np.random.default_rng(0)
    texts = titles(random, documents + 2 * QUERIES)
    texts, unseen = texts[:documents], texts[documents:]
    few_words = [" ".join(random.permutation(text.split())[:3]) for text in unseen[QUERIES:]]
    exact, model = Exact(texts), TextClusterer()
    archive, older = model.partial_fit([])._engine.archive, max(documents - CLUSTERED, 0)
    for start in range(0, older, BATCH):
        archive.add(Documents.of(texts[start : min(start + BATCH, older)], 0.0))
    model.partial_fit(texts[older:])
    descent, rows = Descent(model, texts, exact), []
    methods = {
        "`rank`": lambda query: model.rank(query, LIMIT)[1].tolist(),
        "`search`": lambda query: [hit.number for hit in model.search(query, LIMIT)],
    }
    methods |= {f"tree, {n} leaves": lambda query, n=n: descent.search(query, n) for n in LEAVES}
    for kind, queries in {"a title": unseen[:QUERIES], "3 words": few_words}.items():
        theirs, truths = exact.milliseconds(queries), list(map(exact.best, queries))
        from_text = milliseconds(exact.search, queries)
        for method, search in methods.items():
            ours = milliseconds(search, queries[: TREE_QUERIES if method.startswith("tree") else None])
            found = map(search, queries)
            recall = np.mean([recall_of(*each) for each in zip(found, truths, strict=True)])
            rows.append(
                {
                    "query": kind,
                    "method": method,
                    "recall@10": float(recall),
                    "ms": ours,
                }
                | {"SciPy from text ms": from_text, "SciPy ms": theirs}
                | {"ratio": theirs / ours, "target": None if method.startswith("tree") else 5}
            )
    return rows


def titles(random: np.random.Generator, count: int) -> list[str]:
    """Of 6 to 14 words: half from one Zipf law, whose first is in a third of them, and half a story's."""

    def zipf(values: int, size: int, shift: int = 1) -> np.ndarray:
        odds = 1 / (np.arange(values) + shift)
        return random.choice(values, size, p=odds / odds.sum())

    sizes = random.integers(6, 15, count)
    total, story = sizes.sum(), np.repeat(zipf(STORIES, count, 20), sizes)
    own = (100 + zipf(VOCABULARY - 100, STORIES * STORY_WORDS, 100)).reshape(STORIES, STORY_WORDS)
    ranks = np.where(
        random.random(total) < 0.5, zipf(VOCABULARY, total), own[story, zipf(STORY_WORDS, total)]
    )
    letters = str.maketrans("0123456789", "etaoinshrd")
    words = np.array([f"w{rank}".translate(letters) for rank in range(VOCABULARY)], object)[ranks].tolist()
    return [" ".join(words[end - size : end]) for end, size in zip(sizes.cumsum(), sizes, strict=True)]


def milliseconds(search: Callable[[Any], object], queries: list[Any]) -> float:
    """The mean for a query, in the best of three rounds."""
    rounds = []
    for _ in range(3):
        started = time.process_time()
        for query in queries:
            search(query)
        rounds.append(time.process_time() - started)
    return 1_000 * min(rounds) / len(queries)


def recall_of(found: list[int], best: set[int]) -> float:
    return len(best.intersection(found)) / min(len(best), LIMIT) if best else float(not found)


def best_of(scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return rows if len(rows) <= LIMIT else rows[np.argpartition(scores, -LIMIT)[-LIMIT:]]


class Exact:
    def __init__(self, texts: list[str]) -> None:
        self.vectoriser = TfidfVectorizer(dtype=np.float32)
        self.by_document = self.vectoriser.fit_transform(texts)
        self.by_term = self.by_document.T.tocsr()  # so that a product reads only the query's terms

    def milliseconds(self, queries: list[str]) -> float:
        """The faster of one query at a time and many at once. Making their vectors is not counted."""
        vectors = self.vectoriser.transform(queries)
        batches = [[vectors[row : row + size] for row in range(0, len(queries), size)] for size in (1, 20)]
        return min(milliseconds(self._search, each) * len(each) / len(queries) for each in batches)

    def search(self, query: str) -> np.ndarray:
        return self._search(self.vectoriser.transform([query]))[0]

    def best(self, query: str) -> set[int]:
        """The best ten, and those that tie with the tenth."""
        scores = self.vectoriser.transform([query]) @ self.by_term
        tenth = best_of(scores.data, scores.data).min(initial=1)
        return set(scores.indices[scores.data >= tenth - 1e-6].tolist())

    def _search(self, vectors: sparse.csr_matrix) -> list[np.ndarray]:
        product = vectors @ self.by_term
        spans = map(slice, product.indptr[:-1], product.indptr[1:])
        return [best_of(product.data[span], product.indices[span]) for span in spans]


class Descent:
    """The paper's search, over several leaves: only their documents are scored, and those exactly."""

    def __init__(self, model: TextClusterer, texts: list[str], exact: Exact) -> None:
        self._topics, self._vectoriser = model.snapshot_.topics, exact.vectoriser
        leaves = self._topics.leaves.unit()
        self._terms, columns = np.unique(leaves.ids, return_inverse=True)
        self._leaves = sparse.csr_matrix((leaves.values, columns, leaves.offsets)).T.tocsr()
        # Filed by the finished tree, which is kinder to it than the leaves that they joined on arrival.
        level = Level(leaves, Vectors.empty())
        parts = (self._vectors(texts[start : start + BATCH]) for start in range(0, len(texts), BATCH))
        homes = np.concatenate([level.nearest(part)[0] for part in parts])
        self._numbers = np.argsort(homes, kind="stable")
        self._edges = np.searchsorted(homes[self._numbers], np.arange(len(leaves) + 1))
        self._documents = exact.by_document[self._numbers]

    def search(self, query: str, leaves: int) -> list[int]:
        nearest = np.argsort(-self._likeness(query))[:leaves]
        rows = np.concatenate([np.arange(self._edges[leaf], self._edges[leaf + 1]) for leaf in nearest])
        scores = self._documents[rows] @ self._vectoriser.transform([query]).toarray()[0]
        return best_of(scores, self._numbers[rows]).tolist()

    def _vectors(self, texts: list[str]) -> Vectors:
        return weighted(Vectors.counting(tokenise(texts)), self._topics.weights)

    def _likeness(self, query: str) -> np.ndarray:
        vectors = self._vectors([query])
        columns = np.minimum(np.searchsorted(self._terms, vectors.ids), len(self._terms) - 1)
        values = vectors.values * (self._terms[columns] == vectors.ids)
        return values @ self._leaves[columns]
