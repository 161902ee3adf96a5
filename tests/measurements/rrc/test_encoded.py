"""Captures and lines of hex, which need the extra `rrc`, and the files that the emulators write."""

import logging
import re
import struct

import dpkt
import numpy as np
import pytest

from semiblind.errors import UserError
from semiblind.measurements.recordings.beams import read_beams, write_beams
from semiblind.measurements.recordings.decoupling import read_decoupling, write_decoupling
from semiblind.measurements.rrc import asn1
from semiblind.producers.recording import record_beams, record_decoupling
from semiblind.producers.scenario import load_beam_scenario, load_decoupling_scenario
from tests.measurements.rrc.gnb import aps_of, beams_of

# Measurement reports from the hand-over tests of OCUDU (github.com/ocudu/ocudu, BSD-3-Clause-
# Open-MPI, by Software Radio Systems and the OCUDU contributors), with their PDCP bytes.
VECTORS = [
    "000800410004015f741fe0804bf183fcaa6e9699",
    "000100410004025d341920802baa834c215630c9",
    "000800420004015f741fe0808bf183fc0789117e",
]
LEVELS = [
    {"cell/1": -46, "cell/2": -43},
    {"cell/2": -118, "cell/1": -114},
    {"cell/1": -46, "cell/4": -43},
]


def f1ap(pdcp_hex):
    """ULRRCMessageTransfer for UE 7 on bearer 1, put together by hand (TS 38.473, 9.2.3.3)."""
    pdcp = bytes.fromhex(pdcp_hex)
    elements = bytes.fromhex("000004 002800020007 002900020007 0040000120 003200")
    elements += bytes([len(pdcp) + 1, len(pdcp)]) + pdcp
    return bytes([0, 13, 0x40, len(elements)]) + elements


def pcap(link_type, packets):
    records = [struct.pack("<4I", 9 + n, 0, len(p), len(p)) + p for n, p in enumerate(packets)]
    return struct.pack("<I2H4I", 0xA1B2C3D4, 2, 4, 0, 0, 2**32 - 1, link_type) + b"".join(records)


def exported(pdus):
    return pcap(252, [b"\0\x0c\0\x04f1ap\0\0\0\0" + pdu for pdu in pdus])


def sctp(*chunks, port=38472, protocol=62):
    """An IPv4 packet of DATA chunks, each a sequence number, flags and bytes."""
    packet = struct.pack("!2H2I", 40000, port, 1, 0)
    for number, flags, data in chunks:
        packet += struct.pack("!2BHI2HI", 0, flags, 16 + len(data), number, 0, 0, protocol)
        packet += data + bytes(-len(data) % 4)
    return bytes(dpkt.ip.IP(p=132, src=b"\x7f\0\0\2", dst=b"\x7f\0\0\1", data=packet))


PDUS = list(map(f1ap, VECTORS))
PACKETS = [
    sctp((1, 3, PDUS[0]), (2, 2, PDUS[1][:21])),
    sctp((1, 3, PDUS[0])),
    sctp((9, 3, b"NGAP"), port=38412, protocol=60),
    sctp((3, 1, PDUS[1][21:]), (4, 3, PDUS[2])),
]
CAPTURES = {
    "OCUDU": exported(PDUS),
    "old srsRAN": pcap(154, PDUS),
    "Ethernet": pcap(1, [b"runt", *(bytes(12) + b"\x08\0" + each for each in PACKETS)]),
    "any interface": pcap(113, [bytes(14) + b"\x08\0" + each for each in PACKETS]),
    "any interface, version 2": pcap(276, [b"\x08\0" + bytes(18) + each for each in PACKETS]),
    "bare IP": pcap(101, PACKETS),
}


