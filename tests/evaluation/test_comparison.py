import numpy as np
import pytest
from matplotlib.figure import Figure

import semiblind


def test_each_point_is_the_mean_of_its_seeds_and_the_cheapest_is_named(walk):
    comparison = semiblind.compare("decoupling", walk, {"mmwave_budget": [0.3, 0.02]}, seeds=2)
    cheap, dear = comparison.points
    runs = [semiblind.evaluate("decoupling", walk, mmwave_budget=0.3, seed=n) for n in (0, 1)]
    assert dear["accuracy"] == np.mean([run.accuracy for run in runs])
    assert dear["rivals"]["last_class"] == np.mean([run.rivals["last_class"] for run in runs])
    assert comparison.cheapest(cheap["accuracy"]) == {"mmwave_budget": 0.02}
    assert comparison.cheapest(dear["accuracy"]) == {"mmwave_budget": 0.3}
    assert comparison.cheapest(1.0) is None
    lines = {line.get_label(): line for line in comparison.plot(Figure().add_subplot()).lines}
    assert lines.keys() == {"semiblind", *dear["rivals"]}
    assert lines["semiblind"].get_xydata()[1] == pytest.approx(
        [100 * dear["measured_share"], dear["accuracy"]]
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"grid": {"mmwave_budget": [0.1, 0.01]}}, "with mmwave_budget=0.01: .*audit_share"),
        ({"grid": {"budget": [0.1]}}, "no setting 'budget'"),
        ({"grid": {"seed": range(500)}}, "1,500 runs"),
        ({"grid": {"mmwave_budget": []}}, "0 runs"),
        ({"accuracy": 95}, "at most 1"),
    ],
)
def test_a_bad_grid_is_refused_before_the_file_is_read(options, words):
    with pytest.raises(semiblind.UserError, match=words):
        semiblind.compare("decoupling", "no such file.csv", **options)
