import gzip
import io
import tracemalloc

import pytest

from semiblind.errors import UserError
from semiblind.measurements.recordings.beams import read_beams
from semiblind.measurements.recordings.decoupling import read_decoupling
from semiblind.measurements.rrc import asn1, gnb_log
from semiblind.measurements.rrc.messages import Notes
from tests.measurements.rrc.gnb import (
    A3,
    FR2,
    LOW,
    NOISE,
    OTHER_LOW,
    PERIODIC,
    a4,
    aps_of,
    arrive,
    as_released,
    beams_of,
    cell,
    configure,
    confirm,
    hand_over,
    line,
    measure,
    message,
    report,
    set_up,
)

SERVING, NEIGHBOUR = cell(1, 70, {0: 60, 3: 70}), cell(2, 66, {5: 66})
FIRST, SECOND = (
    report(0, 0, 1, SERVING, NEIGHBOUR),
    report(1, 0, 1, cell(1, 61, {0: 61}), NEIGHBOUR),
)
LEVELS = [{"1/0": -96, "1/3": -86, "2/5": -90}, {"1/0": -95, "2/5": -90}]
DUAL_BAND = configure(0, 0, measure([LOW, FR2]))


def said(recording, words):
    return any(words in note for note in recording.notes)


def both_bands(time_s, ue, fr2_index=50):
    low = report(time_s, ue, 1, cell(1, 70), cell(2, 60))
    return low + report(time_s + 0.1, ue, 2, cell(1, 71), cell(1, fr2_index))


def test_a_beam_is_a_pci_and_an_ssb_and_the_strongest_of_the_serving_cell_serves(saved):
    recording = read_beams(saved(NOISE, FIRST, SECOND, name="any name"))
    assert beams_of(recording) == LEVELS
    assert (recording.serving_beam, recording.site) == (["1/3", "1/0"], ["1", "1"])
    assert recording.features["serving_rsrp_dbm"].tolist() == [-86, -95]
    assert (recording.previous_beam, recording.reported) == ([None, "1/3"], "strongest")
    assert recording.time_s[1] - recording.time_s[0] == 1
    assert said(recording, "2 report(s) came with no configuration")


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "".join(f"gnb-1  | {line}\n" for line in text.splitlines()),
        lambda text: "--== gNB ==--\n" + NOISE * 20_000 + text,
        lambda text: b"\xff\xfe\xfd\n"[2:] + text.encode().removesuffix(b"\n" + NOISE.encode()),
    ],
    ids=["gzip", "windows lines", "docker compose", "late first report", "ragged ends"],
)
def test_a_log_as_people_keep_it_means_the_same(saved, resave):
    assert beams_of(read_beams(saved(resave(FIRST + SECOND)))) == LEVELS


@pytest.mark.parametrize("size", [1, 7, 100, 1500])
def test_a_log_may_come_in_pieces_of_any_size(size):
    notes, log = Notes(), (DUAL_BAND + FIRST[:900] + "\n" + NOISE + SECOND).encode()
    scanner = gnb_log.Scanner(notes)
    pieces = [log[start : start + size] for start in range(0, len(log), size)]
    found = [(m.name, m.time_s % 60) for piece in pieces for m in scanner.feed(piece)]
    assert found == [("rrcReconfiguration", 0), ("measurementReport", 1)]
    assert notes.sentences() == ["Left out 1 RRC message(s) that were cut off or damaged."]


@pytest.mark.parametrize(
    "damaged",
    [
        FIRST[:900] + "\n",
        FIRST.replace('"rsrp": 66', '"rsrp": 128'),
        FIRST.replace('"rsrp": 66', '"rsrp": -90'),
        FIRST.replace('"physCellId": 2', '"physCellId": "2"'),
        FIRST.replace("measResults", "results"),
        FIRST.replace("-05-", "-13-"),
        FIRST.replace("{", "[" * 5000, 1),
    ],
    ids=["cut", "index", "dBm", "text", "shape", "date", "nested"],
)
def test_a_damaged_message_is_counted_and_harms_no_other(saved, damaged):
    recording = read_beams(saved(FIRST, damaged, SECOND, SECOND[:700]))
    assert beams_of(recording) == LEVELS
    assert said(recording, "2 RRC message(s) that were cut off or damaged")


