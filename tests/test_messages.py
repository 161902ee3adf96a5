import json

import pytest
from confluent_kafka import Message
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from pydantic_core import to_json

from semiblind.contracts.beams import FEEDBACK, REQUEST
from semiblind.contracts.dead_letters import DEAD_LETTER
from semiblind.contracts.decoupling import REPORT
from semiblind.contracts.faults import explain
from semiblind.stream_apps.runtime import dead_letters
from tests.support.messages import dual_band_reports, feedback, report, request

KINDS = [
    (REPORT, dual_band_reports(1, x_m=1.0, measured_for="audit")[0]),
    (REPORT, report(sub6={"rsrp_dbm": {"pci-1": -90.0}, "k_db": {"pci-1": 4.0}})),
    (REQUEST, request(confidence=0.9, distance_m=5.0, previous_beam="s0/1")),
    (FEEDBACK, feedback()),
]
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


def record(value):
    return Message(topic="t" * 249, partition=0, offset=0, value=value)


def assert_accepted_or_explained(schema, value):
    try:
        message = schema.validate_json(value)
    except ValidationError as error:
        letter = dead_letters.dead_letter(record(value), explain(error), 1.0)
        assert DEAD_LETTER.validate_json(to_json(letter))["reason"]
    else:
        # What is accepted is finite, and can be written again.
        assert schema.validate_json(json.dumps(message, allow_nan=False)) == message


def replaced(value, data):
    """With one value, at any depth, swapped for any JSON."""
    if isinstance(value, dict | list) and value and data.draw(st.integers(0, 9)):
        key = data.draw(
            st.sampled_from(list(value) if isinstance(value, dict) else range(len(value)))
        )
        value = value.copy()
        value[key] = replaced(value[key], data)
        return value
    return data.draw(ANY_JSON)


@pytest.mark.parametrize(("schema", "valid"), KINDS)
@given(data=st.data())
def test_any_value_in_any_field_is_accepted_or_explained(schema, valid, data):
    assert_accepted_or_explained(schema, json.dumps(replaced(valid, data)).encode())


@pytest.mark.parametrize(("schema", "valid"), KINDS)
@given(at=st.integers(0, 300), cut=st.integers(0, 5), noise=st.binary(max_size=5))
def test_any_damage_to_the_bytes_is_accepted_or_explained(schema, valid, at, cut, noise):
    value = to_json(valid)
    assert_accepted_or_explained(schema, value[:at] + noise + value[at + cut :])


@pytest.mark.parametrize(("schema", "valid"), KINDS)
def test_unknown_fields_are_ignored(schema, valid):
    assert schema.validate_json(to_json(valid | {"vendor": {"x": [1]}})) == valid


def test_the_largest_dead_letter_fits_one_record():
    letter = dead_letters.dead_letter(record(b"\x01" * 2**21), "\x01" * 9999, 1.0)
    assert letter["truncated"]
    assert len(to_json(letter)) < 1_000_000
