"""What both readers share, shown on decoupling files."""

import gzip
import subprocess
import sys
from math import nan

import pytest
import xlwt
from numpy.testing import assert_array_equal

from semiblind.errors import UserError
from semiblind.measurements.files import sources
from semiblind.measurements.recordings.decoupling import read_decoupling
from semiblind.measurements.settings import FileSettings
from semiblind.measurements.tables import loading
from tests.measurements.conftest import zipped

HEADER = "ue,P_sub6_cell_1,P_sub6_cell_2,Class"
CLEAN = f"{HEADER}\nJosé,-86.5,-108.25,3\nb,-90,,1\n"
CELLS = [HEADER.split(","), ["José", -86.5, -108.25, 3], ["b", -90, None, 1]]

SAVED_DIFFERENTLY = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "gzip": gzip.compress(CLEAN.encode()),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("-86.5", '"-86,5"'),
    "letter case": CLEAN.replace(HEADER, HEADER.swapcase()),
    "spaces": CLEAN.replace(",", " , "),
    "units in the header": CLEAN.replace("P_sub6_cell_1", "P sub6 cell 1 (dBm)"),
    "title": 'Drive test, 5" mast; day 2\n\n' + CLEAN,
    "a long preamble": "".join(f"Gain {n}: 0 dB{',' * 99}\n" for n in range(3000)) + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "two files joined": CLEAN.replace("b,", f"\ufeff{HEADER}\nb,"),
    "extra columns": "".join(f'x,{line},"a, b"\n' for line in CLEAN.splitlines()),
    "column order": "".join(",".join(line.split(",")[::-1]) + "\n" for line in CLEAN.splitlines()),
    "dash": CLEAN.replace(",,", ",-,"),
    "NaN": CLEAN.replace(",,", ",NaN,"),
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "units in cells": CLEAN.replace("-86.5", "-86.5 dBm"),
    "a row of units": CLEAN.replace(HEADER, f"{HEADER}\n,dBm,dBm,"),
    "closing lines": CLEAN + "End of export\nRows,2\n",
    "closing lines from a spreadsheet": CLEAN + "Average,-88.25,-108.25,2\nEnd of export,,,\n",
    "accents as two characters": CLEAN.replace("é", "e\N{COMBINING ACUTE ACCENT}"),
    "zip": zipped({"drive.csv": CLEAN, "__MACOSX/._drive.csv": "\0"}),
    "workbook": {"Data": CELLS},
    "workbook with more": {"Notes": [["ue"], ["b"]], "Data": [["Title"], [], *CELLS, []]},
}


def assert_is_the_clean_recording(recording):
    assert recording.ue == ["José", "b"]
    assert_array_equal(recording.sub6.rsrp_dbm, [[-86.5, -108.25], [-90, nan]])
    assert_array_equal(recording.classes, [3, 1])


@pytest.mark.parametrize("content", SAVED_DIFFERENTLY.values(), ids=SAVED_DIFFERENTLY)
def test_how_a_file_was_saved_changes_nothing(save, content):
    assert_is_the_clean_recording(read_decoupling(save(content, "drive")))


def test_users_can_name_their_own_columns(save):
    path = save(CLEAN.replace(HEADER, "IMSI,RSRP AP1,rsrp ap2,Label"))
    columns = {"ue": "imsi", "P_sub6_cell_*": "RSRP AP*", "Class": "Label"}
    assert_is_the_clean_recording(read_decoupling(path, FileSettings(columns=columns)))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"IMSI": "ue"}, "Our name comes first"),
        ({"ue": "IMSI"}, 'has no column "IMSI"'),
        ({"P_sub6_cell_*": "RSRP"}, r"one \* on each side"),
        ({"P_sub6_cell_1": "ue", "rsrp": "Class"}, "different layouts"),
    ],
)
def test_a_wrong_column_mapping_is_explained(save, columns, message):
    with pytest.raises(UserError, match=message):
        read_decoupling(save(CLEAN), FileSettings(columns=columns))


def test_one_column_may_be_mapped_to_two_of_ours(save):
    settings = FileSettings(columns={"ue": "ue", "cluster": "ue"})
    recording = read_decoupling(save(CLEAN), settings)
    assert recording.cluster == recording.ue == ["José", "b"]


def test_the_longer_of_two_patterns_wins(save):
    settings = FileSettings(columns={"P_mmw_cell_*": "RSRP NR *", "P_sub6_cell_*": "RSRP *"})
    recording = read_decoupling(save("RSRP a,RSRP NR b\n-80,-90\n"), settings)
    assert (recording.sub6.aps, recording.mmwave.aps) == (["a"], ["b"])