@pytest.mark.parametrize("start", [NOISE[:-1], FIRST[:900]], ids=["other line", "in a message"])
def test_a_huge_line_takes_little_memory(start):
    log = io.BytesIO(start.encode() + b"x" * 60_000_000 + b"\n" + SECOND.encode())
    tracemalloc.start()
    try:
        found = list(gnb_log.read(log, "gnb.log", Notes()))
        assert tracemalloc.get_traced_memory()[1] < 15_000_000
    finally:
        tracemalloc.stop()
    assert len(found) == 1


def test_index_0_is_the_floor_and_127_is_no_value(saved):
    recording = read_beams(saved(report(0, 0, 1, cell(1, 126), cell(2, 0), cell(3, 127))))
    assert beams_of(recording) == [{"cell/1": -30, "cell/2": -156}]
    assert said(recording, "1 RSRP value(s) of index 127")


def test_a_serving_cell_that_gives_no_pci_is_the_one_before(saved):
    nameless = report(1, 0, 1, cell(None, 61, {0: 61}), NEIGHBOUR)
    assert beams_of(read_beams(saved(FIRST, nameless))) == LEVELS


def test_one_pci_on_two_frequencies_is_two_cells(saved):
    configured = configure(0, 0, measure([LOW])) + configure(0, 1, measure([OTHER_LOW]))
    reports = [report(ue, ue, 1, SERVING, NEIGHBOUR) for ue in range(3)]
    recording = read_beams(saved(configured, *reports))
    assert recording.serving_beam == ["1/3", f"1@{OTHER_LOW}/3"]
    assert said(recording, "1 report(s) of unknown frequency")


def test_beams_are_scored_only_on_whole_reports_of_the_serving_frequency(saved):
    configured = configure(0, 0, measure([LOW, FR2, LOW], [PERIODIC, PERIODIC, a4(-90)]))
    others = report(0.1, 0, 2, SERVING, cell(9, 90, {1: 90})) + report(0.2, 0, 3, SERVING)
    recording = read_beams(saved(configured, FIRST, others, SECOND))
    assert beams_of(recording) == LEVELS
    assert said(recording, "1 report(s) with no serving cell")
    assert said(recording, "1 event report(s)")


@pytest.mark.parametrize("is_configured", [True, False])
def test_a3_reports_beside_periodic_ones_give_no_cell_a_second_name(saved, is_configured):
    configured = configure(0, 0, measure([LOW, LOW], [PERIODIC, A3])) * is_configured
    recording = read_beams(saved(configured, FIRST, report(0.5, 0, 2, cell(1, 60), cell(2, 70))))
    assert beams_of(recording) == LEVELS[:1]
    assert said(recording, "1 event report(s)" if is_configured else "1 report(s) that do not say")


def test_a_cells_own_level_is_its_only_beams_and_never_one_of_several(saved):
    only = report(1, 0, 1, SERVING, cell(2, 50), cell(3, 40))
    several = report(2, 0, 1, cell(1, 70), NEIGHBOUR)
    recording = read_beams(saved(FIRST, only, several))
    assert beams_of(recording) == [LEVELS[0], LEVELS[0] | {"2/5": -106, "3/cell": -116}]
    assert said(recording, "1 report(s) that do not say which")


@pytest.mark.parametrize("value", [{"gapOffset": 0, "mgl": "ms6"}, "ms200", 7, [1, 2], {}])
@pytest.mark.parametrize("resave", [as_released, str], ids=["released", "newest"])
def test_a_setup_release_is_read_with_its_key_or_without(saved, value, resave):
    gaps = {"gapFR2": {"setup": value}, "gapUE": {"release": None}}
    configured = resave(configure(0, 0, measure([LOW, FR2]) | {"measGapConfig": gaps}))
    recording = read_decoupling(saved(configured, both_bands(1, 0)))
    assert aps_of(recording.mmwave) == [{"1": -106}]
    assert not said(recording, "damaged")


