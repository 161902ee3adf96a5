"""The shapes in which drive-test tools, scanners and xApps write measurements."""

from math import nan

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from semiblind.errors import UserError
from semiblind.measurements.recordings.beams import read_beams
from semiblind.measurements.recordings.decoupling import read_decoupling
from semiblind.measurements.settings import FileSettings
from tests.measurements.conftest import zipped

EVENT_LOG = """\
Time,Latitude,Longitude,PCI (pcell),RSRP (pcell),PCI (det) - 1,PCI (det) - 2,RSRP (det) - 1,RSRP (det) - 2
09:00:00.100,60.2,24.9,,,,,,
09:00:00.400,,,110.0,,,,,
09:00:01.000,,,,-81,,,,
09:00:01.000,,,,,364,40,-86,-93
09:00:02.000,,,,-83,40,,-84,
09:00:02.500,60.201,24.9,40,,,,,
09:00:03.000,,,,-80,110,364,-88,-89
"""  # noqa: E501
EVENT_COLUMNS = {
    "serving_beam": "PCI (pcell)",
    "serving_rsrp_dbm": "RSRP (pcell)",
    "neighbour_*": "PCI (det) - *",
    "neighbour_rsrp_*": "RSRP (det) - *",
}


def test_an_event_log_with_ranked_neighbours_becomes_sweeps_of_cells(save):
    recording = read_beams(save(EVENT_LOG), FileSettings(columns=EVENT_COLUMNS))
    assert recording.beams == ["cell/40", "cell/110", "cell/364"]
    assert_array_equal(recording.rsrp_dbm, [[-93, -81, -86], [-84, -83, nan], [-80, -88, -89]])
    assert recording.serving_beam == ["cell/110", "cell/110", "cell/40"]
    assert recording.features["y_change_m"][1:].round().tolist() == [0, 111]
    assert_array_equal(recording.row_of_input, [-1, -1, 0, 0, 1, -1, 2])
    assert recording.reported == "strongest"


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"rsrp_nb/*": "RSRP (det) - *"}, "no serving beam .* is among the columns"),
        ({"neighbour_rsrp_*": "RSRP (det) - *"}, "but no column that says whose level"),
    ],
)
def test_places_in_a_list_are_never_scored_as_cells(save, columns, message):
    serving = {name: theirs for name, theirs in EVENT_COLUMNS.items() if "*" not in name}
    with pytest.raises(UserError, match=message):
        read_beams(save(EVENT_LOG), FileSettings(columns=serving | columns))


def test_a_line_may_end_after_the_last_neighbour_heard(save):
    header = (
        "serving_beam,serving_rsrp_dbm,neighbour_1,neighbour_rsrp_1,neighbour_2,neighbour_rsrp_2"
    )
    recording = read_beams(save(f"{header}\n1,-80,2,-85\n1,-81,3,-86,,-90\n"))
    assert_array_equal(recording.rsrp_dbm, [[-80, -85, nan], [-81, nan, -86]])
    assert recording.notes[0].startswith("1 level left out: no cell is named")


RANKED = "serving_pci,serving_rsrp,neighbour_1,neighbour_rsrp_1,neighbour_rsrq_1"
MORE = [[1, -80, 2, -85, -9], [1, -81, 3, -86, -9, 2, -90, -9, 4, -95, -9]]


@pytest.mark.parametrize(
    "content",
    [
        f"{RANKED}\n1,-80,2,-85,-9\n1,-81,3,-86,-9,2,-90,-9,4,-95,\n",
        f"{RANKED},,,,,,\n1,-80,2,-85,-9,,,,,,\n1,-81,3,-86,-9,2,-90,-9,4,-95,-9\n",
        {"Data": [RANKED.split(","), *MORE]},
    ],
    ids=["as written", "from a spreadsheet", "workbook"],
)
def test_the_last_neighbours_columns_may_repeat_past_the_header(save, content):
    assert_array_equal(
        read_beams(save(content)).rsrp_dbm, [[-80, -85, nan, nan], [-81, -90, -86, -95]]
    )


@pytest.mark.parametrize("row", ["1,-80,2,-85,-9,3", "1,-80,5,2,-85,5,-9,5"])
def test_other_cells_past_the_header_are_refused(save, row):
    with pytest.raises(UserError, match="row 2: it goes on after neighbour_rsrq_1"):
        read_beams(save(f"{RANKED}\n{row}\n"))