@pytest.mark.parametrize(
    "line",
    [
        "{n} phone {hex}",
        "{n}.5,phone,{bare}",
        '"{n},5";"phone";"0x{upper}"\r',
        "2026-05-04 09:00:0{n}.120\tphone\t{spaced}",
        "2026-05-04T09:00:0{n}Z, phone, {hex},",
        "2026/05/04 09:00:0{n} phone {spaced}\r\r",
        "177788520{n}000 phone {hex}\n",
    ],
)
def test_lines_of_hex_give_the_vectors_values(saved, line):
    lines = [
        line.format(n=n, hex=v, bare=v[4:-8], upper=v.upper(), spaced=bytes.fromhex(v).hex(" "))
        for n, v in enumerate(VECTORS)
    ]
    recording = read_beams(saved("\ufefftime,ue,hex\n", "\n".join(lines), name="reports.txt"))
    assert beams_of(recording) == LEVELS
    assert (recording.serving_beam, recording.ue) == (["cell/1", "cell/2", "cell/1"], ["phone"] * 3)
    assert np.diff(recording.time_s).tolist() == [1, 1]
    assert not [note for note in recording.notes if "Left out" in note]


@pytest.mark.parametrize("line", ["{hex},a,1", "04/05/2026 09:00:00,a,{hex}", "nan a {hex}"])
def test_lines_in_another_form_are_told_the_right_one(saved, line):
    with pytest.raises(UserError, match=r"Expected lines of a time .* in that order"):
        read_beams(saved(line.format(hex=VECTORS[0])))


def test_lines_that_hold_no_report_are_counted(saved):
    lines = [f"1 a {VECTORS[0]}", f"2 a {VECTORS[0][:-14]}", "3 a oops", "4 a " + "00" * 10**6]
    recording = read_beams(saved("\n".join([*lines, f"5 a {VECTORS[1]}"])))
    assert beams_of(recording) == LEVELS[:2]
    assert re.search(
        r"1 line\(s\) whose bytes.* 2 line\(s\) that are not", " ".join(recording.notes)
    )


@pytest.mark.parametrize("kind", CAPTURES)
def test_a_capture_gives_the_vectors_values(saved, kind):
    assert beams_of(read_beams(saved(CAPTURES[kind], name="f1ap.pcap"))) == LEVELS


@pytest.mark.parametrize("form", ["pcapng", "nsecpcap"])
def test_a_capture_that_wireshark_saved_means_the_same(saved, wireshark, form):
    path = saved(CAPTURES["Ethernet"])
    wireshark("editcap", "-F", form, path, copy := path.with_name("copy"))
    assert beams_of(read_beams(copy)) == LEVELS


@pytest.mark.parametrize("end", [exported(PDUS)[24:50], struct.pack("<4I", 0, 0, 2**32 - 1, 0)])
def test_a_capture_is_read_as_far_as_it_is_whole(saved, end):
    recording = read_beams(saved(exported([PDUS[0][:-3], *PDUS]), end))
    assert beams_of(recording) == LEVELS
    assert re.search(r"1 RRC message\(s\) that were cut.* at packet 5", " ".join(recording.notes))


def test_a_ciphered_capture_says_so(saved):
    rng = np.random.default_rng(0)
    with pytest.raises(UserError, match=r"nea0.*could not be decoded"):
        read_beams(saved(exported(f1ap(rng.bytes(20).hex()) for _ in range(300))))


def test_the_decoder_logs_nothing_about_a_field_that_it_does_not_know(saved, caplog):
    unknown = PDUS[0].replace(bytes.fromhex("0040000120"), bytes.fromhex("7001000120"))
    with caplog.at_level(logging.DEBUG):
        assert beams_of(read_beams(saved(exported([unknown])))) == LEVELS[:1]
    assert not caplog.records


def test_without_the_extra_only_the_log_is_read(saved, monkeypatch, tmp_path):
    monkeypatch.setattr(asn1, "installed", lambda: False)
    recording = record_decoupling(load_decoupling_scenario(), 5)
    write_decoupling(recording, tmp_path / "cluster.log")
    assert len(read_decoupling(tmp_path / "cluster.log")) == 5
    for attempt in (
        lambda: read_beams(saved(CAPTURES["OCUDU"])),
        lambda: read_beams(saved(f"1 a {VECTORS[0]}")),
        lambda: write_decoupling(recording, tmp_path / "cluster.pcap"),
    ):
        with pytest.raises(UserError, match=re.escape("pip install 'semiblind[rrc]'")):
            attempt()


