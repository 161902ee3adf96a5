"""Rows that belong together make one report, and no others do."""

from math import nan

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from semiblind.errors import UserError
from semiblind.measurements.recordings.beams import read_beams
from semiblind.measurements.recordings.decoupling import read_decoupling
from semiblind.measurements.settings import FileSettings


def scan(period_s, spread_s):
    """40 sweeps of two scanners, each of which hears 4 beams of 6."""
    rng, rows = np.random.default_rng(0), []
    for sweep in range(40):
        for ue in "ab":
            late_s = [0, *np.sort(rng.uniform(0, spread_s, 2)), spread_s]
            for beam, late in zip(rng.permutation(6), late_s, strict=False):
                rows.append((ue, 1.7e9 + sweep * period_s + late, 7, beam, rng.uniform(-99, -70)))
    return pd.DataFrame(rows, columns=["ue", "time", "pci", "ssb", "rsrp"])


@pytest.mark.parametrize(
    ("period_s", "spread_s", "window_s"),
    [(2, 0.02, None), (0.05, 0.02, None), (0.005, 0, None), (2, 0.1, None), (2, 0.6, 0.6)],
)
def test_a_sweep_that_is_stamped_over_some_time_is_one_report(period_s, spread_s, window_s):
    spread = read_beams(scan(period_s, spread_s), FileSettings(join_window_s=window_s))
    at_once = read_beams(scan(period_s, 0), FileSettings(join_window_s=0))
    assert (len(spread), spread.ue) == (80, at_once.ue)
    assert_array_equal(spread.rsrp_dbm, at_once.rsrp_dbm)
    assert_array_equal(spread.time_s, at_once.time_s)
    assert ("320 rows make 80 reports" in spread.notes[0]) == (spread_s > 0)


def test_a_real_scanners_sweeps_are_found_again_when_their_times_are_spread(data):
    path = data / "field" / "rome_ssb.csv.gz"
    rows = pd.read_csv(path, parse_dates=["time"])
    rows["time"] += pd.to_timedelta(np.random.default_rng(0).integers(21, size=len(rows)), "ms")
    assert_array_equal(read_beams(rows).rsrp_dbm, read_beams(path).rsrp_dbm)


PHONES = {
    "wide": ("time,P_sub6_cell_1,P_mmw_cell_1", "{t},{dbm},", "{t},,{dbm}"),
    "long": ("time,pci,band,rsrp", "{t},1,LTE,{dbm}", "{t},1,n260,{dbm}"),
    "ranked": (
        "time,band,serving_pci,serving_rsrp,neighbour_1,neighbour_rsrp_1",
        "{t},LTE,1,{dbm},2,-119",
        "{t},n260,1,{dbm},2,-119",
    ),
}


def phone_log(layout, *late_s):
    header, lte, nr = PHONES[layout]
    rows = [
        f"{lte.format(t=second, dbm=-70 - second)}\n{nr.format(t=second + late, dbm=-90 - second)}"
        for second, late in enumerate(late_s)
    ]
    return "\n".join([header, *rows])


@pytest.mark.parametrize("layout", PHONES)
@pytest.mark.parametrize("late_s", [0, 0.04, -0.04])
def test_a_phones_two_radios_make_one_report(save, layout, late_s):
    recording = read_decoupling(save(phone_log(layout, *[late_s] * 3)))
    assert_array_equal(recording.sub6.rsrp_dbm[:][:, 0], [-70, -71, -72])
    assert_array_equal(recording.mmwave.rsrp_dbm[:][:, 0], [-90, -91, -92])


@pytest.mark.parametrize("layout", PHONES)
@pytest.mark.parametrize("first_late_s", [0.3, 0.01])
def test_bands_that_are_mostly_further_apart_need_the_window(save, layout, first_late_s):
    path = save(phone_log(layout, first_late_s, 0.3, 0.3))
    with pytest.raises(UserError, match=r"of the 3 reports with 28 GHz .* --join-window-s"):
        read_decoupling(path, FileSettings(empty="not-heard"))
    assert len(read_decoupling(path, FileSettings(join_window_s=0.3))) == 3


def test_a_row_with_no_level_neither_parts_a_report_nor_changes_an_earlier_one(save):
    rows = ["0,a/1,-80,", "0.01,a/1,,", "0.02,,,-90", "0.05,a/2,,", "1,,-81,", "1.02,,,-91"]
    recording = read_beams(save("\n".join(["time,serving_beam,rsrp_a/1,rsrp_a/2", *rows])))
    assert_array_equal(recording.rsrp_dbm, [[-80, -90], [-81, -91]])
    assert recording.serving_beam == ["a/1", "a/2"]


@pytest.mark.parametrize("rows", ["0,-80,,\n0.01,-81,-90,", "0,-80,,all\n0.01,,-90,all"])
def test_a_level_given_again_or_a_whole_row_starts_a_report_in_any_window(save, rows):
    path = save(f"time,rsrp_a/1,rsrp_a/2,reported\n{rows}\n")
    assert_allclose(read_beams(path, FileSettings(join_window_s=5)).time_s, [0, 0.01])


def test_a_survey_has_a_report_for_each_place(save):
    rows = ["50,8,1,-80", "50,8,2,-90", "50,8.001,3,-70", "50,8.001,2,-91"]
    path = save("\n".join(["lat,lon,pci,rsrp", *rows]))
    with pytest.raises(UserError, match="--column report=lat --column lat=lat"):
        read_beams(path)
    recording = read_beams(path, FileSettings(columns={"report": "lat", "lat": "lat"}))
    assert_array_equal(recording.rsrp_dbm, [[-80, -90, nan], [nan, -91, -70]])
    assert_allclose(recording.features["x_change_m"][1], 71.7, atol=0.1)