@pytest.mark.parametrize("serving_dbm", ["-80", ""])
@pytest.mark.parametrize(("heading", "a", "b"), [("arfcn", 1850, 3050), ("band", "n3", "n7")])
def test_ranked_neighbours_are_on_the_carrier_of_their_row(save, serving_dbm, heading, a, b):
    header = f"{heading},serving_pci,serving_rsrp,neighbour_1,neighbour_rsrp_1"
    rows = [f"{carrier},1,{serving_dbm},2,-90,1,-80" for carrier in (a, b)]
    recording = read_beams(save("\n".join([header, *rows])))
    assert recording.serving_beam == [f"cell/1@{a}", f"cell/1@{b}"]
    assert recording.heard_dbm(1) == {f"cell/1@{b}": -80, f"cell/2@{b}": -90}


def test_a_neighbour_with_an_empty_carrier_is_on_the_serving_cells(save):
    header = "serving_pci,serving_rsrp,arfcn,neighbour_1,neighbour_rsrp_1,neighbour_arfcn_1"
    recording = read_beams(save(f"{header}\n1,-80,100,2,-90,\n1,-80,100,2,-91,200\n"))
    assert recording.beams == ["cell/1@100", "cell/2@100", "cell/2@200"]


def test_a_missing_carrier_or_beam_is_the_cells_only_one(save):
    rows = ["0,1,0,1850,-80", "0,2,4,3050,-90", "1,1,0,,-81", "1,2,,3050,-91"]
    recording = read_beams(save("\n".join(["time,pci,ssb,arfcn,rsrp", *rows])))
    assert recording.beams == ["1@1850/0", "2@3050/4"]
    assert_array_equal(recording.rsrp_dbm, [[-80, -90], [-81, -91]])


def test_two_columns_that_could_name_the_cell_need_a_choice(save):
    path = save("time,Cell,PCI,rsrp\n0,serving,4,-80\n0,neighbour,9,-90\n")
    with pytest.raises(UserError, match="--column cell=Cell or --column cell=PCI"):
        read_beams(path)
    recording = read_beams(path, FileSettings(columns={"cell": "PCI", "serving": "Cell"}))
    assert (recording.beams, recording.serving_beam) == (["cell/4", "cell/9"], ["cell/4"])


def test_a_long_table_in_any_order_gives_a_sweep_for_each_ue_and_time(save):
    rows = ["b,1,47,0,-70,1", "a,0,31,,-77,1", "a,0,31,0,-82,0", "a,1,31,1,-85,0"]
    rows += ["a,0,31,1,-78,0", "a,0,47,0,-90,0", "a,1,31,0,-79,0", "b,1,31,0,-95,0"]
    recording = read_beams(save("\n".join(["ue,time,pci,ssb,rsrp,serving", *rows])))
    assert (recording.ue, recording.beams) == (["a", "b", "a"], ["31/0", "31/1", "47/0"])
    assert_array_equal(recording.rsrp_dbm, [[-82, -78, -90], [-95, nan, -70], [-79, -85, nan]])
    assert recording.serving_beam == ["31/1", "47/0", "31/0"]
    assert_array_equal(recording.row_of_input, [1, 0, 0, 2, 0, 0, 2, 1])


def test_one_pci_on_two_carriers_is_two_cells(save):
    text = "report,pci,ssb,arfcn,rsrp,serving\nr,7,0,630000,-80,0\nr,7,0,640000,-90,1\n"
    recording = read_beams(save(text))
    assert recording.beams == ["7@630000/0", "7@640000/0"]
    assert recording.serving_beam == ["7@640000/0"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,pci,rsrp,arfcn\n0,1,-80,1.850\n", 'arfcn is "1.850".* no thousands separator'),
        ("pci,rsrp\n1,-80\n2,-90\n", "which rows belong together"),
        ("time,pci,rsrp\n0.1,1,-80\n0.2,2,-90\n", "--column report="),
        ("time,pci,rsrp,serving\n0,31,-80,31\n0,32,-90,31\n", "--column serving_beam="),
    ],
)
def test_a_long_table_that_could_be_misread_is_refused(save, text, message):
    with pytest.raises(UserError, match=message):
        read_beams(save(text))


