import pytest
from scipy.stats import binomtest

from semiblind.models.statistics import clearly_better, share_interval


@pytest.mark.parametrize(("right", "count"), [(0, 1), (7, 10), (190, 200), (200, 200)])
def test_the_interval_is_scipys_wilson_interval(right, count):
    expected = binomtest(right, count).proportion_ci(method="wilson")
    assert share_interval(right, count) == pytest.approx(list(expected), abs=1e-6)


def test_clearly_better_means_that_an_exact_sign_test_agrees():
    pairs = [(wins, losses) for wins in range(40) for losses in range(40)]
    clear = [(wins, losses) for wins, losses in pairs if clearly_better(wins, losses)]
    assert (12, 2) in clear
    assert all(binomtest(w, w + n, alternative="greater").pvalue < 0.03 for w, n in clear)