def test_what_else_the_rrc_layer_logs_is_not_called_damaged(saved):
    others = line(0, "Containerized MasterCellGroup", {"cellGroupId": 0})
    others += line(0, "ue=0 c-rnti=0x4601: Containerized UE capabilities", {"rf": {}})
    assert read_beams(saved(others, configure(0, 0, measure([LOW])), FIRST)).notes == ()


def test_a_message_over_the_limit_is_said_to_be(saved):
    huge = FIRST.replace("{", "{" + " " * gnb_log.MAX_MESSAGE_BYTES, 1)
    assert said(read_beams(saved(huge, SECOND)), "1 RRC message(s) over the limit of 2 MiB")


def test_reports_for_a_secondary_node_are_counted(saved):
    fields = {"c1": {"ulInformationTransferMRDC": {"ul-DCCH-MessageNR": "0004015f"}}}
    dual = message(0.5, 0, "UL-DCCH", "ulInformationTransferMRDC", {"criticalExtensions": fields})
    recording = read_beams(saved(FIRST, dual, dual, SECOND))
    assert (beams_of(recording), set(recording.ue)) == (LEVELS, {"ue0-0x4601"})
    assert said(recording, "2 message(s): dual connectivity")


def test_a_ue_from_another_gnb_is_configured_by_its_hand_over_command(saved, monkeypatch):
    path = saved(DUAL_BAND, both_bands(1, 0), arrive(2, 0, [LOW, FR2]), both_bands(3, 0, 40))
    recording = read_decoupling(path)
    assert aps_of(recording.mmwave) == [{"1": -106}, {"1": -116}]
    assert recording.ue == ["ue0-0x4601", "ue0-0x4601#2"]
    monkeypatch.setattr(asn1, "installed", lambda: False)
    assert said(read_decoupling(path), "1 UE(s) from another gNB, pip install")


def test_fr2_is_heard_not_heard_or_not_measured(saved):
    recording = read_decoupling(
        saved(
            DUAL_BAND,
            both_bands(1, 0),
            report(2, 0, 1, cell(1, 72)) + report(2.1, 0, 2, cell(1, 72)),
            report(3, 0, 1, cell(1, 73)),
            report(3.9, 0, 2, cell(1, 74), cell(7, 40)) + report(4, 0, 1, cell(1, 74)),
            both_bands(5, 0, fr2_index=127),
            report(7, 0, 2, cell(1, 70), cell(7, 40)),
        )
    )
    both = {"1": -86, "2": -96}
    assert aps_of(recording.sub6) == [both, {"1": -84}, {"1": -83}, {"1": -82}, both]
    assert aps_of(recording.mmwave) == [{"1": -106}, {}, None, {"7": -116}, None]
    assert said(recording, "1 FR2 report(s) with no low-band report")


@pytest.mark.parametrize(("threshold_dbm", "at_last"), [(-125, {}), (-100, None)])
def test_silence_means_not_heard_only_under_a_low_threshold(saved, threshold_dbm, at_last):
    configured = configure(0, 0, measure([LOW, FR2], [PERIODIC, a4(threshold_dbm)]))
    quiet = [report(time_s, 0, 1, cell(1, 70)) for time_s in (2, 3, 4)]
    recording = read_decoupling(saved(configured, both_bands(1, 0, 60), *quiet))
    assert aps_of(recording.mmwave) == [{"1": -96}, None, None, at_last]
    assert said(recording, "not measured in 3 report(s)") == (at_last is None)


def test_a_secondary_cell_on_fr2_is_a_measurement(saved):
    recording = read_decoupling(
        saved(DUAL_BAND, report(1, 0, 1, cell(1, 70), secondary=cell(1, 55)))
    )
    assert (aps_of(recording.sub6), aps_of(recording.mmwave)) == ([{"1": -86}], [{"1": -101}])


