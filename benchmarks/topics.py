"""Topics of labelled titles in one pass, beside river's TextClust."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pandas as pd
from river.cluster import TextClust
from river.feature_extraction import BagOfWords
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from d3cas import TextClusterer
from d3cas.text.tokens import tokenise
from d3cas.text.tree import Tree
from d3cas.warm_up import load_text_kernels

Labelled = tuple[list[str], list[int]]


def run(data: Path) -> list[dict[str, Any]]:
    load_text_kernels()
    rows = []
    for name, (texts, truth) in corpora(data):
        with patch.object(Tree, "refines", False):
            unrefined = timed(d3cas, texts, repeats=3)
        results = {"d3cas": timed(d3cas, texts, repeats=3), "d3cas, unrefined": unrefined}
        results["TextClust"] = _, peer_rate = timed(textclust, texts, repeats=1)
        rows += [
            {
                "titles": name,
                "clusterer": clusterer,
                "titles/s": int(round(rate, -1)),
                "ratio": rate / peer_rate,
                "target": 20 if (name, clusterer) == ("News-T", "d3cas") else None,
                "topics": len(set(labels) - {-1}),
                "noise": list(labels).count(-1) / len(texts),
                "NMI": normalized_mutual_info_score(truth, labels),
                "ARI": adjusted_rand_score(truth, labels),
            }
            for clusterer, (labels, rate) in results.items()
        ]
    return rows


def corpora(data: Path) -> Iterator[tuple[str, Labelled]]:
    news = pd.read_json(data / "text" / "News-T.jsonl", lines=True)
    yield "News-T", (news["textCleaned"].tolist(), news["clusterNo"].tolist())
    lines = [line.split("\t") for line in (data / "text" / "thucnews.tsv").read_text().splitlines()]
    yield "THUCNews", ([title for title, _ in lines], [int(channel) for _, channel in lines])


def timed(cluster: Callable[[list[str]], Any], texts: list[str], repeats: int) -> tuple[Any, float]:
    rates = []
    for _ in range(repeats):
        start, labels = time.process_time(), cluster(texts)
        rates.append(len(texts) / (time.process_time() - start))
    return labels, max(rates)


def d3cas(texts: list[str]) -> Any:
    return TextClusterer().fit_predict(texts)


def textclust(texts: list[str]) -> list[int]:
    """Each title is learnt and then labelled. It gets our terms, since river has none for Chinese."""
    model = TextClust(real_time_fading=False, fading_factor=0.005, tgap=200, auto_r=True, sigma=0.5)
    bag, labels = BagOfWords(tokenizer=terms, strip_accents=False), []
    for text in texts:
        words = bag.transform_one(text)
        model.learn_one(words)
        labels.append(-1 if (label := model.predict_one(words)) is None else label)
    return labels


def terms(text: str) -> list[str]:
    if text.isascii():
        return text.split()
    tokens = tokenise([text])
    return [tokens.word(place) for place in range(len(tokens.ids))]
