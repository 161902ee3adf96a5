import tracemalloc
from itertools import islice

import numpy as np
import pytest

from semiblind.errors import UserError
from semiblind.evaluation.decoupling import true_classes
from semiblind.measurements.recordings import follow
from semiblind.measurements.recordings.beams import read_beams, write_beams
from semiblind.measurements.recordings.decoupling import read_decoupling, write_decoupling
from semiblind.measurements.recordings.follow import follow_beams, follow_decoupling
from semiblind.measurements.rrc import connections, tail
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.producers.recording import record_beams, record_decoupling
from semiblind.producers.scenario import load_beam_scenario, load_decoupling_scenario
from tests.measurements.rrc.gnb import NOISE, aps_of, beams_of, cell, report
from tests.measurements.rrc.test_log import DUAL_BAND, FIRST, LEVELS, SECOND, both_bands


def batches(following, polls=4):
    return [batch for batch in islice(following, polls) if batch is not None]


def new_rows(following):
    return [row for batch in batches(following) for row in beams_of(batch)]


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def test_a_log_is_followed_from_before_it_exists_through_a_half_written_message(tmp_path):
    following = follow_beams(path := tmp_path / "gnb.log", from_start=False)
    assert new_rows(following) == []
    append(path, FIRST + SECOND[:600])
    assert new_rows(following) == LEVELS[:1]
    append(path, SECOND[600:])
    assert new_rows(following) == LEVELS[1:]


@pytest.mark.parametrize("padding", ["", NOISE * 500], ids=["shorter", "longer"])
@pytest.mark.parametrize("replaced", [False, True], ids=["emptied", "replaced"])
def test_a_restart_loses_and_repeats_nothing(saved, padding, replaced, caplog):
    following = follow_beams(path := saved(FIRST, FIRST, SECOND[:600]), from_start=True)
    [before] = batches(following)
    if replaced:
        path.unlink()
        assert new_rows(following) == []
    saved(SECOND, padding)
    [after] = batches(following)
    assert beams_of(after) == LEVELS[1:]
    assert after.ue[0] not in before.ue
    assert "1 RRC message(s) that were cut off" in caplog.text


def test_what_is_skipped_still_configures_the_ues(saved, monkeypatch):
    following = follow_decoupling(path := saved(DUAL_BAND, both_bands(1, 0, 40)), from_start=False)
    assert batches(following) == []
    append(path, both_bands(2, 0) + report(3, 0, 1, cell(1, 75)))
    [batch] = batches(following)
    assert aps_of(batch.mmwave) == [{"1": -106}]
    monkeypatch.setattr(follow, "IDLE_S", 0)
    [batch] = batches(following)
    assert (aps_of(batch.sub6), aps_of(batch.mmwave)) == ([{"1": -81}], [None])
    assert true_classes(batch, DecouplingSettings()).tolist() == [0]


def test_a_log_that_grows_without_reports_gets_one_hint(saved, monkeypatch, caplog):
    monkeypatch.setattr(follow, "PATIENCE_S", 0)
    following = follow_beams(path := saved(NOISE), from_start=True)
    for _ in range(3):
        assert batches(following) == []
        append(path, NOISE)
    assert caplog.text.count("rrc_level: debug") == 1


def test_batches_add_up_to_the_whole_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tail, "PIECE_BYTES", 30_000)
    path = tmp_path / "gnb.log"
    write_beams(record_beams(load_beam_scenario().with_overrides(ues=5), 100), path)
    whole, parts = read_beams(path), batches(follow_beams(path, True), 50)
    assert len(parts) > 10
    assert [row for part in parts for row in beams_of(part)] == beams_of(whole)
    for name in ("ue", "site", "serving_beam", "previous_beam"):
        assert [each for part in parts for each in getattr(part, name)] == getattr(whole, name)
    for name, values in whole.features.items():
        np.testing.assert_array_equal(np.concatenate([p.features[name] for p in parts]), values)

    write_decoupling(record_decoupling(load_decoupling_scenario(), 100), path)
    whole, parts = read_decoupling(path), batches(follow_decoupling(path, True), 50)
    for band in ("sub6", "mmwave"):
        rows = [row for part in parts for row in aps_of(getattr(part, band))]
        assert rows == aps_of(getattr(whole, band))
    assert set(whole.cluster) == set(parts[0].cluster)


def test_following_ever_new_ues_takes_no_more_memory(saved, monkeypatch):
    for module in (connections, follow):
        monkeypatch.setattr(module, "MAX_CONNECTIONS", 50)
    following, used = follow_beams(path := saved(""), from_start=True), []
    tracemalloc.start()
    try:
        for first in range(0, 2400, 300):
            append(path, "".join(FIRST.replace("ue=0", f"ue={first + n}") for n in range(300)))
            assert sum(map(len, batches(following))) == 300
            used.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert used[-1] - used[2] < 150_000


@pytest.mark.parametrize("content", ["ue,rsrp_s0/1\n" * 500, b"\xd4\xc3\xb2\xa1\2\0\4\0"])
def test_only_a_log_can_be_followed(saved, content):
    with pytest.raises(UserError, match="expected the plain log"):
        next(follow_beams(saved(content), True))
