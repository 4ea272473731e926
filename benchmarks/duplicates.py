"""Bulk mail among ordinary mail, beside datasketch and the cluster-tree paper's own method."""

import re
import string
import time
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from datasketch import MinHash, MinHashLSH
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from d3cas import find_duplicates
from d3cas.arrays import Ints
from d3cas.text.documents import Documents
from d3cas.text.tree import BLOCK, LEAST_SIMILARITY, Tree
from d3cas_services.common.tables.mailboxes import read_items

LENGTHS = (655, 1_364, 5_840, 11_150)  # bytes, as in the paper
_PAPERS_COSINE = 0.8


def run(data: Path, copies: int = 9_900, lengths: tuple[int, ...] = LENGTHS) -> list[dict[str, Any]]:
    ordinary, spam = (mails(data / "mail", kind) for kind in ("easy-ham", "spam"))
    methods = {"d3cas": find_duplicates, "datasketch": datasketch, "paper": paper}
    for method in methods.values():
        method(ordinary[:50])  # loads the kernels
    rows, random = [], Random(0)
    for length in lengths:
        starts = (text[:length] for text in spam if len(text) >= length)
        template = next(start for start in starts if len(start.split()) >= length / 8)  # prose, not code
        exact = score(find_duplicates, ordinary, [template] * copies)
        rows.append({"bytes": length, "copies": "exact", "method": "d3cas"} | exact | _speed(None, None))
        bulk = [vary(template, random) for _ in range(copies)]
        results = {name: score(methods[name], ordinary, bulk) for name in ("d3cas", "datasketch")}
        # Comparing all within a leaf can take quadratic time.
        results["paper, a tenth of the copies"] = score(paper, ordinary, bulk[: copies // 10])
        rows += [
            {"bytes": length, "copies": "varied", "method": name}
            | result
            | _speed(result["mails/s"] / results["datasketch"]["mails/s"], 5 if name == "d3cas" else None)
            for name, result in results.items()
        ]
    return rows


def _speed(ratio: float | None, target: int | None) -> dict[str, Any]:
    return {"ratio": ratio, "target": target}


def mails(folder: Path, kind: str) -> list[str]:
    items = (item for path in sorted(folder.glob(f"*_{kind}-*")) for item in read_items(path))
    return [item.text for item in items if not item.name.endswith("cmds")]


def vary(text: str, random: Random) -> str:
    """With its own name and link, and 5% of its words changed."""

    def word() -> str:
        return "".join(random.choices(string.ascii_lowercase, k=7))

    words = text.split()
    for place in random.sample(range(len(words)), round(0.05 * len(words))):
        words[place] = word()
    return f"Dear {word()} {word()},\n{' '.join(words)}\nhttp://{word()}.example/{word()}"


def score(method: Callable[[list[str]], Ints], background: list[str], bulk: list[str]) -> dict[str, Any]:
    texts = background + bulk
    order, labels = np.random.default_rng(0).permutation(len(texts)), np.empty(len(texts), np.int64)
    start = time.process_time()
    labels[order] = method([texts[row] for row in order])
    seconds, found = time.process_time() - start, labels[len(background) :]
    return {
        "caught %": 100 * np.bincount(found[found >= 0]).max(initial=0) / len(bulk),
        "ordinary mails grouped": int((labels[: len(background)] >= 0).sum()),
        "wrongly %": 100 * len(wrongly_grouped(texts, labels, len(background))) / len(background),
        "mails/s": int(round(len(texts) / seconds, -1)),
    }


def wrongly_grouped(texts: list[str], labels: Ints, first: int) -> list[int]:
    """Those of the first texts with which no other of their group has a Jaccard similarity of 0.3."""

    def has_copy(row: int) -> bool:
        own = shingles(texts[row])
        others = (
            shingles(texts[other]) for other in np.flatnonzero(labels == labels[row])[:500] if other != row
        )
        return any(len(own & other) >= 0.3 * len(own | other) for other in others)

    return [row for row in range(first) if labels[row] >= 0 and not has_copy(row)]


def shingles(text: str) -> set[str]:
    words = re.findall(r"\w+", text.lower())
    return {" ".join(words[start : start + 3]) for start in range(max(len(words) - 2, 1))}


def datasketch(texts: list[str]) -> Ints:
    """A text is indexed only if it matches none, which spares datasketch quadratic time on the copies."""
    index, pairs = MinHashLSH(threshold=0.5, num_perm=128), []
    encoded = ([shingle.encode() for shingle in shingles(text)] for text in texts)
    for row, signature in enumerate(MinHash.generator(encoded, num_perm=128)):
        matches = index.query(signature)
        pairs += [(row, match) for match in matches]
        if not matches:
            index.insert(row, signature)
    return components(np.array(pairs, np.int64).reshape(-1, 2), len(texts))


def paper(texts: list[str]) -> Ints:
    """Single link by cosine inside each leaf of the cluster tree. The tree is large enough to evict none."""
    tree, blocks, leaves = Tree(LEAST_SIMILARITY, len(texts)), [], []
    tree.refines = False  # the paper looks for copies before it refines
    for start in range(0, len(texts), BLOCK):
        blocks.append(Documents.of(texts[start : start + BLOCK], 0.0))
        tree.insert(blocks[-1], np.ones(len(blocks[-1])))
        leaves.append(tree.recent.leaf[-len(blocks[-1]) :])
    # Not weighted by rarity, which would make a flood of copies count only by the words that differ.
    counts, leaf = Documents.join(blocks).counts, np.concatenate(leaves)
    vectors = counts.with_values(1 + np.log(counts.values)).unit()
    matrix = csr_array((vectors.values, np.unique(vectors.ids, return_inverse=True)[1], vectors.offsets))
    pairs = [np.zeros((0, 2), np.int64)]
    for members in (np.flatnonzero(leaf == one) for one in np.unique(leaf)):
        unlinked = members
        while len(unlinked) > 1:  # a breadth-first search, which compares only what is not yet linked
            first, frontier, unlinked = unlinked[0], unlinked[:1], unlinked[1:]
            while len(frontier) and len(unlinked):
                cosines = (matrix[unlinked] @ matrix[frontier[:100]].T).toarray()
                near = cosines.max(axis=1) >= _PAPERS_COSINE
                pairs.append(np.column_stack([np.full(near.sum(), first), unlinked[near]]))
                frontier, unlinked = np.append(frontier[100:], unlinked[near]), unlinked[~near]
    return components(np.concatenate(pairs), len(texts))


def components(pairs: Ints, count: int) -> Ints:
    groups = connected_components(coo_array((np.ones(len(pairs)), pairs.T), shape=(count, count)))[1]
    return np.where(np.bincount(groups)[groups] > 1, groups, -1)