def test_a_column_that_we_know_and_do_not_use_is_named(save):
    header = "time,Timestamp,x_m,y_m,lat,lon,PCI,remark,P_sub6_cell_1,Class"
    path = save(f"{header}\n0,5,1,2,50,7,12,ok,-80,1\n")
    assert read_decoupling(path).notes == (
        "columns not used: Timestamp, PCI",
        "columns not used: lat, lon",
    )
    ignored = FileSettings(columns={"time": "-", "cell": "-", "lat": "-", "lon": "-"})
    assert read_decoupling(path, ignored).notes == ()


def test_a_pattern_ignores_every_column_that_it_fits(save):
    path = save("K_sub6_cell_1,k_SUB6_cell_2,P_sub6_cell_1,P_sub6_cell_2,Class\n3,4,-80,-90,1\n")
    assert read_decoupling(path).sub6.k_db is not None
    recording = read_decoupling(path, FileSettings(columns={"K_sub6_cell_*": "-"}))
    assert (recording.sub6.k_db, recording.notes) == (None, ())
    assert_array_equal(recording.sub6.rsrp_dbm, [[-80, -90]])


def test_two_sheets_with_measurements_need_a_choice(save):
    path = save({"Monday": CELLS[:2], "Tuesday": CELLS}, "drive.xlsx")
    with pytest.raises(UserError, match=r"Monday, Tuesday .* --sheet"):
        read_decoupling(path)
    with pytest.raises(UserError, match='no sheet "Friday"; it has Monday, Tuesday'):
        read_decoupling(path, FileSettings(sheet="Friday"))
    assert_is_the_clean_recording(read_decoupling(path, FileSettings(sheet="tuesday")))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("c,n/a dBm,-90,1", 'P_sub6_cell_1 is "n/a dBm"; expected a number or an empty cell'),
        ("c,-90,-inf,1", 'P_sub6_cell_2 is "-inf"; expected a level. If that is the file'),
        ("c,-9_0,-90,1", 'P_sub6_cell_1 is "-9_0"'),
        ("c,-90,-90,5", 'Class is "5"; expected a number from 1 to 4'),
        ("c,-90,-90,2.5", 'Class is "2.5"; expected 1, 2, 3 or 4'),
        (",-90,-90,1", "ue is empty; expected a name in every row"),
        ("c" * 201 + ",-90,-90,1", f'ue is "{"c" * 60}..."; expected at most 200 characters'),
        ("c,-90,-90", "it ends before Class"),
        ("c,-90,5,-90,1", "it goes on after Class"),
        ('"c,-90,-90,1\nd,-90,-90,1', "a quotation mark is unpaired"),
    ],
)
def test_a_bad_row_is_named_as_an_editor_numbers_it_and_never_dropped(save, row, message):
    path = save(f"Title\n{CLEAN}\n{row}\n")
    with pytest.raises(UserError) as refusal:
        read_decoupling(path)
    assert str(refusal.value).startswith(f"{path}, row 6: {message}")


def test_an_error_cell_in_an_old_workbook_is_not_read_as_its_code(tmp_path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for column, (name, value) in enumerate([("Class", 1), ("P_sub6_cell_1", -90)]):
        sheet.write(0, column, name)
        sheet.write(1, column, value)
    sheet.row(2).set_cell_error(1, "#DIV/0!")
    book.save(tmp_path / "drive.xls")
    with pytest.raises(UserError, match='sheet Data, row 3: P_sub6_cell_1 is "#DIV/0!"'):
        read_decoupling(tmp_path / "drive.xls")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows under its header"),
        ("a,b\n1,2\n", 'found no header .* likeliest header is "a, b"'),
        ("id,own cell,next cell\n1,-80,-90\n", 'likeliest header is "id, own cell, next cell"'),
        ("-80.5;-90\n-81;-91.5\n", 'has no header, only rows such as "-80.5, -90". Add a first'),
        pytest.param(
            "Note\n" * 10_000 + CLEAN, "within the limit of 10,000 rows", id="late header"
        ),
        (CLEAN.replace("cell_2", "CELL_1"), "columns 2 and 3 are both P_sub6_cell_1"),
        (CLEAN.encode("cp1252"), "row 2: ue .* UTF-8"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "not a table"),
        (gzip.compress(CLEAN.encode())[:-12], "damaged or cut short"),
        (b"PK\x03\x04" + bytes(40), "damaged"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(40), "damaged"),
    ],
)
def test_an_unusable_file_is_refused_with_the_cause(save, content, message):
    with pytest.raises(UserError, match=rf"drive\.csv.*{message}"):
        read_decoupling(save(content))


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(UserError, match="No such file"):
        read_decoupling(tmp_path / "absent.csv")
    with pytest.raises(UserError, match="Is a directory"):
        read_decoupling(tmp_path)


