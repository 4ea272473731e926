"""One level of Ding, Lin and Ni's cluster tree: each item joins its most similar centroid, or starts one.

Documents join leaves in this way, and leaves join topics. The centroids are held term by term, so an item is
compared only with those that share a term with it, and the best of them is found exactly.

Similarity is the cosine, with the term that adds most to it counted half. A centroid often leans on one word,
and by the plain cosine any text with that word would join it.
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Hashes, Ints, Singles
from ..compiled import hot_kernel, kernel, step
from .vectors import Vectors

_STAY = 1.05  # an item moves only to a centroid that is this much more similar
_DUST = 1e-4  # of an item's own value: what rounding leaves when it is taken out


class _Items(NamedTuple):
    offsets: Ints
    ids: Hashes
    values: Singles


class _Postings(NamedTuple):
    """A chain of nodes for each place in a hash table of terms. A node is one centroid's sum for one term."""

    head: Ints
    next_node: Ints
    term: Hashes
    centroid: Ints
    value: Floats
    squares: Floats  # for each centroid, its squared length
    dots: Floats  # zero between searches
    peaks: Floats  # the greatest product in each of `dots`
    met: Ints
    used: Ints  # two counters: nodes, and centroids


class Level:
    """Centroids are sums of unit vectors, each times its weight."""

    def __init__(self, centroids: Vectors, items: Vectors, turns: int = 1) -> None:
        """Room is made for each of `items` to be added `turns` times. Kernels do not check it."""
        nodes = len(centroids.ids) + turns * len(items.ids)
        count = len(centroids) + turns * len(items)
        self._postings = _Postings(
            np.full(1 << (len(centroids.ids) + len(items.ids)).bit_length(), -1),
            np.empty(nodes, np.int64),
            np.empty(nodes, np.uint32),
            np.empty(nodes, np.int64),
            np.empty(nodes),
            np.zeros(count),
            np.zeros(count),
            np.zeros(count),
            np.empty(count + 1, np.int64),
            np.zeros(2, np.int64),
        )
        _load(self._postings, _Items(*centroids.columns))

    def __len__(self) -> int:
        return int(self._postings.used[1])

    def put(self, items: Vectors, weights: Floats, homes: Ints) -> None:
        """Add each item that has a home to that centroid."""
        _put(self._postings, _Items(*items.columns), weights, homes)

    def settle(self, items: Vectors, weights: Floats, homes: Ints, least: float) -> Floats:
        """Give each item its best home, and return its similarity there. Mutates `homes`.

        One that has a home is taken out of it first. That is the paper's second phase, against drift.
        """
        similarities = np.zeros(len(items))
        _settle(self._postings, _Items(*items.columns), weights, homes, least, similarities)
        return similarities

    def nearest(self, items: Vectors) -> tuple[Ints, Floats]:
        """Each item's most similar centroid, or -1, and the similarity. Safe on many threads."""
        postings = self._postings._replace(
            dots=np.zeros(len(self)), peaks=np.zeros(len(self)), met=np.empty(len(self) + 1, np.int64)
        )
        homes, similarities = np.empty(len(items), np.int64), np.empty(len(items))
        _nearest_all(postings, _Items(*items.columns), homes, similarities)
        return homes, similarities

    def centroids(self) -> Vectors:
        return Vectors(*_unload(self._postings))


@hot_kernel
def _load(postings: _Postings, centroids: _Items) -> None:
    for centroid in range(len(centroids.offsets) - 1):
        for place in range(centroids.offsets[centroid], centroids.offsets[centroid + 1]):
            postings.value[_new_node(postings, centroids.ids[place], centroid)] = centroids.values[place]
            postings.squares[centroid] += float(centroids.values[place]) ** 2
    postings.used[1] = len(centroids.offsets) - 1


