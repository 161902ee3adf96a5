"""Small files in the shapes of real exports, and what each should give."""

import numpy as np
import pytest

from semiblind.errors import UserError
from semiblind.measurements.recordings.beams import read_beams
from semiblind.measurements.recordings.decoupling import read_decoupling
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


@pytest.fixture
def exports(data):
    return data.parent / "exports"


@pytest.mark.parametrize(
    ("name", "settings", "twin", "declared"),
    [
        ("sweep_over_2ms.csv", {}, "sweep_over_2ms.twin.csv", {}),
        ("linear_power.csv", {"level_unit": "linear"}, "linear_power.twin.csv", {}),
        ("floor_everywhere.csv", {}, "floor_everywhere.csv", {"not_heard": -140}),
    ],
)
def test_an_export_gives_the_reports_of_its_twin(exports, name, settings, twin, declared):
    ours = read_beams(exports / name, FileSettings(**settings))
    theirs = read_beams(exports / twin, FileSettings(**declared))
    assert ours.serving_beam == theirs.serving_beam
    # The twin in dB has two decimals, and the powers three digits.
    np.testing.assert_allclose(ours.rsrp_dbm, theirs.rsrp_dbm, atol=0.03)


@pytest.mark.parametrize(
    ("name", "settings", "reports"),
    [
        ("bands_40ms_apart.csv", {"empty": "not-measured"}, 500),
        ("frequency_in_hz.csv", {"columns": {"frequency_mhz": "Frequency"}}, 260),
    ],
)
def test_an_export_has_both_bands_in_every_report(exports, name, settings, reports):
    recording = read_decoupling(exports / name, FileSettings(**settings))
    assert (recording.sub6.is_heard() & recording.mmwave.is_heard()).tolist() == [True] * reports


@pytest.mark.parametrize(
    ("names", "columns", "reports", "holds"),
    [
        ("sweep_over_2ms.csv", {}, 300, lambda r: {*r.rsrp_dbm.counts()} == {len(r.beams)}),
        (
            "ranked_row_arfcn.csv",
            {},
            600,
            lambda r: sum("/2" in b and "@" in b for b in r.beams) == 6,
        ),
        ("header_after_300_lines.csv", {}, 260, lambda r: len(r.beams) == 3),
        ("neighbours_past_header.csv", {}, 300, lambda r: {*r.rsrp_dbm.counts()} == {3, 4}),
        ("per_cell/*.csv", {}, 260, lambda r: "quiet.csv" in r.notes[0]),
        ("keyed_by_place.csv", {"report": "lat", "lat": "lat"}, 260, lambda r: "x_m" in r.features),
    ],
)
def test_an_export_gives_its_reports(exports, names, columns, reports, holds):
    recording = read_beams(sorted(exports.glob(names)), FileSettings(columns=columns))
    assert len(recording) == reports
    assert holds(recording)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("linear_power.csv", "--level-unit linear"),
        ("cell_is_a_role.csv", "--column cell=cell or --column cell=pci"),
        ("no_header.csv", "has no header.* Add a first line"),
        ("spaced_headings.csv", '"time, own cell id,( [a-z 12]+,){4} other cell level 2"'),
        ("f1ap_unknown_field.pcap", "has no measurement report"),
    ],
)
def test_an_export_that_leaves_a_question_is_refused_with_it(exports, name, message, caplog):
    with pytest.raises(UserError, match=message):
        read_beams(exports / name)
    assert not caplog.records


def test_the_field_measurements_are_read_whole_with_no_flag(data):
    assert len(read_beams(data / "field" / "uav_lte_cells.csv")) == 6000
    assert len(read_decoupling(data / "field" / "city_walks.csv")) == 6000
