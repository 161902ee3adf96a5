"""Live traffic, saved and read again."""

import json
import signal
from math import nan

import pytest
from confluent_kafka.admin import AdminClient, NewTopic
from numpy.testing import assert_array_equal

from semiblind.cli.record import save as save_rows
from semiblind.errors import UserError
from semiblind.measurements import messages
from semiblind.measurements.beams import read_beams
from semiblind.measurements.decoupling import read_decoupling
from semiblind.measurements.messages import FeedbackCollector, ReportCollector
from tests.support.messages import feedback, report


def collected(collector, traffic):
    for message in traffic:
        collector.add(message)
    return collector


def test_28_ghz_that_was_not_measured_stays_apart_from_not_heard(tmp_path):
    heard, silent = {"rsrp_dbm": [-100.0, None, None]}, {"rsrp_dbm": [None] * 3}
    traffic = [report(mmwave=heard, x_m=1.0, y_m=2.0), report(), report(mmwave=silent)]
    collector = collected(ReportCollector(), traffic + traffic)
    recording = read_decoupling(save_rows(collector, tmp_path / "live.csv", False))
    assert (collector.repeats, recording.sub6.aps) == (3, None)
    assert_array_equal(recording.mmwave.measured, [True, False, True])
    assert_array_equal(recording.sub6.k_db, [[28.4, 21.4, nan]] * 3)
    assert_array_equal(recording.position_m, [[1, 2], [nan, nan], [nan, nan]])


def test_named_and_listed_aps_are_saved_together(tmp_path):
    named = report(
        "mall", sub6={"rsrp_dbm": {"Roof": -84.0}}, mmwave={"rsrp_dbm": {"=x": -99.0}}, time=1.0
    )
    collector = collected(ReportCollector(), [report(), named])
    recording = read_decoupling(save_rows(collector, tmp_path / "live.tsv.gz", False))
    assert (recording.sub6.aps, recording.mmwave.aps) == (["0", "1", "Roof"], ["=x"])
    assert_array_equal(recording.sub6.rsrp_dbm, [[nan, nan, -84], [-86, -108.7, nan]])


def test_only_feedback_on_a_whole_sweep_counts_as_one(tmp_path):
    sweep, offered, ignored = (feedback(x_m=3.0, y_m=4.0) for _ in range(3))
    offered["candidates"] |= {"sweep": None, "beams": ["s1/4", "s0/6"]}
    ignored["candidates"] |= {"sweep": "audit", "beams": ["s1/4", "s0/6"]}
    elsewhere = feedback("east", {"S1/4": -70.0, "s1/5": None}, serving_beam="s9/1")
    collector = collected(FeedbackCollector(), [sweep, offered, ignored, elsewhere])
    recording = read_beams(save_rows(collector, tmp_path / "live.csv", False))
    assert_array_equal(recording.swept, [True, False, False, True])
    assert recording.site == ["s0", "s0", "s0", "east"]
    assert_array_equal(
        recording.rsrp_dbm[:][:, recording.beams.index("s1/4")], [-91, -91, -91, -70]
    )
    assert recording.features.keys() == {"serving_rsrp_dbm", "x_m", "y_m"}


def test_a_file_that_appears_meanwhile_is_not_overwritten(save):
    theirs = save("theirs", "live.csv")
    ours = save_rows(collected(FeedbackCollector(), [feedback()]), theirs, False)
    assert (theirs.read_text(), ours.name, len(read_beams(ours))) == ("theirs", "2-live.csv", 1)


def test_collecting_stops_while_the_file_can_still_be_read(monkeypatch):
    monkeypatch.setattr(messages, "MAX_BEAMS", 30)
    traffic = [feedback(rsrp_dbm={f"s1/{beam}": -90.0}) for beam in range(40)]
    collector = collected(FeedbackCollector(), traffic)
    assert collector.is_full
    assert len(read_beams(collector.frame())) == len(collector) < 30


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