@pytest.fixture(scope="module")
def drive():
    return record_beams(load_beam_scenario().with_overrides(ues=8), 120)


@pytest.fixture(scope="module")
def walk():
    return record_decoupling(load_decoupling_scenario().with_overrides(ues=3), 120)


def same_ues(ours, theirs):
    return len(set(zip(ours, theirs, strict=True))) == len(set(ours)) == len(set(theirs))


@pytest.mark.parametrize("name", ["gnb.log", "gnb.log.gz", "f1ap.pcap"])
def test_recorded_beams_read_back_in_whole_db(drive, tmp_path, name):
    write_beams(drive, tmp_path / name)
    read = read_beams(tmp_path / name)
    assert (read.notes, same_ues(drive.ue, read.ue)) == ((), True)
    assert len(set(zip(read.ue, read.site, strict=True))) > len(set(read.ue))
    assert [f"s{int(pci) - 1}" for pci in read.site] == drive.site
    for levels, truth in zip(beams_of(read), beams_of(drive), strict=True):
        assert max(levels.values()) == round(max(truth.values()))
        for beam, level in levels.items():
            assert level == round(truth[f"s{int(beam[0]) - 1}{beam[1:]}"])


@pytest.mark.parametrize("name", ["gnb.log", "f1ap.pcap"])
def test_recorded_bands_read_back_in_whole_db(walk, tmp_path, name):
    write_decoupling(walk, tmp_path / name)
    read = read_decoupling(tmp_path / name)
    assert (read.notes, same_ues(walk.ue, read.ue)) == ((), True)
    for band, count in (("sub6", 5), ("mmwave", 4)):
        rows = zip(aps_of(getattr(read, band)), getattr(walk, band).rsrp_dbm, strict=True)
        for levels, truth in rows:
            strongest = np.argsort(-truth, kind="stable")[: min(count, np.isfinite(truth).sum())]
            assert levels == {str(ap + 1): max(round(truth[ap]), -156) for ap in strongest}


def test_an_emulated_log_has_its_measurement_gap_as_released_gnbs_write_it(walk, tmp_path):
    write_decoupling(walk, tmp_path / "gnb.log")
    assert re.search(r'"gapFR2": \{\s+\{\s+"gapOffset"', (tmp_path / "gnb.log").read_text())


FIELDS = {name: name for name in ("measId", "physCellId", "ssbFrequency", "gapOffset")}
FIELDS |= {"ssb-Index": "ssb_Index", "rsrp": "measQuantityResults.rsrp"}
"""tshark's name for each."""


@pytest.mark.parametrize(("fixture", "write"), [("drive", write_beams), ("walk", write_decoupling)])
def test_tshark_finds_in_the_capture_what_the_log_says(
    request, tmp_path, wireshark, fixture, write
):
    for name in ("gnb.log", "f1ap.pcap"):
        write(request.getfixturevalue(fixture), tmp_path / name)
    bodies = re.findall(r": (\[\n.*?\n\])\n", (tmp_path / "gnb.log").read_text(), re.DOTALL)
    columns = [
        "_ws.expert",
        "nr-rrc.servingCellMO",
        *(f"nr-rrc.{f}" for f in FIELDS.values()),
    ]
    options = [f"-e{column}" for column in columns]
    lines = wireshark("tshark", "-r", tmp_path / "f1ap.pcap", "-Tfields", *options).splitlines()
    assert len(lines) > 120
    for line, body in zip(lines, bodies, strict=True):
        complaint, serving_object, *decoded = line.split("\t")
        assert (complaint, serving_object) == ("", "1" if "masterCellGroup" in body else "")
        logged = [",".join(re.findall(rf'"{field}": (\d+)', body)) for field in FIELDS]
        assert decoded == logged
