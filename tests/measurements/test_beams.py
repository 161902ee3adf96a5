from datetime import date, datetime, time
from math import nan

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from semiblind.errors import UserError
from semiblind.measurements.recordings.beams import read_beams
from semiblind.measurements.settings import FileSettings

TWO_UES = """\
ue,time,serving_beam,distance_m,x_m,y_m,rsrp_a/1,rsrp_a/2,rsrp_b/1
car,10,a/1,100,0,0,-80,-90,
bus,10,b/1,50,500,0,,-99,-70
car,12,a/1,104,6,8,-83,-85,-100
car,13,a/2,107,9,12,-88,-82,-95
bus,15,b/1,60,500,10,,,-71
car,17,b/1,300,9,32,,-92,-90
"""


def timed(*times, heading="time"):
    return f"{heading};serving_beam;rsrp_a/1\n" + "".join(f"{each};a/1;-80\n" for each in times)


def test_a_deepsense_file_is_read_as_pandas_reads_it(data):
    path = data / "beams" / "deepsense_3.csv"
    recording, expected = read_beams(path), pd.read_csv(path)
    assert recording.beams == [f"s0/{beam}" for beam in range(64)]
    assert_allclose(recording.rsrp_dbm, expected.filter(like="rsrp_"))
    assert_allclose(
        recording.features["x_change_m"], expected.groupby("ue")["x_m"].diff(), atol=1e-9
    )


def test_history_comes_from_the_same_ues_earlier_rows(save):
    recording = read_beams(save(TWO_UES))
    assert recording.site == ["a", "b", "a", "a", "b", "b"]
    assert recording.previous_beam == [None, None, None, "a/1", None, "a/2"]
    expected = {
        "serving_rsrp_dbm": [-80, -70, -83, -82, -71, -90],
        "rsrp_change_db": [nan, nan, -3, 1, -1, -8],
        "distance_change_m": [nan, nan, 4, 3, 10, nan],
        "x_change_m": [nan, nan, 6, 3, 0, 0],
        "y_change_m": [nan, nan, 8, 4, 10, 20],
        "speed_mps": [nan, nan, 5, 5, 2, 5],
        "time_in_beam_s": [0, 0, 2, 0, 5, 0],
    }
    for name, values in expected.items():
        assert_array_equal(recording.features[name], values, err_msg=name)


def test_no_feature_looks_at_a_later_row(save):
    whole = read_beams(save(TWO_UES))
    start = read_beams(save("\n".join(TWO_UES.splitlines()[:5])))
    assert start.features.keys() == whole.features.keys()
    for name, values in start.features.items():
        assert_array_equal(values, whole.features[name][:4], err_msg=name)


def test_the_files_own_columns_win_over_derived_ones(save):
    header = "serving_beam,serving_rsrp_dbm,previous_beam,time_in_beam_s,rsrp_a/1"
    recording = read_beams(save(f"{header}\na/1,-75,c/4,9,-80\na/1,,-,,-81\n"))
    assert recording.previous_beam == ["c/4", None]
    assert_array_equal(recording.features["serving_rsrp_dbm"], [-75, -81])
    assert_array_equal(recording.features["time_in_beam_s"], [9, nan])


def at(*places):
    rows = "".join(f"{place},a/1,-80\n" for place in places)
    return "Latitude,Longitude,serving_beam,rsrp_a/1\n" + rows


def test_degrees_become_metres_that_float32_can_tell_apart(save):
    places = "45,179.9995", "45.001,179.9995", "45,-179.9995", "45.000001,179.9995"
    features = read_beams(save(at(*places))).features
    east, north = (np.float32(features[name]) for name in ("x_m", "y_m"))
    # At 45 degrees on WGS 84, a degree is 111,132 m of latitude and 78,847 m of longitude.
    apart_m = np.hypot(east - east[0], north - north[0])
    assert_allclose(apart_m, [0, 111.132, 78.847, 0.111], atol=0.02, rtol=1e-3)
    assert_allclose(features["y_change_m"][1:3], [111.132, -111.132], atol=0.01)
    assert_allclose(features["x_change_m"][1:3], [0, 78.847], atol=0.01)


def test_a_place_has_the_same_metres_in_every_file(save):
    one = read_beams(save(at("48.1,11.5", "48.2,11.6"))).features
    other = read_beams(save(at("47.9,12.1", "48.2,11.6", "48.1,11.5"))).features
    for name in ("x_m", "y_m"):
        assert_array_equal(one[name], other[name][:0:-1])


@pytest.mark.parametrize(
    ("places", "apart_m"),
    [(("50.7499,7.1", "50.7501,7.1"), 22.25), (("0,6.5499", "0,6.5501"), 22.26)],
)
def test_positions_do_not_jump_at_the_edge_of_a_tile(save, places, apart_m):
    features = read_beams(save(at(*places))).features
    assert_allclose(
        np.hypot(np.diff(features["x_m"]), np.diff(features["y_m"])), apart_m, atol=0.03
    )
    assert_allclose(features["speed_mps"][1], apart_m, atol=0.01)


def test_a_receiver_with_no_fix_gives_no_position(save):
    recording = read_beams(save(at("48.1,11.5", "0,0")))
    assert np.isnan(recording.features["x_m"][1])
    assert "no position" in recording.notes[0]


