"""No signal, and no measurement, are never taken for a level or for each other."""

from math import nan

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from semiblind.errors import UserError
from semiblind.measurements.recordings.beams import read_beams
from semiblind.measurements.recordings.decoupling import read_decoupling
from semiblind.measurements.settings import FileSettings

MARKS = ["0", "-1", "99", "255", "-200", "-999", "-32768", "2147483647", "-inf", "no signal"]


def walk(cell):
    return f"P_sub6_cell_1,P_mmw_cell_1,K_mmw_cell_1\n-70,-90,0\n-105,{cell},-3\n-72,-95,4\n"


@pytest.mark.parametrize("mark", MARKS)
def test_a_mark_stops_decoupling_until_it_is_declared(save, mark):
    with pytest.raises(UserError, match=f'row 3: P_mmw_cell_1 is "{mark}".*--not-heard'):
        read_decoupling(save(walk(mark)))
    band = read_decoupling(save(walk(mark)), FileSettings(not_heard=[mark])).mmwave
    assert_array_equal(band.rsrp_dbm[:].ravel(), [-90, nan, -95])
    assert_array_equal(band.k_db[:].ravel(), [0, nan, 4])
    assert band.measured.all()


@pytest.mark.parametrize("mark", MARKS)
def test_a_mark_is_never_the_best_beam(save, mark):
    path = save(f"serving_beam,rsrp_a/1,rsrp_a/2\na/1,-80,-86\na/1,-81,{mark}\n")
    with pytest.raises(UserError, match=f'"{mark}".*--not-heard'):
        read_beams(path)
    assert_array_equal(read_beams(path, FileSettings(not_heard=mark)).rsrp_dbm[1], [-81, nan])


@pytest.mark.parametrize(
    "rows",
    [
        ["0,-7.5,-12", "-9,0,-14.5", "-11,-6,0"],
        ["2,0,-1", "0,0,-3", "1,-2,0"],
        ["-175.2,-140,-88", "-230.4,-150,-90", "-156,-156,-40"],
        ["31.5,12,8.25", "29,17.5,9", "11,35,14"],
    ],
    ids=["normalised", "relative", "very weak", "above the noise"],
)
def test_real_levels_are_not_taken_for_marks(save, rows):
    recording = read_beams(save("\n".join(["rsrp_a/1,rsrp_a/2,rsrp_a/3", *rows])))
    assert recording.rsrp_dbm[:].tolist() == [list(map(float, row.split(","))) for row in rows]


def sweeps(floor=nan, share=0.0):
    rng = np.random.default_rng(0)
    levels = rng.integers(-110, -70, (60, 5)).astype(float)
    levels[:, 1:][rng.random((60, 4)) < share] = floor
    return pd.DataFrame(levels).add_prefix("rsrp_a/")


@pytest.mark.parametrize(("floor", "share"), [(-140, 0.8), (-120, 0.8), (-156, 0.3)])
def test_a_floor_is_not_heard(floor, share):
    recording = read_beams(sweeps(floor, share))
    assert_array_equal(recording.rsrp_dbm, sweeps(nan, share))
    assert f"floor of {floor} were not heard" in recording.notes[0]


@pytest.mark.parametrize(("lowest", "read"), [(-140, nan), (-100, -100)])
def test_in_dbm_only_the_bottom_of_the_reporting_range_is_a_floor(lowest, read):
    walk = pd.DataFrame({"P_sub6_cell_1": range(-90, -60), "P_mmw_cell_1": lowest})
    band = read_decoupling(walk.assign(P_mmw_cell_2=lowest)).mmwave
    assert_array_equal(band.rsrp_dbm, np.full((30, 2), read))
    assert band.is_measured().all()


@pytest.mark.parametrize("gain_db", [0, 70, 95, 150])
def test_linear_powers_are_refused_until_their_unit_is_given(gain_db):
    levels = sweeps(nan, 0.2) + gain_db
    powers = (10 ** (levels / 10)).fillna(0)
    with pytest.raises(UserError, match="--level-unit linear"):
        read_beams(powers)
    assert_allclose(
        read_beams(powers, FileSettings(level_unit="linear")).rsrp_dbm, levels, atol=1e-9
    )


def test_watts_become_dbm_and_are_never_negative(save):
    path = save("P_sub6_cell_1,P_mmw_cell_1\n1e-11,1e-13\n1e-12,-1\n")
    with pytest.raises(UserError, match=r'row 3: P_mmw_cell_1 is "-1"; expected a linear power'):
        read_decoupling(path, FileSettings(level_unit="watts"))
    recording = read_decoupling(path, FileSettings(level_unit="watts", not_heard=-1))
    assert_allclose(recording.sub6.rsrp_dbm, [[-80], [-90]])
    assert_allclose(recording.mmwave.rsrp_dbm, [[-100], [nan]])


def test_small_levels_may_be_declared_as_db(save):
    path = save("rsrp_a/1,rsrp_a/2\n0.5,2.25\n")
    assert_array_equal(read_beams(path, FileSettings(level_unit="db")).rsrp_dbm, [[0.5, 2.25]])


def test_zeros_among_relative_levels_are_marks(save):
    with pytest.raises(UserError, match="--not-heard 0"):
        read_beams(save("rsrp_a/1,rsrp_a/2,rsrp_a/3\n-12.5,0,0\n-13.1,-9.7,-11\n-14.2,0,-8.8\n"))


def test_a_declared_mark_is_no_value_only_where_it_cannot_be_meant(save):
    path = save("x_m,y_m,cqi,rsrp_a/1,rsrp_a/2\n-999,0,2147483647,-80,-999\n0,0,0,-80,0\n")
    features = read_beams(path, FileSettings(not_heard=[0, -999, 2147483647])).features
    assert_array_equal([features["x_m"], features["cqi"]], [[-999, 0], [nan, 0]])


def test_an_empty_28_ghz_row_needs_its_meaning(save):
    path = save(walk("").replace("-3", ""))
    with pytest.raises(UserError, match=r"row 3: .* 1 of 3 rows.*--empty not-heard"):
        read_decoupling(path)
    assert read_decoupling(path, FileSettings(empty="not-heard")).mmwave.measured.all()
    skipped = read_decoupling(path, FileSettings(empty="not-measured"))
    assert skipped.mmwave.measured is None
    assert skipped.notes[0].startswith("1 row with 28 GHz not measured")


def test_one_empty_ap_among_heard_ones_raises_no_question(save):
    header = "P_sub6_cell_1,P_sub6_cell_2,P_mmw_cell_1,P_mmw_cell_2"
    assert len(read_decoupling(save(f"{header}\n-70,-80,-90,\n-70,-80,,-95\n"))) == 2


def test_every_row_that_is_left_out_is_counted_with_its_reason(save):
    lines = [
        "serving_beam,rsrp_a/1,rsrp_a/2,event",
        ",-80,-90,",
        "a/1,-80,-90,",
        ",,,call",
        "a/1,,-90,",
        ",,,call",
        "a/2,-80,-70,",
        "End of export",
    ]
    path = save("\n".join(lines))
    recording = read_beams(path)
    assert_array_equal(recording.row_of_input, [-1, 0, -1, -1, -1, 1, -1])
    assert [note.replace(f"{path}, ", "") for note in recording.notes] == [
        "1 row left out: closing lines (first: row 8)",
        "2 rows left out: no measurement (first: row 4)",
        "1 row left out: no serving beam has been named yet (first: row 2)",
        "1 row left out: the serving beam has no level, in its own column or in serving_rsrp_dbm "
        "(first: row 5)",
    ]
