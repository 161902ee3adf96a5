"""Records in each stored format, with what their learners then said. Never regenerate them."""

import numpy as np
import pytest

from semiblind.stream_apps.state.loading import load_scopes
from semiblind.stream_apps.state.npz import model_for
from semiblind.stream_apps.state.records import FORMAT_VERSION, version_of
from tests.state.topics import example_of, new_learner, said_by_its_model, teach, whole

pytestmark = pytest.mark.parametrize("app", ["decoupling", "beams"])


@pytest.mark.parametrize("version", [1, 2, 3])
def test_each_format_opens_whole(app, version):
    (example, topics), learner = example_of(app, version), new_learner(app)
    topics.restored(learner)

    assert learner.figures().items() >= example["figures"].items()
    assert {name: len(learner.rings[name]) for name in example["rings"]} == example["rings"]
    assert said_by_its_model(learner, example["questions"]) == example["answers"]
    for seed in range(9, 14):
        teach(learner, 50, seed)
    events = {happening.event for happening in learner.take_happenings()}
    assert events & {"model_promoted", "model_rejected"}


def test_one_save_replaces_format_1_with_the_present_format(app):
    topics, learner, heir = example_of(app)[1], new_learner(app), new_learner(app)
    topics.save(topics.restored(learner), learner)
    stored = topics.compacted("state") | topics.compacted("samples")
    assert {version_of(key, value) for key, value in stored.items()} == {FORMAT_VERSION}
    topics.restored(heir)
    np.testing.assert_equal(whole(heir), whole(learner))


def test_model_files_of_format_1_can_be_imported(app):
    topics, old, new = example_of(app)[1], new_learner(app), new_learner(app)
    topics.restored(old)
    new.install(model_for(new, load_scopes(topics.compacted("state"))["s0"].model_file("model")))
    np.testing.assert_equal(new.models()["model"], old.models()["model"])
