"""Records that the first release wrote, with what their learners then said. Never regenerate."""

import gzip
import json
from base64 import b64decode
from pathlib import Path

import numpy as np
import pytest

from semiblind.models.beams.forest import Forest
from semiblind.stream_apps.state.loading import load_scopes
from semiblind.stream_apps.state.npz import model_for
from semiblind.stream_apps.state.records import version_of
from tests.state.topics import Topics, new_learner, teach, whole

pytestmark = pytest.mark.parametrize("app", ["decoupling", "beams"])


def example_of(app, version=1):
    path = Path(__file__).with_name(f"version-{version}") / f"{app}.json.gz"
    example = json.loads(gzip.decompress(path.read_bytes()))
    records = [(topic, key.encode(), b64decode(value)) for topic, key, value in example["records"]]
    return example, Topics(records)


def said_by_its_model(learner, questions):
    if "site" in questions[0]:
        ranked = Forest(learner.models()["model"]).rank(questions, [8] * len(questions))
        return [beams for beams, _ in ranked]
    return [answer["decoupling_class"] for answer in learner.answer(questions, now=1.0).answers]


def test_format_version_1_opens_whole(app):
    (example, topics), learner = example_of(app), new_learner(app)
    topics.restored(learner)

    assert learner.figures().items() >= example["figures"].items()
    assert {name: len(learner.rings[name]) for name in example["rings"]} == example["rings"]
    assert said_by_its_model(learner, example["questions"]) == example["answers"]
    for seed in range(9, 14):
        teach(learner, 50, seed)
    events = {happening.event for happening in learner.take_happenings()}
    assert events & {"model_promoted", "model_rejected"}


def test_one_save_replaces_it_with_the_present_format(app):
    topics, learner, heir = example_of(app)[1], new_learner(app), new_learner(app)
    topics.save(topics.restored(learner), learner)
    stored = topics.compacted("state") | topics.compacted("samples")
    assert {version_of(key, value) for key, value in stored.items()} == {2}
    topics.restored(heir)
    np.testing.assert_equal(whole(heir), whole(learner))


def test_its_model_files_can_be_imported(app):
    topics, old, new = example_of(app)[1], new_learner(app), new_learner(app)
    topics.restored(old)
    new.install(model_for(new, load_scopes(topics.compacted("state"))["s0"].model_file("model")))
    np.testing.assert_equal(new.models()["model"], old.models()["model"])
