"""What the forest and the baselines have in common: they put beams in order."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from semiblind.arrays import FloatArray, IntArray
from semiblind.contracts.beams import Request

Ranked = tuple[list[str], list[float]]
"""Beams, most promising first and without the serving beam, and their scores from 0 to 1."""


class Ranker(Protocol):
    """A contender."""

    def rank(self, requests: Sequence[Request], depths: Sequence[int]) -> list[Ranked]:
        """For each request, up to its depth of beams."""


def strongest(values: FloatArray, count: int) -> tuple[IntArray, FloatArray]:
    """The columns of each row's `count` highest values, highest first, and those values."""
    rows = np.arange(len(values))[:, None]
    # A full sort is quicker than two steps until rows get long.
    if values.shape[1] <= max(count, 256):
        columns = np.argsort(-values)[:, :count]
    else:
        columns = np.argpartition(-values, count)[:, :count]
        columns = columns[rows, np.argsort(-values[rows, columns])]
    return columns, values[rows, columns]


def name_beams(
    names: NDArray[Any], columns: IntArray, scores: FloatArray, depths: Sequence[int]
) -> list[Ranked]:
    """The start of each row of (requests, beams) columns and scores, as lists."""
    scores = np.rint(scores * 1e5) / 1e5
    usual = min(depths)
    rankings = list(
        zip(names.take(columns[:, :usual]).tolist(), scores[:, :usual].tolist(), strict=True)
    )
    for row, depth in enumerate(depths):
        if depth > usual:
            rankings[row] = names.take(columns[row, :depth]).tolist(), scores[row, :depth].tolist()
    return rankings