def test_the_cell_group_says_where_the_primary_cell_is(saved):
    from pycrate_asn1dir.RRCNR import NR_RRC_Definitions

    group = {"cellGroupId": 0, "spCellConfig": {"spCellConfigDedicated": {"tag-Id": 0}}}
    group["spCellConfig"]["spCellConfigDedicated"]["servingCellMO"] = 12
    octets = NR_RRC_Definitions.CellGroupConfig.to_uper(group).hex()
    configured = configure(0, 0, measure([LOW, FR2]), masterCellGroup=octets)
    recording = read_decoupling(saved(configured, report(1, 0, 1, cell(1, 55), cell(2, 70))))
    assert (aps_of(recording.sub6), aps_of(recording.mmwave)) == ([{"2": -86}], [{"1": -101}])
    assert not said(recording, "servingCellMO")


@pytest.mark.parametrize(
    ("change", "mmwave"),
    [
        (configure(2, 0, {"measIdToRemoveList": [2]}), [None]),
        (configure(2, 0, {"measObjectToRemoveList": [12]}), [None]),
        (configure(2, 0, {"reportConfigToRemoveList": [22]}), [None]),
        (configure(2, 0, measure([LOW, OTHER_LOW])), [None]),
        (configure(2, 0, measure([LOW]), fullConfig="true"), [None]),
        (configure(2, 0, measure([LOW])), [{"1": -106}]),
        (set_up(2, 0), []),
    ],
    ids=["id", "object", "report", "frequency", "full", "delta", "new UE"],
)
def test_a_change_of_configuration_holds_from_then_on(saved, change, mmwave):
    recording = read_decoupling(saved(DUAL_BAND, both_bands(1, 0), change, both_bands(3, 0)))
    assert aps_of(recording.mmwave)[1:] == mmwave


def test_a_report_that_crosses_a_reconfiguration_is_of_the_old_one(saved):
    swapped = configure(0.99, 0, measure([FR2, LOW]))
    log = DUAL_BAND, confirm(0.02, 0), swapped, both_bands(1, 0), confirm(1.2, 0), both_bands(2, 0)
    assert aps_of(read_decoupling(saved(*log)).mmwave) == [{"1": -106}, {"2": -96}]


def test_a_ue_keeps_its_name_and_configuration_through_a_hand_over_but_its_id_does_not(saved):
    recording = read_decoupling(
        saved(
            DUAL_BAND + confirm(0.1, 0) + configure(0.2, 1, measure([LOW])) + confirm(0.3, 1),
            both_bands(1, 0),
            hand_over(2, 0, number=2) + hand_over(2, 1, number=3) + confirm(2.1, 5, number=2),
            both_bands(3, 5),
            configure(4, 0, measure([LOW, FR2])) + both_bands(5, 0),
        )
    )
    assert recording.ue == ["ue0-0x4601", "ue0-0x4601", "ue0-0x4601#2"]
    assert aps_of(recording.mmwave) == [{"1": -106}] * 3


def test_two_hand_overs_that_look_alike_mix_up_nobody(saved):
    log = [configure(0, ue, measure([LOW, FR2])) + both_bands(1, ue) for ue in (0, 1)]
    log += [hand_over(4, 0), hand_over(4, 1), confirm(4.1, 2), both_bands(5, 2)]
    assert len(set(read_decoupling(saved(*log)).ue)) == 3


@pytest.mark.parametrize(
    ("read", "log", "message"),
    [
        (read_beams, NOISE, "no measurement report.*rrc_level: debug"),
        (read_beams, report(0, 0, 1, cell(1, 70)), "no report with a beam or a cell to choose"),
        (read_decoupling, FIRST, "no UE that reports both a low band and FR2"),
    ],
    ids=["info level", "one cell", "one band"],
)
def test_a_log_that_is_of_no_use_says_why(saved, read, log, message):
    with pytest.raises(UserError, match=message):
        read(saved(log))