@pytest.mark.parametrize(
    ("beams", "serving", "meant"),
    [
        ("a/1 a/2 a/3", "2.0", "a/2"),
        ("lte/pci7 lte/pci17 lte/pci71", "17", "lte/pci17"),
        ("31/0 31/1 47/0", "31", "31/1"),
    ],
)
def test_a_bare_number_finds_its_beam(save, beams, serving, meant):
    header = ",".join(f"rsrp_{beam}" for beam in beams.split())
    recording = read_beams(save(f"serving_beam,{header}\n{serving},-85,-80,-70\n"))
    assert recording.serving_beam == [meant]


def test_whole_rows_of_one_second_stay_apart(save):
    text = "time,serving_beam,rsrp_a/1,rsrp_a/2\n1,a/1,-80,-90\n1,a/1,-81,\n0,a/1,-82,-92\n"
    recording = read_beams(save(text))
    assert_array_equal(recording.rsrp_dbm, [[-82, -92], [-80, -90], [-81, nan]])
    assert_array_equal(recording.time_s, [0, 1, 1])


def test_a_scanner_is_served_by_the_best_beam_of_the_row_before(save):
    text = "serving_beam,SSB 0,SSB 1\n0,-80,-90\n0,-95,-85\n0,-70,-86\n0,,-87\n"
    recording = read_beams(save(text), FileSettings(columns={"serving_beam": "-"}))
    assert not recording.has_serving
    assert recording.serving_beam == ["s0/0", "s0/0", "s0/1", "s0/1"]
    assert_array_equal(recording.features["serving_rsrp_dbm"], [-80, -95, -86, -87])


@pytest.mark.parametrize(
    "text",
    [
        "time,band,pci,rsrp\n0,n78,12,-80\n0,n78,40,-90\n0,n260,7,-100\n1,LTE,40,-85\n1,28 GHz,,\n",
        "time,arfcn,pci,ssb,rsrp\n0,630000,12,,-80\n0,630000,40,,-90\n0,2070833,7,0,-100\n"
        "0,2070833,7,1,-109\n1,630000,40,,-85\n1,2070833,7,,-999\n",
        "serving_pci,serving_rsrp,band,neighbour_1,neighbour_rsrp_1,neighbour_band_1,"
        "neighbour_2,neighbour_rsrp_2,neighbour_band_2\n"
        "12,-80,FR1,7,-100,FR2,40,-90,FR1\n40,-85,,7,-999,FR2,,,\n",
        "ID_sub6_cell_1,P_sub6_cell_1,ID_sub6_cell_2,P_sub6_cell_2,ID_mmw_cell_1,P_mmw_cell_1\n"
        "12,-80,40,-90,7,-100\n40,-85,,,,-999\n",
        "time,frequency_mhz,pci,rsrp\n0,3.5e9,12,-80\n0,3500,40,-90\n0,28000000000,7,-100\n"
        "1,3500000000,40,-85\n1,28000000000,,\n",
        "P_sub6_cell_40,P_sub6_cell_12,P_mmw_cell_7\n-90,-80,-100\n-85,,-999\n",
    ],
    ids=["long by band", "long by ARFCN", "ranked", "ranked in each band", "in hertz", "unequal"],
)
def test_decoupling_takes_aps_by_name_in_every_layout(save, text):
    recording = read_decoupling(save(text), FileSettings(not_heard=-999))
    assert (recording.sub6.aps, recording.mmwave.aps) == (["12", "40"], ["7"])
    assert_array_equal(recording.sub6.rsrp_dbm, [[-80, -90], [nan, -85]])
    assert_array_equal(recording.mmwave.rsrp_dbm, [[-100], [nan]])
    assert recording.mmwave.measured.all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,pci,rsrp\n0,1,-80\n", "which band"),
        ("time,pci,rsrp,band\n0,1,-80,5G\n", 'band is "5G"; expected sub6 or mmwave'),
        ("time,pci,rsrp,band\n0,1,-80,n78\n0,2,-99,n258\n1,1,-80,n78\n", "--empty"),
    ],
)
def test_decoupling_does_not_guess_a_band(save, text, message):
    with pytest.raises(UserError, match=message):
        read_decoupling(save(text))


MORNING = "time,serving_beam,rsrp_a/1,rsrp_a/2\n0,a/1,-80,-90\n2,a/1,-81,-91\n"
EVENING = "time;serving_beam;RSRP_A/2;rsrp_a/3\n1;a/2;-70;-75\nEnd\n"


