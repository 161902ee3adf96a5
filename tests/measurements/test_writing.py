import csv
from dataclasses import replace

import numpy as np
import openpyxl
import pytest
import xlrd
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_equal

from semiblind.errors import UserError
from semiblind.measurements.recordings import DecouplingRecording, RecordedLevels
from semiblind.measurements.recordings.beams import read_beams, write_beams
from semiblind.measurements.recordings.decoupling import read_decoupling, write_decoupling
from semiblind.measurements.saving.formats import check_writable
from semiblind.producers.recording import record_beams, record_decoupling
from semiblind.producers.scenario import load_beam_scenario, load_decoupling_scenario

SUFFIXES = [".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx", ".xls"]
FORMULAS = ["=1+1", "+1", "-2+3", "@SUM(A1)", "'=1+1", "#N/A", "007", 'a,"b";\nc']


def recording_of(ues, rsrp_dbm=-80.0):
    band = RecordedLevels(np.full((len(ues), 1), rsrp_dbm), None)
    return DecouplingRecording(ues, ["centre"] * len(ues), band, None, np.ones(len(ues), int), None)


def assert_same(read, written):
    assert_equal(plain(replace(read, source="", notes=())), plain(written))


def plain(recording):
    """As arrays, with what None stands for filled in."""
    fields = {
        name: plain(v) if isinstance(v, RecordedLevels) else v[:] if hasattr(v, "shape") else v
        for name, v in vars(recording).items()
    }
    if fields.get("measured", True) is None:
        fields["measured"] = ~np.isnan(fields["rsrp_dbm"]).all(axis=1)
    return fields


@pytest.fixture(scope="module")
def beam_recording():
    return record_beams(load_beam_scenario(), 40)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_recorded_decoupling_recording_reads_back_exactly(tmp_path, suffix):
    recording, path = record_decoupling(load_decoupling_scenario(), 70), tmp_path / f"drive{suffix}"
    write_decoupling(recording, path)
    assert_same(read_decoupling(path), recording)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_recorded_beam_recording_reads_back_exactly(tmp_path, beam_recording, suffix):
    path = tmp_path / f"drive{suffix}"
    write_beams(beam_recording, path)
    known = {name: v for name, v in beam_recording.features.items() if not np.isnan(v).all()}
    assert_same(read_beams(path), replace(beam_recording, features=known))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_names_that_look_like_formulas_and_long_numbers_read_back(tmp_path, suffix):
    recording, path = recording_of(FORMULAS, rsrp_dbm=-0.1 - 0.2), tmp_path / f"drive{suffix}"
    write_decoupling(recording, path)
    assert_same(read_decoupling(path), recording)


@given(
    name=st.text("=+-@'\",;|\t\n aé1", min_size=1).filter(lambda name: name == name.strip()),
    rsrp_dbm=st.floats(-499, -1e-9),
)
def test_any_name_and_number_survive_csv(tmp_path_factory, name, rsrp_dbm):
    recording, path = recording_of([name], rsrp_dbm), tmp_path_factory.getbasetemp() / "any.csv"
    write_decoupling(recording, path)
    assert_same(read_decoupling(path), recording)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_named_aps_times_and_rows_with_nothing_heard_read_back(tmp_path, suffix):
    nan = np.nan
    sub6 = np.array([[-80, nan, -91], [nan, -85, nan], [nan, nan, nan], [-70, -71, -72]])
    mmwave = np.array([[-100], [nan], [nan], [nan]])
    recording = DecouplingRecording(
        ["a"] * 4,
        ["centre"] * 4,
        RecordedLevels(sub6, sub6 + 90, ["=Roof", "pci-2", "pci-10"]),
        RecordedLevels(mmwave, None, ["lamp (dB)"], np.array([True, True, True, False])),
        None,
        np.array([[1.0, 2], [nan, nan], [3, 4], [5, 6]]),
        time_s=np.array([5.0, 5, 5, 1.7e9]),
    )
    write_decoupling(recording, tmp_path / f"walk{suffix}")
    assert_same(read_decoupling(tmp_path / f"walk{suffix}"), recording)


def test_what_a_beam_recording_says_of_its_rows_reads_back(tmp_path, beam_recording, save):
    known = {name: v for name, v in beam_recording.features.items() if not np.isnan(v).all()}
    live = replace(
        beam_recording,
        features=known,
        site=["region"] * 40,
        reported="strongest",
        swept=np.arange(40) % 3 == 0,
    )
    scanner = read_beams(save("rsrp_a/1,rsrp_a/2\n-80,-70\n-75,-90\n-76,-91\n"))
    for recording in (live, replace(scanner, source="", notes=())):
        write_beams(recording, tmp_path / "again.csv")
        assert_same(read_beams(tmp_path / "again.csv"), recording)


def test_a_spreadsheet_sees_names_as_text(tmp_path):
    for suffix in (".csv", ".xlsx", ".xls"):
        write_decoupling(recording_of(FORMULAS), tmp_path / f"drive{suffix}")
    with (tmp_path / "drive.csv").open(newline="") as file:
        assert not {row[0][0] for row in csv.reader(file)} & set("=+-@")
    new = openpyxl.load_workbook(tmp_path / "drive.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in new] == [(name, "s") for name in FORMULAS]
    old = xlrd.open_workbook(tmp_path / "drive.xls").sheet_by_index(0).col(0)[1:]
    assert [(cell.value, cell.ctype) for cell in old] == [(n, xlrd.XL_CELL_TEXT) for n in FORMULAS]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "drive.xlsx"
    path.write_text("yesterday")
    with pytest.raises(UserError, match="control character"):
        write_decoupling(recording_of(["ok", "bell\a"]), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["yesterday"]


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [
        ("drive.json", {}, r"ending in \.csv"),
        ("absent/drive.csv", {}, "no directory"),
        ("drive.xls", {"rows": 65_536}, "at most 65,535 rows"),
        ("drive.XLS", {"columns": 257}, "256 columns"),
    ],
)
def test_a_file_that_could_not_be_written_is_refused_beforehand(tmp_path, name, size, message):
    with pytest.raises(UserError, match=message):
        check_writable(tmp_path / name, **size)
