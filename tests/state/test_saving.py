import subprocess
import sys
from io import BytesIO
from itertools import product

import numpy as np
import pytest

from semiblind.stream_apps.state import records
from semiblind.stream_apps.state.npz import pack_model, unpack_model
from semiblind.stream_apps.state.saving import Footprint
from tests.state.topics import Topics, new_learner, teach, whole


@pytest.fixture(params=["decoupling", "beams"])
def app(request):
    return request.param


def saved_once(app):
    topics, learner, footprint = Topics(), new_learner(app), Footprint("s0")
    for seed in range(4):
        teach(learner, 25, seed)
    assert learner.version > 0
    topics.save(footprint, learner)
    return topics, learner, footprint


def restored(topics, app, **options):
    learner = new_learner(app, **options)
    return learner, topics.restored(learner)


def test_a_restored_learner_is_the_one_that_was_saved(app):
    topics, learner, _ = saved_once(app)
    np.testing.assert_equal(whole(restored(topics, app)[0]), whole(learner))


def test_a_new_owner_writes_no_model_or_sample_again(app):
    topics, _, _ = saved_once(app)
    learner, footprint = restored(topics, app)
    topics.save(footprint, learner)
    keys = {key for _, key, _ in footprint.update(learner, learner.figures(), {}, 5.0).records()}
    assert keys == {records.state_key("s0", records.COUNTERS)}
    assert sum(b"model/model" in key for _, key, _ in topics.log) == 1


def test_what_compaction_keeps_does_not_grow_with_owners_or_age(app):
    topics, _, _ = saved_once(app)
    parts = topics.compacted("state").keys()
    for seed in range(4, 12):
        learner, footprint = restored(topics, app)
        teach(learner, 25, seed)
        topics.save(footprint, learner)
    assert topics.compacted("state").keys() == parts
    assert len(topics.compacted("samples")) <= sum(len(r) // 64 + 2 for r in learner.rings.values())
    np.testing.assert_equal(whole(restored(topics, app)[0]), whole(learner))


@pytest.mark.parametrize("capacity", [50, 90])
def test_a_ring_keeps_its_samples_when_its_capacity_changes(app, capacity):
    topics, _, _ = saved_once(app)
    learner, footprint = restored(topics, app, capacity=capacity)
    teach(learner, 25, seed=9)
    topics.save(footprint, learner)
    np.testing.assert_equal(whole(restored(topics, app, capacity=capacity)[0]), whole(learner))


def test_forgetting_removes_every_record(app):
    topics, _, _ = saved_once(app)
    topics.log += restored(topics, app)[1].erase().records()
    assert topics.compacted("state") == topics.compacted("samples") == {}


@pytest.mark.parametrize("word", [b"counters", b"model/", b",64]"])
@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda value: value[:-1], "checksum"),
        (lambda value: value[:3], "too short"),
        (lambda value: (records.FORMAT_VERSION + 1).to_bytes(2) + value[2:], "format version 4"),
        (lambda value: None, "missing"),
    ],
)
def test_a_damaged_or_newer_record_is_refused(word, damage, reason):
    topics, _, _ = saved_once("decoupling")
    store, key, value = next(record for record in topics.log if word in record[1])
    topics.log.append((store, key, damage(value)))
    with pytest.raises(ValueError, match=reason):
        restored(topics, "decoupling")


def test_a_model_file_never_runs_code(tmp_path):
    np.savez(tmp_path / "model.npz", format_version=2, support=np.array([print], dtype=object))
    for data in [(tmp_path / "model.npz").read_bytes(), b"", pack_model({"a": np.ones(9)})[:-30]]:
        with pytest.raises(ValueError, match="not a saved model"):
            unpack_model(data)


def test_model_files_need_neither_kafka_nor_faust():
    code = "import sys, semiblind.stream_apps.state.npz; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"confluent_kafka", "faust"} & set(loaded)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_model_file_with_any_bit_flipped_is_refused_or_unchanged(save):
    # Past 4 kB, zipfile hands over the start of a member before it has checked the whole.
    model = {"weights": np.arange(600.0)}
    save(file := BytesIO(), **model, format_version=records.FORMAT_VERSION)
    whole_file, refusals = file.getvalue(), []
    for at, bit in product(range(-350, 250), range(8)):
        damaged = bytearray(whole_file)
        damaged[at] ^= 1 << bit
        try:
            np.testing.assert_equal(unpack_model(bytes(damaged)), model)
        except ValueError as error:
            refusals.append(str(error))
    assert {each.partition(":")[0] for each in refusals} == {"not a saved model"}
