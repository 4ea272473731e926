"""Public labelled data, read from a folder that the user has filled (see docs/benchmarks.md)."""

from pathlib import Path

import numpy as np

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
