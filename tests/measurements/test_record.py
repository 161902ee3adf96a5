"""Live traffic, saved and read again."""

import json
import signal
import subprocess
import sys
from math import nan

import pandas as pd
import pytest
from confluent_kafka.admin import AdminClient, NewTopic
from numpy.testing import assert_array_equal

from semiblind.errors import UserError
from semiblind.kafka.embedded import embedded_broker
from semiblind.kafka.settings import KafkaSettings
from semiblind.measurements.recordings.beams import read_beams
from semiblind.measurements.recordings.decoupling import read_decoupling
from semiblind.measurements.saving import growing
from semiblind.measurements.saving.growing import GrowingTable
from semiblind.measurements.tables.messages import COLLECTORS
from tests.support.messages import feedback, report
from tests.support.system import System


def saved(collector, traffic, path):
    """Row by row, as when traffic is slow."""
    table = GrowingTable(path, overwrite=False)
    for row in filter(None, map(collector.row, traffic)):
        table.add(row)
        table.flush()
    return table


def test_28_ghz_that_was_not_measured_stays_apart_from_not_heard(tmp_path):
    heard, silent = {"rsrp_dbm": [-100.0, None, None]}, {"rsrp_dbm": [None] * 3}
    traffic = [report(mmwave=heard, x_m=1.0, y_m=2.0), report(), report(mmwave=silent)]
    collector = COLLECTORS["decoupling"]()
    recording = read_decoupling(saved(collector, traffic + traffic, tmp_path / "live.csv").path)
    assert (collector.repeats, recording.sub6.aps) == (3, None)
    assert_array_equal(recording.mmwave.measured, [True, False, True])
    assert_array_equal(recording.sub6.k_db, [[28.4, 21.4, nan]] * 3)
    assert_array_equal(recording.position_m, [[1, 2], [nan, nan], [nan, nan]])


def test_named_and_listed_aps_are_saved_together(tmp_path):
    named = report(
        "mall", sub6={"rsrp_dbm": {"Roof": -84.0}}, mmwave={"rsrp_dbm": {"=x": -99.0}}, time=1.0
    )
    recording = read_decoupling(
        saved(COLLECTORS["decoupling"](), [report(), named], tmp_path / "live.tsv.gz").path
    )
    assert (recording.sub6.aps, recording.mmwave.aps) == (["1", "2", "Roof"], ["=x"])
    assert_array_equal(recording.sub6.rsrp_dbm, [[nan, nan, -84], [-86, -108.7, nan]])


def test_only_feedback_on_a_whole_sweep_counts_as_one(tmp_path):
    sweep, offered, ignored = (feedback(x_m=3.0, y_m=4.0) for _ in range(3))
    offered["candidates"] |= {"sweep": None, "beams": ["s1/4", "s0/6"]}
    ignored["candidates"] |= {"sweep": "audit", "beams": ["s1/4", "s0/6"]}
    elsewhere = feedback("east", {"S1/4": -70.0, "s1/5": None}, serving_beam="s9/1")
    traffic = [sweep, offered, ignored, elsewhere]
    recording = read_beams(saved(COLLECTORS["beams"](), traffic, tmp_path / "live.csv").path)
    assert "s1/5" in recording.beams
    assert_array_equal(recording.swept, [True, False, False, True])
    assert recording.site == ["s0", "s0", "s0", "east"]
    assert_array_equal(
        recording.rsrp_dbm[:][:, recording.beams.index("s1/4")], [-91, -91, -91, -70]
    )
    assert recording.features.keys() == {"serving_rsrp_dbm", "x_m", "y_m"}


def test_a_file_that_appears_meanwhile_is_not_overwritten(save):
    theirs = save("theirs", "live.csv")
    ours = saved(COLLECTORS["beams"](), [feedback()], theirs).path
    assert (theirs.read_text(), ours.name, len(read_beams(ours))) == ("theirs", "2-live.csv", 1)


def test_recording_stops_while_the_file_can_still_be_read(monkeypatch, tmp_path):
    monkeypatch.setattr(growing, "MAX_BEAMS", 30)
    traffic = [feedback(rsrp_dbm={f"s1/{beam}": -90.0}) for beam in range(40)]
    table = saved(COLLECTORS["beams"](), traffic, tmp_path / "live.csv")
    assert (table.limit, table.rows, len(read_beams(table.path).beams)) == (
        "30 beams or APs",
        29,
        30,
    )


