import numpy as np
import pytest
from numpy.testing import assert_array_equal

from semiblind.errors import UserError
from semiblind.measurements.tables.sparse import SparseLevels


def sparse(dense):
    return SparseLevels.of_columns(len(dense), ((np.arange(len(dense)), c) for c in dense.T))


@pytest.mark.parametrize("seed", range(10))
def test_sparse_levels_answer_as_an_array_does(seed):
    rng = np.random.default_rng(seed)
    dense = rng.choice([np.nan, np.nan, np.nan, -90, -80, 0], (30, 4))
    levels, rows, columns = sparse(dense), rng.integers(30, size=12), rng.integers(4, size=30)
    assert_array_equal(levels, dense)
    assert_array_equal(list(levels), dense)
    for index in (3, -1, rows, slice(5, 9), rows[:0]):
        assert_array_equal(levels[index], dense[index])
    assert_array_equal(levels.counts(), np.isfinite(dense).sum(axis=1))
    assert_array_equal(levels.at(columns), dense[np.arange(30), columns])
    assert_array_equal(levels.best([1, 2]), 1 + np.fmax(dense[:, 1:3], -999).argmax(axis=1))


def test_an_array_past_the_limit_is_refused_and_not_made():
    nothing = np.zeros(0, int)
    with pytest.raises(UserError, match="the limit is 200,000,000"):
        np.asarray(SparseLevels((10**6, 4096), nothing, nothing, np.zeros(0)))