def test_each_of_several_files_is_a_ue(save):
    paths = [save(MORNING, "morning.csv"), save(EVENING, "evening.csv")]
    members = {"README.md": "Two walks", "day/morning.csv": MORNING, "day/evening.csv": EVENING}
    for data in (paths, save(zipped(members), "walks.zip")):
        recording = read_beams(data)
        assert recording.ue == ["morning", "evening", "morning"]
        assert_array_equal(recording.rsrp_dbm, [[-80, -90, nan], [nan, -70, -75], [-81, -91, nan]])
        assert_array_equal(recording.row_of_input, [0, 2, 1, -1])
    assert "README.md" in recording.notes[1]


@pytest.mark.parametrize("nothing", ["", MORNING.splitlines()[0]])
def test_one_of_several_files_may_have_no_rows_but_must_not_be_misread(save, nothing):
    morning = save(MORNING, "morning.csv")
    recording = read_beams([save(nothing, "idle.csv"), morning])
    assert (len(recording), "idle.csv" in recording.notes[0]) == (2, True)
    with pytest.raises(UserError, match="found no header"):
        read_beams([save("a,b\n1,2\n"), morning])


def test_notes_count_reports_once_rows_have_been_joined(save):
    path = save("time,band,pci,rsrp\n0,n78,1,-80\n0,n258,2,-99\n1,n78,1,-80\n1,n78,3,-85\n")
    with pytest.raises(UserError, match="1 of 2 reports"):
        read_decoupling(path)
    [note] = read_decoupling(path, FileSettings(empty="not-measured")).notes
    assert note.startswith("1 report with 28 GHz not measured")


def test_ues_of_one_name_in_two_files_stay_apart(save):
    text = "ue,P_sub6_cell_1,Class\nphone,-80,1\n"
    paths = [save(text, "a.csv"), save(text + "car,-90,1\n", "b.csv")]
    assert read_decoupling(paths).ue == ["a:phone", "b:phone", "car"]


def test_files_that_do_not_go_together_are_refused(save):
    morning = save(MORNING, "morning.csv")
    with pytest.raises(UserError, match="given twice"):
        read_beams([morning, morning])
    with pytest.raises(UserError, match="a time in all or none"):
        read_beams([morning, save(MORNING.replace("time", "spot"))])


def test_a_dataframe_of_any_types_is_read_like_its_file(save):
    frame = pd.DataFrame(
        {
            "time": pd.to_datetime([1.5, 0, 3, 4], unit="s", utc=True).tz_convert("Asia/Tokyo"),
            "ue": pd.array([2**62 + 1] * 4, "Int64"),
            "serving_beam": pd.Categorical([1.0, 2.0, None, 1.0]),
            "rsrp_a/1": pd.array([-80, None, -82, None], "Int16"),
            "rsrp_a/2": pd.array([-90.5, -91, None, None], "Float32"),
            "rsrp_a/3": ["-95,5", -96, None, pd.NA],
            "remarks": [[], {}, None, 7],
        },
        index=[7, 7, "x", None],
    )
    before = frame.copy()
    expected = read_beams(save(frame.to_csv(index=False)))
    by_time = frame.set_index("time").rename_axis(None)
    for given in (frame, by_time, frame.set_index(["ue", "time"])):
        recording = read_beams(given)
        assert (recording.ue, recording.serving_beam) == (expected.ue, ["a/2", "a/1", "a/1"])
        assert_array_equal(recording.time_s, [0, 1.5, 3])
        assert_array_equal(recording.rsrp_dbm, expected.rsrp_dbm)
        assert_array_equal(recording.row_of_input, [1, 0, 2, -1])
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame({"rsrp_a/1": [-80, [1]]}), r'DataFrame, row 1: rsrp_a/1 is "\[1\]"'),
        (pd.DataFrame({"rsrp_a/1": [-80, -np.inf]}), "row 1: .* --not-heard -inf"),
        (pd.DataFrame({"rsrp_a/1": []}), "no rows"),
        (pd.DataFrame([[1, 2]]), "has no header"),
        ({"rsrp_a/1": [-80]}, "a path, a list of paths or a DataFrame, not dict"),
    ],
)
def test_a_bad_dataframe_is_refused_with_the_cause(data, message):
    with pytest.raises(UserError, match=message):
        read_beams(data)
