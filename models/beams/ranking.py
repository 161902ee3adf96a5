"""What the forest and its rivals have in common: they put beams in order."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from semiblind.arrays import Arrays, FloatArray, IntArray
from semiblind.contracts.beams import Request
from semiblind.models.beams.features import (
    NO_LEVEL_BEAMS,
    SERVING,
    Table,
    feature_matrix,
    table_features,
)
from semiblind.models.compiled import compiled, inner

CHUNK_REQUESTS = 128
"""Requests ranked at once: few enough to stay in the processor's cache."""

Ranked = tuple[list[str], list[float]]
"""Beams, most promising first and without the serving beam, and their scores from 0 to 1."""


class Ranker(Protocol):
    """A contender."""

    def rank(self, requests: Sequence[Request], depths: Sequence[int]) -> list[Ranked]:
        """For each request, up to its depth of beams."""


class Model(ABC):
    """A fitted forest, or what stands in for one."""

    def __init__(self, arrays: Arrays, beams: list[str]) -> None:
        self.arrays, self.beams = arrays, beams
        self._scaling = arrays["origin_m"], arrays.get("level_beams", NO_LEVEL_BEAMS)

    @property
    def names(self) -> list[str]:
        """Of its beams."""
        return self.beams

    @abstractmethod
    def votes(self, features: FloatArray) -> FloatArray:
        """(requests, beams), not negative, for rows of `feature_matrix`."""

    def table_votes(self, table: Table, to_model: IntArray) -> FloatArray:
        """The same for a table. With a serving beam that it has never met, it abstains."""
        features = table_features(table, to_model, *self._scaling)
        votes = self.votes(features)
        votes[np.isnan(features[:, SERVING])] = 0
        return votes

    def rank(self, requests: Sequence[Request], depths: Sequence[int]) -> list[Ranked]:
        """By share of the votes, and then by how good a beam is anywhere."""
        numbers = {beam: number for number, beam in enumerate(self.beams)}
        by_prior = self.arrays["prior"].argsort()[::-1]
        names = np.array(self.beams, object)[by_prior]
        rankings: list[Ranked] = []
        for start in range(0, len(requests), CHUNK_REQUESTS):
            chunk = slice(start, start + CHUNK_REQUESTS)
            features = feature_matrix(requests[chunk], numbers, *self._scaling)
            is_serving = by_prior == features[:, [SERVING]]
            votes = np.where(is_serving, 0, self.votes(features)[:, by_prior])
            votes /= np.maximum(votes.sum(axis=1, keepdims=True), 1e-30)
            order = np.argsort(is_serving - votes, kind="stable")
            sizes = np.minimum(depths[chunk], len(names) - is_serving.sum(axis=1))
            rankings += [
                (names[columns[:size]].tolist(), shares[columns[:size]].round(5).tolist())
                for columns, shares, size in zip(order, votes, sizes, strict=True)
            ]
        return rankings


@compiled
def strongest(values: FloatArray, count: int) -> tuple[IntArray, FloatArray]:
    """The columns of each row's `count` highest values, highest first, and those values."""
    shape = len(values), min(count, values.shape[1])
    columns, top = np.empty(shape, np.intp), np.empty(shape, values.dtype)
    for row in range(len(values)):
        for place, column in enumerate(highest(values[row], count)):
            columns[row, place], top[row, place] = column, values[row, column]
    return columns, top


@inner
def highest(values: Any, count: int) -> Any:
    """The places of up to `count` of the highest values, highest first."""
    found, held, bar = np.empty(min(count, len(values)), np.intp), 0, np.nan
    for at, value in enumerate(values[: len(values) if count else 0]):
        if not value <= bar:
            held = min(held + 1, len(found))
            place = held - 1
            while place and values[found[place - 1]] < value:
                found[place] = found[place - 1]
                place -= 1
            found[place] = at
            if held == len(found):
                bar = values[found[-1]]
    return found