@pytest.mark.parametrize(
    "content",
    [
        timed(1798761600.5, 1798761602),
        timed("0,5", "2"),
        timed("2024-03-01 23:59:59.5", "2024-03-02 00:00:01"),
        timed("2024-03-01T14:00:00.5Z", "2024-03-01T15:00:02+01:00"),
        timed("01/03/2024 14:05:00.5", "01/03/2024 14:05:02"),
        timed("14:05:00.5", "14:05:02"),
        timed("23:59:59.5", "00:00:01"),
        timed("12:59:59.5 PM", "1:00:01 pm"),
        timed("12/01/2024 23:59:59.5", "13/01/2024 00:00:01"),
        timed("1/12/24 11:59:59.5 PM", "1/13/24 12:00:01 AM"),
        timed("1 Mar 2024 23:59:59,5", "2 Mar 2024 00:00:01"),
        timed("2024.03.01_23.59.59.500", "2024.03.02_00.00.01"),
        timed("14:05:00:500", "14:05:02:000"),
        timed("00:05:00.5 +01:00", "00:05:02 +01:00"),
        timed("1 Mar 2024 14:00:00.5 UTC", "1 Mar 2024 15:00:02 UTC+01:00"),
        timed("30.04.2024 23:59:59.5", "01.05.2024 00:00:01"),
        timed("30 Apr 2024 23:59:59.5", "1 May 2024 00:00:01"),
        timed(1700000000500, 1700000002000),
        timed(1700000000500000000, 1700000002000000000),
        timed(500, 2000, heading="Time (ms)"),
        timed("2024-03-01;23:59:59.5", "2024-03-02;00:00:01", heading="Date;Time"),
        {
            "Data": [
                ["Date", "Time", "serving_beam", "rsrp_a/1"],
                [date(2024, 3, 1), time(23, 59, 59, 500_000), "a/1", -80],
                [date(2024, 3, 2), time(0, 0, 1), "a/1", -80],
            ]
        },
        {
            "Data": [
                ["Timestamp", "serving_beam", "rsrp_a/1"],
                [datetime(2024, 3, 1, 14, 5, 0, 500_000), "a/1", -80],
                [datetime(2024, 3, 1, 14, 5, 2), "a/1", -80],
            ]
        },
    ],
)
def test_time_may_be_seconds_or_dates(save, content):
    assert_allclose(read_beams(save(content)).features["time_in_beam_s"], [0, 1.5])


@pytest.mark.parametrize(
    ("time_format", "times"),
    [
        ("%d/%m/%Y %H:%M:%S", ["01/02/2024 23:59:59", "02/02/2024 00:00:02"]),
        ("%Y%m%d%H%M%S", [20240301235959, 20240302000002]),
        ("%M:%S.%f", ["59:58.5", "00:01.5"]),
        ("days", [45352.5, 45352.5 + 3 / 86400]),
    ],
)
def test_a_time_that_needs_its_format_is_refused_and_then_read(save, time_format, times):
    with pytest.raises(UserError, match="--time-format"):
        read_beams(save(timed(*times)))
    recording = read_beams(save(timed(*times)), FileSettings(time_format=time_format))
    assert_allclose(np.diff(recording.time_s), [3], atol=1e-4)


def test_day_numbers_are_not_taken_for_seconds_unless_the_heading_says_so(save):
    times = 45352.5, 45352.50002
    with pytest.raises(UserError, match=r"row 2: time .* day numbers"):
        read_beams(save(timed(*times)))
    recording = read_beams(save(timed(*times, heading="time_s")))
    assert_allclose(recording.features["time_in_beam_s"], [0, 2e-5], atol=1e-9)


def test_column_order_and_letter_case_do_not_change_the_beams(save):
    recording = read_beams(save("RSRP_S0/10,RSRP_S0/2,Serving_Beam\n-10,-2,s0/2\n-10,-2,10\n"))
    assert (recording.beams, recording.serving_beam) == (["s0/2", "s0/10"], ["s0/2", "s0/10"])
    assert_array_equal(recording.rsrp_dbm[0], [-2, -10])


def test_users_can_name_their_beam_columns(save):
    columns = {"rsrp_roof/*": "Beam *", "serving_beam": "SSB"}
    recording = read_beams(save("SSB,Beam 0,Beam 1\n1,-90,-80\n"), FileSettings(columns=columns))
    assert (recording.beams, recording.serving_beam) == (["roof/0", "roof/1"], ["roof/1"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Beam 1,Beam 2\n7,12\n", "numbers and no levels"),
        ("serving_beam,rsrp_a/1,rsrp_b/1\n1,-80,-80\n", "row 2: serving_beam .* SITE/BEAM"),
        ("serving_beam,rsrp_a/1,rsrp_a/2\na/1,,-80\n", "no row that can be used: .* has no level"),
        ("serving_beam,distance_m,rsrp_a/1\na/1,-5,-80\n", 'row 2: distance_m is "-5"'),
        (timed("14:05:00", "2024-03-01 14:05:01"), 'row 3: time is "2024'),
        (timed("2024-03-01 14:05:01", "14:05:02"), 'row 3: time is "14:05:02"'),
        (timed("13/01/2024 10:00", "01/14/2024 10:00"), "day and month"),
        (timed(5, "noon"), 'row 3: time is "noon"'),
    ],
)
def test_a_bad_beam_recording_is_refused_with_the_cause(save, content, message):
    with pytest.raises(UserError, match=message):
        read_beams(save(content))