@kernel
def _unload(postings: _Postings) -> tuple[Ints, Hashes, Singles]:
    nodes, offsets = postings.used[0], np.zeros(postings.used[1] + 2, np.int64)
    for node in range(nodes):
        offsets[postings.centroid[node] + 2] += 1
    for centroid in range(2, len(offsets)):
        offsets[centroid] += offsets[centroid - 1]
    ids, values = np.empty(nodes, np.uint32), np.empty(nodes, np.float32)
    for node in range(nodes):
        place = offsets[postings.centroid[node] + 1]
        ids[place], values[place] = postings.term[node], postings.value[node]
        offsets[postings.centroid[node] + 1] += 1
    return offsets[:-1].copy(), ids, values


@hot_kernel
def _put(postings: _Postings, items: _Items, weights: Floats, homes: Ints) -> None:
    for item in range(len(homes)):
        if homes[item] >= 0:
            _add(postings, items, item, weights[item], homes[item])


@hot_kernel
def _settle(
    postings: _Postings, items: _Items, weights: Floats, homes: Ints, least: float, similarities: Floats
) -> None:
    for item in range(len(homes)):
        home = homes[item]
        if items.offsets[item] == items.offsets[item + 1]:
            continue
        if home >= 0:
            _add(postings, items, item, -weights[item], home)
        best, similarity = _nearest(postings, items, item, home)
        if similarity < least and home >= 0 and postings.squares[home] < (1e-3 * weights[item]) ** 2:
            best = home  # it was alone there
        elif similarity < least:
            best, postings.used[1] = postings.used[1], postings.used[1] + 1
        _add(postings, items, item, weights[item], best)
        homes[item], similarities[item] = best, similarity


@hot_kernel
def _nearest_all(postings: _Postings, items: _Items, homes: Ints, similarities: Floats) -> None:
    for item in range(len(homes)):
        homes[item], similarities[item] = _nearest(postings, items, item, -1)


@step
def _nearest(postings: _Postings, items: _Items, item: int, favoured: int) -> tuple[int, float]:
    count = 0
    for place in range(items.offsets[item], items.offsets[item + 1]):
        term = items.ids[place]
        node = postings.head[term & len(postings.head) - 1]
        while node >= 0:
            product = postings.value[node] * items.values[place]
            if postings.term[node] == term and product > 0:
                centroid = postings.centroid[node]
                postings.met[count] = centroid
                count += postings.dots[centroid] == 0
                postings.dots[centroid] += product
                postings.peaks[centroid] = max(postings.peaks[centroid], product)
            node = postings.next_node[node]
    best, greatest = -1, 0.0
    for centroid in postings.met[:count]:
        dot, postings.dots[centroid] = postings.dots[centroid], 0
        peak, postings.peaks[centroid] = postings.peaks[centroid], 0
        similarity = (dot - peak / 2) / max(math.sqrt(postings.squares[centroid]), dot)
        similarity *= _STAY if centroid == favoured else 1
        if similarity > greatest:
            best, greatest = centroid, similarity
    return best, min(greatest, 1.0)


@hot_kernel
def _add(postings: _Postings, items: _Items, item: int, weight: float, centroid: int) -> None:
    """A negative weight takes the item out. Its weakest terms may have been dropped meanwhile."""
    for place in range(items.offsets[item], items.offsets[item + 1]):
        term, change = items.ids[place], weight * items.values[place]
        node = postings.head[term & len(postings.head) - 1]
        while node >= 0 and not (postings.centroid[node] == centroid and postings.term[node] == term):
            node = postings.next_node[node]
        if node < 0 and weight <= 0:
            continue
        if node < 0:
            node = _new_node(postings, term, centroid)
        before = postings.value[node]
        after = before + change if before + change > -_DUST * change else 0.0
        postings.value[node] = after
        postings.squares[centroid] = max(postings.squares[centroid] + after * after - before * before, 0.0)


@step
def _new_node(postings: _Postings, term: int, centroid: int) -> int:
    node, chain = postings.used[0], term & len(postings.head) - 1
    postings.used[0] += 1
    postings.term[node], postings.centroid[node], postings.value[node] = term, centroid, 0
    postings.next_node[node], postings.head[chain] = postings.head[chain], node
    return int(node)
