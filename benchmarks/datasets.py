"""Public labelled data, read from a folder that the user has filled (see docs/benchmarks.md)."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from d3cas.arrays import Floats, Ints


def shape_set(path: Path) -> tuple[Floats, Ints]:
    """The points of an ARFF file whose last column is the label, with `noise` as -1."""
    lines = [line.strip() for line in path.read_text().splitlines()]
    rows = [line.split(",") for line in lines if line and line[0] not in "%@"]
    names = np.array([row[-1].strip() for row in rows])
    labels = np.where(names == "noise", -1, np.unique(names, return_inverse=True)[1])
    return np.array([row[:-1] for row in rows], dtype=np.float64), labels


def shape_sets(data: Path) -> dict[str, tuple[Floats, Ints]]:
    return {path.stem: shape_set(path) for path in sorted((data / "shapes").glob("*.arff"))}


def kdd_cup(data: Path) -> tuple[Floats, Ints]:
    """The 38 numeric columns, in the original order, and the kind of each connection."""
    table = pd.read_csv(data / "streams" / "kddcup.data_10_percent.gz", header=None)
    return table.select_dtypes("number").to_numpy(np.float64), pd.factorize(table.iloc[:, -1])[0]


def places(path: Path) -> Floats:
    """Latitude and longitude of the rows that have them."""
    return pd.read_csv(path).rename(columns=str.lower)[["latitude", "longitude"]].dropna().to_numpy()


def news_embeddings(data: Path) -> tuple[Floats, Ints]:
    """News-T's titles through all-MiniLM-L6-v2, which is downloaded on first use, and each one's story."""
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    titles, model = pd.read_json(data / "text" / "News-T.jsonl", lines=True), "Xenova/all-MiniLM-L6-v2"
    tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
    tokenizer.enable_padding()
    network, vectors = InferenceSession(hf_hub_download(model, "onnx/model.onnx")), []
    for start in range(0, len(titles), 64):
        encoded = tokenizer.encode_batch(titles["textCleaned"][start : start + 64].tolist())
        ids, mask = (
            np.array([each.ids for each in encoded]),
            np.array([each.attention_mask for each in encoded]),
        )
        tokens = network.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
        vectors.append((tokens * mask[..., None]).sum(axis=1))
    return normalize(np.vstack(vectors)), titles["clusterNo"].to_numpy()
