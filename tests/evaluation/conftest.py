import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def walk():
    """Four UEs pass an AP again and again. 28 GHz is 2.6 GHz less 25 dB and a slow shadow."""
    rng, rows = np.random.default_rng(0), np.arange(1600)
    ue, step = rows % 4, rows // 4
    sub6 = -86 + 14 * np.sin(step / 15 + ue) + rng.normal(0, 0.3, len(rows))
    mmwave = sub6 - 25 + 2 * np.sin(step / 47 + 2 * ue)
    return pd.DataFrame(
        {"ue": [f"u{n}" for n in ue], "P_sub6_cell_1": sub6, "P_mmw_cell_1": mmwave}
    )


@pytest.fixture
def street():
    """The best of ten beams follows the position; the sixth to tenth are another site's."""
    x_m = np.random.default_rng(0).uniform(0, 100, 400)
    levels = {f"rsrp_s{n // 5}/{n}": -70 - abs(x_m - 5 - 10 * n) for n in range(10)}
    request = {"serving_beam": "s0/serving", "serving_rsrp_dbm": -110.0, "x_m": x_m, "y_m": 0.0}
    return pd.DataFrame(request | levels)