@pytest.mark.parametrize("name", ["live.csv", "live.csv.gz"])
def test_the_file_is_a_whole_table_after_each_write_and_as_wide_as_its_longest_list(tmp_path, name):
    table, collector, heard = GrowingTable(tmp_path / name, False), COLLECTORS["beams"](), []
    for row, count in enumerate([0, 2, 1, 3, 2]):
        heard.append({f'=s"{row}\n/{beam}': -90.0 - beam for beam in range(count)})
        message = feedback()
        table.add(collector.row(message | {"rsrp_dbm": heard[-1]}))
        table.flush()
        recording = read_beams(table.path)
        serving = {message["request"]["serving_beam"]: message["request"]["serving_rsrp_dbm"]}
        assert list(map(recording.heard_dbm, range(len(recording)))) == [
            serving | each for each in heard
        ]
    assert pd.read_csv(table.path).filter(like="neighbour").shape == (5, 6)


def test_a_recording_with_a_column_for_each_beam_opens_whole(save):
    """As version 0.2 wrote it."""
    header = "ue,time_s,serving_site,serving_beam,serving_rsrp_dbm,reported,rsrp_s0/1,rsrp_s1/4"
    recording = read_beams(
        save(f"{header}\nu,1.0,s0,s0/1,-80,all,,-91\nu,1.01,s0,s0/1,-81,offered,,\n")
    )
    assert (recording.heard_dbm(0), recording.swept.tolist()) == ({"s1/4": -91}, [True, False])


UNTIL_FULL = """
import resource, sys
from pathlib import Path
from semiblind.errors import UserError
from semiblind.measurements.saving.growing import GrowingTable
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
table = GrowingTable(Path(sys.argv[1]), False)
try:
    for _ in range(1000):
        table.add({"rsrp_a/1": -80.5, "rsrp_a/2": -90.5})
        table.flush()
except UserError as error:
    print(table.rows - 1, error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="the cap is set with setrlimit")
def test_a_full_disk_leaves_the_rows_so_far(tmp_path):
    command = [sys.executable, "-B", "-c", UNTIL_FULL, path := tmp_path / "live.csv.gz"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert said.startswith(f"{len(read_beams(path))} cannot write more")


def test_a_recorder_that_is_killed_leaves_what_had_arrived(tmp_path):
    path = tmp_path / "live.csv.gz"
    with (
        embedded_broker() as address,
        System(KafkaSettings(bootstrap_servers=address), tmp_path) as system,
    ):
        system.plain.send("beams.feedback", [feedback("s2")], key="any")
        recorder = system.start("record", "beams", path, "--from-beginning")
        recorder.wait_for_log("first row")
        recorder.kill()
        assert recorder.wait(30) == -signal.SIGKILL
    assert read_beams(path).site == ["s2"]


def test_our_messages_are_read_from_json_lines_and_no_others(save):
    lines = "".join(json.dumps(feedback()) + "\n" for _ in range(3))
    assert len(read_beams(save(lines))) == 3
    with pytest.raises(UserError, match=r"not our messages \(line 4"):
        read_beams(save(lines + '{"cells": []}'))


def test_record_saves_a_scope_up_to_a_limit_or_until_ctrl_c(system, tmp_path):
    path = tmp_path / "live.csv"
    traffic = [feedback(site) for site in ["s0", "s1"] * 5]
    admin = AdminClient({"bootstrap.servers": system.kafka.bootstrap_servers})
    [created] = admin.create_topics([NewTopic(system.kafka.topic("beams.feedback"), 2)]).values()
    created.result(30)
    system.plain.send("beams.feedback", [b"{", *traffic], key="any")
    done = system.run("record", "beams", path, "--from-beginning", "--scope=s1", "--rows=3")
    assert "left out 1 record" in done.stderr
    assert read_beams(path).site == ["s1"] * 3
    assert "--overwrite" in system.run("record", "beams", path, status=1).stderr

    recorder = system.start("record", "beams", path, "--overwrite")
    recorder.wait_for_log("recording")
    system.plain.send("beams.feedback", [feedback("s2")], key="any")
    recorder.wait_for_log("first row")
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(30) == 0
    assert read_beams(path).site == ["s2"]
