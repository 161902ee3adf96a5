"""Records that the first release wrote, with what their learners then said. Never regenerate."""

import gzip
import json
from base64 import b64decode
from pathlib import Path

import pytest

from tests.state.topics import Topics, new_learner, teach


@pytest.mark.parametrize("app", ["decoupling", "beams"])
def test_format_version_1_opens_whole(app):
    path = Path(__file__).with_name("version-1") / f"{app}.json.gz"
    example = json.loads(gzip.decompress(path.read_bytes()))
    records = [(topic, key.encode(), b64decode(value)) for topic, key, value in example["records"]]
    [saved], learner = Topics(records).load().scopes, new_learner(app)
    saved.restore(learner)

    assert learner.figures().items() >= example["figures"].items()
    assert {name: len(ring) for name, ring in learner.rings.items()} == example["rings"]
    answers = learner.answer(example["questions"], now=1.0).answers
    assert [answer[example["answer_field"]] for answer in answers] == example["answers"]
    teach(learner, 50, seed=9)
    events = {happening.event for happening in learner.take_happenings()}
    assert events & {"model_promoted", "model_rejected"}
