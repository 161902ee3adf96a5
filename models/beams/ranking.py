"""What the forest and the baselines have in common: they put beams in order."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from semiblind.messages.beams import Request
from semiblind.models.arrays import FloatArray, IntArray


class Ranked(NamedTuple):
    """Beams, most promising first and without the serving beam, and their scores from 0 to 1."""

    beams: list[str]
    scores: list[float]


class Ranker(Protocol):
    """A contender."""

    def rank(self, requests: Sequence[Request], depth: int) -> list[Ranked]:
        """Up to `depth` beams for each request."""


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
    requests: Sequence[Request],
    names: NDArray[Any],
    columns: IntArray,
    scores: FloatArray,
    depth: int,
) -> list[Ranked]:
    """Rankings from (requests, depth + 1) columns: the spare one replaces the serving beam."""
    rankings = []
    rows = zip(requests, names[columns].tolist(), scores.round(5).tolist(), strict=True)
    for request, beams, shares in rows:
        serving = request["serving_beam"]
        drop = beams.index(serving) if serving in beams else depth
        del beams[drop : drop + 1], shares[drop : drop + 1]
        rankings.append(Ranked(beams, shares))
    return rankings
