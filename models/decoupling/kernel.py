"""How alike two reports are: RBF, times 1 - share + share / (1 + their distance squared)."""

from typing import Any, NamedTuple, Self

import numpy as np

from semiblind.arrays import FloatArray
from semiblind.models.compiled import compiled, inner


class Support(NamedTuple):
    """Support vectors, laid out for -gamma |x - s|^2 = 2 gamma x.s - gamma |s|^2 - gamma |x|^2."""

    gamma: float
    position_share: float
    slopes: FloatArray
    """(features, vectors): 2 gamma s."""
    norms: FloatArray
    """(vectors,): -gamma |s|^2."""
    places: FloatArray
    """(2, vectors)."""

    @classmethod
    def of(cls, points: FloatArray, places: FloatArray, gamma: float, share: float) -> Self:
        """With a row for each vector in `points` and `places`."""
        points = points.astype(float)
        parts = 2 * gamma * points.T, -gamma * (points**2).sum(axis=1), places.T
        return cls(gamma, share, *(np.ascontiguousarray(part, np.float32) for part in parts))


def kernel_matrix(left: FloatArray, right: FloatArray, gamma: float, share: float) -> FloatArray:
    """(left, right), for scikit-learn. The last two columns of each are the place."""
    support = Support.of(right[:, :-2], right[:, -2:], gamma, share)
    return _kernel_rows(left[:, :-2].copy(), left[:, -2:].copy(), tuple(support))


def warm_up_kernel() -> None:
    """Compile it, or load it from the cache."""
    points = np.zeros((0, 2))
    support = Support.of(points, points, 1.0, 0.0)
    kernel_sums(points, points, tuple(support), support.places)


@compiled
def kernel_sums(
    points: FloatArray, places: FloatArray, arrays: Any, dual: FloatArray
) -> FloatArray:
    """(reports, outputs), for a `Support` as a plain tuple and (outputs, vectors) weights."""
    support = Support(*arrays)
    sums, kernel = np.empty((len(points), len(dual))), np.empty(len(support.norms), np.float32)
    for row in range(len(points)):
        _fill(kernel, points[row], places[row], support)
        for output in range(len(dual)):
            total = np.float32(0)
            for vector in range(len(kernel)):
                total += kernel[vector] * dual[output, vector]
            sums[row, output] = total
    return sums


@compiled
def _kernel_rows(points: FloatArray, places: FloatArray, arrays: Any) -> FloatArray:
    support = Support(*arrays)
    rows = np.empty((len(points), len(support.norms)), np.float32)
    for row in range(len(points)):
        _fill(rows[row], points[row], places[row], support)
    return rows


@inner
def _fill(kernel: FloatArray, point: FloatArray, place: FloatArray, support: Support) -> None:
    """An AP that was not reported scales to 0, so the cost follows the report, not the cluster."""
    one, share, squares = np.float32(1), np.float32(support.position_share), 0.0
    for vector in range(len(kernel)):
        kernel[vector] = support.norms[vector]
    for column in range(len(point)):
        x = np.float32(point[column])
        if x != 0:
            squares += float(x * x)
            for vector in range(len(kernel)):
                kernel[vector] += x * support.slopes[column, vector]
    for vector in range(len(kernel)):
        kernel[vector] = _exp(kernel[vector] - np.float32(support.gamma * squares))
    if share != 0:
        east, north = np.float32(place[0]), np.float32(place[1])
        for vector in range(len(kernel)):
            apart = east - support.places[0, vector], north - support.places[1, vector]
            kernel[vector] *= one - share + share / (one + apart[0] ** 2 + apart[1] ** 2)


@inner
def _exp(power: np.float32) -> np.float32:
    """To 5 digits, for powers up to 0. Unlike `exp`, this compiles to vector instructions."""
    one, x = np.float32(1), min(max(power, np.float32(-24)), np.float32(0)) * np.float32(1 / 32)
    y = np.float32(1 / 24) + x * (np.float32(1 / 120) + x * np.float32(1 / 720))
    y = one + x * (one + x * (np.float32(1 / 2) + x * (np.float32(1 / 6) + x * y)))
    for _ in range(5):
        y *= y
    return y
