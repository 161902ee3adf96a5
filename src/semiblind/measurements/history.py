"""What a UE's earlier rows say about its present one. No value looks at a later row."""

import numpy as np
import pandas as pd

from semiblind.arrays import FloatArray
from semiblind.measurements.positions import read_steps_m
from semiblind.measurements.reports import carry, codes, rows_before
from semiblind.measurements.table import Table, Values


def derive_history(table: Table, site: Values) -> tuple[Values, dict[str, FloatArray]]:
    """The last serving beam that differed from the present one, and features by request field.

    Without a `time` column, a UE's rows are a second apart.
    """
    serving_beam = table["serving_beam"]
    ue = codes(table["ue"])
    before = rows_before(ue)
    turns = np.asarray(pd.Series(ue).groupby(ue).cumcount(), float)
    time_s: FloatArray = table["time"] if table.has("time") else turns

    def change(values: FloatArray) -> FloatArray:
        return np.where(before >= 0, values - values[before], np.nan)

    is_new = (before < 0) | (serving_beam != serving_beam[before])
    previous = carry(np.where(is_new & (before >= 0), serving_beam[before], ""), ue)
    distance_change_m = change(table.numbers("distance_m"))
    derived = {
        "rsrp_change_db": change(table["serving_rsrp_dbm"]),
        "time_in_beam_s": time_s - carry(np.where(is_new, time_s, np.nan), ue),
        # Distances to two different sites say nothing about the UE's movement.
        "distance_change_m": np.where(site == site[before], distance_change_m, np.nan),
    }
    if (steps_m := read_steps_m(table, before)) is not None:
        elapsed_s = change(time_s)
        derived["x_change_m"], derived["y_change_m"] = steps_m.T
        derived["speed_mps"] = np.hypot(*steps_m.T) / np.where(elapsed_s > 0, elapsed_s, np.nan)
    return previous, derived