def test_the_size_limit_counts_unpacked_bytes(save, monkeypatch):
    monkeypatch.setattr(sources, "MAX_FILE_BYTES", 2**20)
    with pytest.raises(UserError, match="more than 1 MiB"):
        read_decoupling(save(gzip.compress((CLEAN + "\n" * 2**20).encode())))


UNDER_A_CAP = """
import resource, sys
from semiblind.errors import UserError
from semiblind.measurements.recordings.decoupling import read_decoupling
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**26,) * 2)
for path in sys.argv[1:]:
    try:
        read_decoupling(path)
    except UserError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is set through /proc")
def test_a_small_file_that_unpacks_to_a_huge_one_is_refused_within_64_mib(save):
    def packed(top, piece):
        return gzip.compress(top.encode()) + gzip.compress(piece * 2**19) * 100

    bombs = {
        "row 1 is longer than 1,048,576 characters": packed("", b"1,"),
        "row 4 is longer than": packed(CLEAN, b"1,"),
        "row 2 is longer than": f"{HEADER}\n".encode() + (b'"\n",' + b"," * 2**16) * 100,
        "more than 20,000,000 lines": packed(CLEAN, b"\n"),
        "more than 16,384 columns": ("a," * 20_000 + CLEAN).encode(),
    }
    paths = [save(content, f"{number}.gz") for number, content in enumerate(bombs.values())]
    command = [sys.executable, "-c", UNDER_A_CAP, *paths]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for message, line in zip(bombs, said.splitlines(), strict=True):
        assert message in line


READ_UNDER_A_CAP = """
import resource, sys
from semiblind.measurements.recordings.beams import read_beams
from semiblind.measurements.recordings.decoupling import read_decoupling
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**26,) * 2)
long, wide = sys.argv[1:]
print(read_beams(long).heard_dbm(11_999), read_beams(wide).heard_dbm(2_999))
print(read_decoupling(long).mmwave.rsrp_dbm[11_999][-1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is set through /proc")
def test_a_route_past_thousands_of_cells_is_read_within_64_mib(save):
    """As arrays of rows times cells, these would take 384 and 96 MB."""
    long = "time,band,cell,rsrp\n" + "".join(
        f"{row},n78,a/{row // 6},-80\n{row},n260,b/{row // 6},-90\n" for row in range(12_000)
    )
    wide = ",".join(f"rsrp_a/{cell}" for cell in range(4000)) + "".join(
        f"\n{',' * row}-80,-90{',' * (3998 - row)}" for row in range(3000)
    )
    command = [sys.executable, "-c", READ_UNDER_A_CAP, save(long, "long"), save(wide, "wide")]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert said.splitlines() == [
        "{'a/1999@n78': -80.0, 'b/1999@n260': -90.0} {'a/2999': -80.0, 'a/3000': -90.0}",
        "-90.0",
    ]


def test_a_number_like_1_234_needs_the_file_to_settle_its_mark(save):
    header = "x_m;y_m;P_sub6_cell_1;Class\n"
    assert read_decoupling(save(header + "1,234;0;-90,5;1")).position_m[0, 0] == 1.234
    assert read_decoupling(save(header + "1.234,5;0;-90,5;1")).position_m[0, 0] == 1234.5
    for row in ("1,234;0;-90.5;1", "1.234;0;-90,5;1"):
        with pytest.raises(UserError, match=r'row 2: x_m is "1.234"; .* no thousands separator'):
            read_decoupling(save(header + row))


@pytest.mark.parametrize("block_cells", [1, 4, 7])
def test_where_a_block_of_rows_ends_changes_nothing(save, monkeypatch, block_cells):
    monkeypatch.setattr(loading, "_BLOCK_CELLS", block_cells)
    recording = read_decoupling(save(SAVED_DIFFERENTLY["a row of units"] + "End of export\n"))
    assert_is_the_clean_recording(recording)
    assert_array_equal(recording.row_of_input, [-1, 0, 1, -1])
