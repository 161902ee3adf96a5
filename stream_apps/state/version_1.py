"""Reads format version 1, which had a record for each sample and an epoch for each owner.

The state keys are `[scope, epoch, part]`, and the highest epoch with a `progress` part counts. That
record names the parts that hold the models. The sample keys are `[scope, ring, slot]`.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from pydantic import NonNegativeInt, PositiveInt, TypeAdapter
from typing_extensions import TypedDict

from semiblind.contracts.metrics import Phase
from semiblind.models.learner import Learner, Saved
from semiblind.models.samples import Stored
from semiblind.stream_apps.state import records
from semiblind.stream_apps.state.npz import unpack_model

_COUNTERS = "progress"


class _Manifest(TypedDict):
    saved_at: float
    phase: Phase
    model_version: int
    source: str
    samples: int
    accuracy: float | None
    rings: dict[str, tuple[NonNegativeInt, PositiveInt]]
    """Samples ever added, and capacity."""
    models: dict[str, str]


_MANIFEST = TypeAdapter(_Manifest)
_SAMPLE_LINE = TypeAdapter(tuple[NonNegativeInt, str])


def manifest(state: Mapping[bytes, bytes]) -> records.Manifest | None:
    """In the present form. None if the scope's first save never finished."""
    if not (parts := _in_force(state)):
        return None
    old = records.unseal(parts[_COUNTERS], _MANIFEST)[0]
    news = {"pinned": False, "rings": {}, "models": list(old["models"]), "learned_to": {}}
    return records.MANIFEST.validate_python({**old, **news})


def model_file(state: Mapping[bytes, bytes], name: str) -> bytes:
    """A model that the manifest names, as an npz file of format 1."""
    parts = _in_force(state)
    part = records.unseal(parts[_COUNTERS], _MANIFEST)[0]["models"][name]
    if part not in parts:
        raise ValueError(f"the record of its {part} is missing")
    return records.unseal(parts[part], records.NO_LINE)[1]


def restore(
    state: Mapping[bytes, bytes], samples: Mapping[bytes, bytes], learner: Learner[Any, Any]
) -> None:
    """Fill a new learner, samples and all."""
    old, counters = records.unseal(_in_force(state)[_COUNTERS], _MANIFEST)
    by_ring: dict[str, dict[int, Stored]] = defaultdict(dict)
    for key, value in samples.items():
        records.version_of(key, value)
        (number, sample_id), payload = records.unseal(value, _SAMPLE_LINE)
        ring = records.SAMPLE_KEY.validate_json(key).ring
        by_ring[ring][number] = Stored(number, sample_id, payload)
    rings = {}
    for name, (added, _) in old["rings"].items():
        # Samples from `added` on were written just before a crash, and their input comes again.
        by_id = {each.id: each for each in sorted(by_ring[name].values()) if each.number < added}
        rings[name] = added, sorted(by_id.values())
    models = {name: unpack_model(model_file(state, name)) for name in old["models"]}
    saved = learner.upgraded(Saved(counters, models, rings), 1)
    if strange := set(saved.rings) - set(learner.rings):
        raise ValueError(f"there is no ring called {min(strange)!r}")
    for name, (added, held) in saved.rings.items():
        learner.rings[name].restore(held, added)
    learner.restore(saved.counters, saved.models)


def _in_force(state: Mapping[bytes, bytes]) -> dict[str, bytes]:
    keyed = {records.STATE_KEY.validate_json(key): value for key, value in state.items()}
    epoch = max((key.epoch for key in keyed if key.part == _COUNTERS), default=None)
    return {key.part: value for key, value in keyed.items() if key.epoch == epoch}
