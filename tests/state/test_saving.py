import numpy as np
import pytest

from semiblind.stream_apps.state import records
from semiblind.stream_apps.state.npz import pack_model, unpack_model
from semiblind.stream_apps.state.saving import Footprint, save
from tests.state.topics import Topics, new_learner, teach


@pytest.fixture(params=["decoupling", "beams"])
def app(request):
    return request.param


def saved_once(app):
    topics, learner, footprint = Topics(), new_learner(app), Footprint("s0", 0)
    for seed in range(4):
        teach(learner, 25, seed)
    assert learner.version > 0
    topics.save(footprint, learner, epoch=1)
    return topics, learner, footprint


def restored(topics, app, **options):
    [saved], learner = topics.load().scopes, new_learner(app, **options)
    saved.restore(learner)
    return learner, saved.footprint(saved.manifest())


def whole(learner):
    rings = {name: ring.since() for name, ring in learner.rings.items()}
    return learner.figures(), learner.models(), rings


def test_a_restored_learner_is_the_one_that_was_saved(app):
    topics, learner, _ = saved_once(app)
    np.testing.assert_equal(whole(restored(topics, app)[0]), whole(learner))


def test_a_crash_at_any_write_leaves_the_old_model_or_the_new_one(app):
    topics, learner, footprint = saved_once(app)
    models, start = {learner.version: learner.models()}, len(topics.log)
    while learner.version in models:
        teach(learner, 25, seed=len(topics.log) + learner.rings[next(iter(learner.rings))].added)
    models[learner.version] = learner.models()
    topics.save(footprint, learner, epoch=1)

    versions = set()
    for written in range(start, len(topics.log) + 1):
        survivor, _ = restored(Topics(topics.log[:written]), app)
        np.testing.assert_equal(survivor.models(), models[survivor.version])
        versions.add(survivor.version)
    assert versions == models.keys()
    # The topics are written independently, so only a confirmation orders them.
    manifest = max(at for at, (_, key, _) in enumerate(topics.log) if b"progress" in key)
    assert manifest in topics.confirms


def test_a_stale_owner_cannot_put_an_older_model_in_force(app):
    topics, stale, stale_footprint = saved_once(app)
    heir, footprint = restored(topics, app)
    while heir.version == stale.version:
        teach(heir, 25, seed=heir.rings[next(iter(heir.rings))].added)
    topics.save(footprint, heir, epoch=2)
    topics.save(stale_footprint, stale, epoch=1)
    np.testing.assert_equal(whole(restored(topics, app)[0]), whole(heir))


def test_what_compaction_keeps_does_not_grow_with_owners_or_age(app):
    topics, _, _ = saved_once(app)
    sizes = []
    for epoch in range(2, 12):
        learner, footprint = restored(topics, app)
        teach(learner, 25, seed=epoch)
        topics.save(footprint, learner, epoch)
        sizes.append(sum(topic == "state" for topic, _ in topics.compacted()))
    assert max(sizes) == sizes[0]
    assert len(topics.compacted()) - sizes[0] == sum(map(len, learner.rings.values()))


@pytest.mark.parametrize("capacity", [50, 90])
def test_a_ring_keeps_its_samples_when_its_capacity_changes(app, capacity):
    topics, _, _ = saved_once(app)
    learner, footprint = restored(topics, app, capacity=capacity)
    teach(learner, 25, seed=9)
    topics.save(footprint, learner, epoch=2)
    np.testing.assert_equal(whole(restored(topics, app, capacity=capacity)[0]), whole(learner))


def test_forgetting_removes_every_record(app):
    topics, _, footprint = saved_once(app)
    save(topics, "state", "samples", [footprint.erase()])
    assert topics.compacted() == {}


@pytest.mark.parametrize("word", [b"progress", b"model.0", b",7]"])
@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda value: value[:-1], "checksum"),
        (lambda value: value[:3], "too short"),
        (lambda value: (records.FORMAT_VERSION + 1).to_bytes(2) + value[2:], "format version 2"),
    ],
)
def test_a_damaged_or_newer_record_is_refused(word, damage, reason):
    topics, _, _ = saved_once("decoupling")
    topic, key, value = next(record for record in topics.log if word in record[1])
    topics.log.append((topic, key, damage(value)))
    with pytest.raises(ValueError, match=reason):
        restored(topics, "decoupling")


def test_a_model_file_never_runs_code(tmp_path):
    np.savez(tmp_path / "model.npz", format_version=1, support=np.array([print], dtype=object))
    for data in [(tmp_path / "model.npz").read_bytes(), b"", pack_model({"a": np.ones(9)})[:-30]]:
        with pytest.raises(ValueError, match="not a saved model"):
            unpack_model(data)
