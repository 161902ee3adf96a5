"""Small files in the shapes of real exports, and what each should give."""

import numpy as np
import pytest

from semiblind.errors import UserError
from semiblind.measurements.beams import read_beams
from semiblind.measurements.decoupling import read_decoupling
from semiblind.measurements.settings import FileSettings

RANKED = {"serving_beam": "serving", "serving_rsrp_dbm": "level"}
BY_ID = RANKED | {"neighbour_*": "nb_id_*", "neighbour_rsrp_*": "rsrp_nb*"}


@pytest.fixture
def read(data):
    def read(name, **settings):
        path = data.parent / "files" / name
        reader = read_decoupling if b"P_sub6" in path.read_bytes() else read_beams
        return reader(path, FileSettings(**settings))

    return read


@pytest.mark.parametrize(
    ("name", "message", "settings"),
    [
        ("sentinel_zero.csv", "--not-heard 0", {"not_heard": 0}),
        ("sentinel_minus999.csv", "--not-heard -999", {"not_heard": -999}),
        ("sentinel_int_max.csv", "--not-heard 2147483647", {"not_heard": 2**31 - 1}),
        ("not_heard_empty.csv", "--empty", {"empty": "not-heard"}),
    ],
)
def test_rows_with_no_coverage_are_kept_once_the_user_has_said_so(read, name, message, settings):
    with pytest.raises(UserError, match=message):
        read(name)
    band = read(name, **settings).mmwave
    assert (band.measured.sum(), np.isnan(band.rsrp_dbm).sum()) == (20, 10)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("sentinel_beams_zero.csv", {}, "--not-heard 0"),
        ("ranked_neighbours.csv", {"columns": RANKED | {"rsrp_nb/*": "rsrp_nb*"}}, "no serving"),
        ("lat_lon_in_metres.csv", {}, "--column x_m=lon --column y_m=lat"),
        ("nested.jsonl", {}, "not our messages"),
    ],
)
def test_a_file_that_would_be_misread_is_refused(read, name, settings, message):
    with pytest.raises(UserError, match=message):
        read(name, **settings)


@pytest.mark.parametrize(
    ("name", "rows", "holds"),
    [
        ("empty_measurement_rows.csv", 14, lambda r: r.notes[0].startswith("14 rows left out")),
        ("unequal_aps.csv", 20, lambda r: (len(r.sub6.aps), len(r.mmwave.aps)) == (3, 1)),
        ("long_table.csv", 6, lambda r: (len(r.beams), {*r.serving_beam}) == (4, {"31/0"})),
        ("sparse_event_rows.csv", 10, lambda r: not np.isnan(r.rsrp_dbm).any()),
        ("trailer_lines.csv", 20, lambda r: r.notes[0].startswith("2 rows left out: closing")),
        ("no_serving_beam.csv", 20, lambda r: not r.has_serving),
        ("serving_pci_as_float.csv", 20, lambda r: {*r.serving_beam} == {"a/1"}),
        ("time_dots_underscore.csv", 20, lambda r: {*np.diff(r.time_s)} == {1}),
        ("time_epoch_ms.csv", 20, lambda r: {*np.diff(r.time_s)} == {1}),
        ("time_unsorted.csv", 20, lambda r: r.rsrp_dbm[:][:2, 0].tolist() == [-81, -80]),
        ("two_walks.zip", 20, lambda r: {*r.ue} == {"walk1", "walk2"}),
    ],
)
def test_a_file_is_read_with_no_flag(read, name, rows, holds):
    recording = read(name)
    assert len(recording) == rows
    assert holds(recording)


def test_each_ranked_level_goes_with_its_id(read):
    recording = read("ranked_neighbours.csv", columns=BY_ID)
    assert recording.rsrp_dbm[:2].tolist() == [[-80, -85, -92, -101], [-81, -101, -93, -86]]


def test_the_field_measurements_are_read_whole_with_no_flag(data):
    assert len(read_beams(data / "field" / "uav_lte_cells.csv")) == 6000
    assert len(read_decoupling(data / "field" / "city_walks.csv")) == 6000
