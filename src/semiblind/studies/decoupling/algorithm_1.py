"""The paper's Algorithm 1: an SVM's accuracy and success rate against its training size.

This is the paper's own protocol. Its test rows come after its training rows, but it shuffles those,
so a small training set is drawn from the whole route. No stream can do that.
"""

from dataclasses import dataclass
from itertools import product
from multiprocessing.pool import ThreadPool

import numpy as np
from pydantic import BaseModel
from sklearn.svm import SVC

from semiblind.arrays import BoolArray, FloatArray, IntArray
from semiblind.models.decoupling.kernel import Support, kernel_sums
from semiblind.models.decoupling.paper import (
    PAPER_C,
    PAPER_GAMMA,
    pairwise_terms,
    paper_scaling,
    standardise,
    winners,
)
from semiblind.studies.progress import progress

KERNELS = {"rbf": "RBF", "linear": "linear"}
PAPER_ROWS = 3800
PAPER_TRAINING_ROWS = 3000
PAPER_STEP_ROWS = 50
PAPER_WINDOW_ROWS = 200
SUCCESS_ACCURACY = 0.9
CLAIMED_ACCURACY = 0.95
CLAIMED_TRAINING_ROWS = 350
MAX_WINDOWS = 10


@dataclass(frozen=True)
class Split:
    sizes: range
    """Of the training sets. Each is drawn from the first `sizes[-1]` rows."""
    test_rows: IntArray
    window_rows: int

    @property
    def windows(self) -> int:
        return len(self.test_rows) // self.window_rows


class Score(BaseModel):
    """At one training size: means and standard deviations over the shuffles."""

    accuracy: float
    accuracy_sd: float
    accuracy_lowest: float
    accuracy_highest: float
    success_rate: float
    success_rate_sd: float


class Claim(BaseModel):
    """The RBF kernel where the paper reads off its 95%, over far more shuffles than the curves.

    A few shuffles do much worse than the rest there, so a mean of twenty still depends on the seed.
    """

    training_rows: int
    shuffles: int
    accuracy: float
    accuracy_median: float
    accuracy_lowest: float
    share_reaching_claim: float


Curve = dict[int, Score]
"""By training size."""


def split_rows(rows: int) -> Split:
    """The paper's split, scaled down for fewer rows. Far more are tested in spaced windows."""
    pool = min(rows * PAPER_TRAINING_ROWS // PAPER_ROWS, PAPER_TRAINING_ROWS)
    step = PAPER_STEP_ROWS if pool >= 4 * PAPER_STEP_ROWS else 10
    pool -= pool % step
    paper_windows = (PAPER_ROWS - PAPER_TRAINING_ROWS) // PAPER_WINDOW_ROWS
    window = min((rows - pool) // paper_windows, PAPER_WINDOW_ROWS)
    test_rows = np.arange(pool, rows)
    if len(test_rows) > MAX_WINDOWS * window:
        starts = np.linspace(pool, rows - window, MAX_WINDOWS).astype(int)
        test_rows = (starts[:, None] + np.arange(window)).ravel()
    return Split(range(step, pool + 1, step), test_rows, window)


class Experiment:
    """Fits and tests SVMs on one split. A shuffle depends only on its number and the seed."""

    def __init__(self, features: FloatArray, classes: IntArray, split: Split, seed: int) -> None:
        self._features, self._classes, self._split, self._seed = features, classes, split, seed

    def curve(self, kernel: str, shuffles: int) -> Curve:
        sizes = self._split.sizes
        steps = list(product(range(shuffles), sizes))
        stage = f"Algorithm 1, {KERNELS[kernel]} kernel"
        correct = self._all(kernel, steps, stage).reshape(shuffles, len(sizes), -1)
        return {size: score(correct[:, at], self._split) for at, size in enumerate(sizes)}

    def claim(self, shuffles: int) -> Claim:
        size = min(self._split.sizes, key=lambda size: abs(size - CLAIMED_TRAINING_ROWS))
        steps = [(shuffle, size) for shuffle in range(shuffles)]
        accuracy = self._all("rbf", steps, f"Algorithm 1, {size} rows again").mean(axis=1)
        return Claim(
            training_rows=size,
            shuffles=shuffles,
            accuracy=accuracy.mean(),
            accuracy_median=np.median(accuracy),
            accuracy_lowest=accuracy.min(),
            share_reaching_claim=(accuracy >= CLAIMED_ACCURACY).mean(),
        )

    def _all(self, kernel: str, steps: list[tuple[int, int]], stage: str) -> BoolArray:
        """(steps, test rows), for each shuffle and size. libsvm lets other threads run."""
        with ThreadPool() as pool:
            fits = [pool.apply_async(self._correct, (kernel, *step)) for step in steps]
            return np.array([fit.get() for fit in progress(fits, stage)])

    def _correct(self, kernel: str, shuffle: int, size: int) -> BoolArray:
        order = np.random.default_rng([shuffle, self._seed]).permutation(self._split.sizes[-1])
        known, tested = order[:size], self._split.test_rows
        features, classes = self._features, self._classes
        predicted = _predict(kernel, features[known], classes[known], features[tested])
        return np.asarray(predicted == classes[tested])


def score(correct: BoolArray, split: Split) -> Score:
    """`correct` is (shuffles, test rows). Rows past the last whole window count for accuracy."""
    accuracy = correct.mean(axis=1)
    in_windows = correct[:, : split.windows * split.window_rows]
    by_window = in_windows.reshape(len(correct), split.windows, -1).mean(axis=2)
    success_rate = (by_window > SUCCESS_ACCURACY).mean(axis=1)
    return Score(
        accuracy=accuracy.mean(),
        accuracy_sd=accuracy.std(),
        accuracy_lowest=accuracy.min(),
        accuracy_highest=accuracy.max(),
        success_rate=success_rate.mean(),
        success_rate_sd=success_rate.std(),
    )


def _predict(kernel: str, known: FloatArray, classes: IntArray, tested: FloatArray) -> IntArray:
    if np.ptp(classes) == 0:
        return np.full(len(tested), classes[0])
    # An AP that every training row heard may still be missing from a test row.
    lowest = np.fmin.reduce(known, axis=0)
    known, tested = (np.where(np.isnan(rows), lowest, rows) for rows in (known, tested))
    scaling = paper_scaling(known)
    svm = SVC(kernel=kernel, C=PAPER_C, gamma=PAPER_GAMMA).fit(standardise(known, scaling), classes)
    return vote(svm, standardise(tested, scaling))


def vote(svm: SVC, points: FloatArray) -> IntArray:
    """`svm.predict`, as the learner does it. libsvm's own loop takes as long as the fit."""
    vectors, (dual, intercept) = svm.support_vectors_, pairwise_terms(svm)
    if svm.kernel == "linear":
        sums = points @ (vectors.T @ dual)
    else:
        nowhere, weights = np.zeros((len(points), 2)), np.ascontiguousarray(dual.T, np.float32)
        support = Support.of(vectors, nowhere, svm.gamma, 0.0)
        sums = kernel_sums(np.ascontiguousarray(points), nowhere, tuple(support), weights)
    return winners(sums + intercept, svm.classes_)
