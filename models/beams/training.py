"""How a site's forests and the thesis's maps are made and judged. Runs in the fitting process."""

from collections.abc import Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from semiblind.arrays import Arrays, FloatArray
from semiblind.contracts.limits import MAX_CANDIDATES
from semiblind.models.beams.baselines import fit_baselines
from semiblind.models.beams.estimator import Estimated, fit_estimator
from semiblind.models.beams.features import commonest_levels
from semiblind.models.beams.forest import Forest, check_forest, fit_forest
from semiblind.models.beams.ranking import Model
from semiblind.models.beams.samples import SAMPLE, Sample, heard, tabulate
from semiblind.models.beams.settings import MAX_FOREST_LEAVES, BeamSettings
from semiblind.models.beams.trees import QUICK
from semiblind.models.beams.tuning import Tuning
from semiblind.models.fitting import Recipe

MIN_FOREST_SAMPLES = 40


def recipe(settings: BeamSettings, tuning: Tuning, estimator: Any) -> Recipe:
    """How a site's models are made."""
    fit = partial(_fit, settings=settings, tuning=tuning, estimator=estimator)
    return Recipe(_parse, fit, partial(_grade, candidates=settings.max_candidates))


def load_model(arrays: Arrays) -> Model:
    """ValueError if the arrays are no model."""
    if "estimator" in arrays and arrays["estimator"].dtype == object:
        return Estimated(arrays)
    check_forest(arrays)
    return Forest(arrays)


def _parse(payload: bytes) -> Sample:
    return SAMPLE.validate_json(payload)


def _fit(
    samples: Sequence[Sample], settings: BeamSettings, tuning: Tuning, estimator: Any
) -> dict[str, Arrays]:
    data = tabulate(sorted(samples, key=itemgetter("order")))
    maps: dict[str, Arrays] = dict(fit_baselines(data).items()) if len(data) else {}
    if len(data) < MIN_FOREST_SAMPLES:
        return maps
    leaves = min(settings.max_leaves, MAX_FOREST_LEAVES // settings.trees)
    seed = settings.seed + max(sample["order"] for sample in samples)
    settings = settings.model_copy(update={"seed": seed, "max_leaves": leaves})
    level_beams = commonest_levels(data.requests, data.beams, tuning.level_features)
    if estimator is not None:
        return maps | {"model": fit_estimator(estimator, data, settings, level_beams)}
    return maps | {"model": fit_forest(data, settings, effort=QUICK, level_beams=level_beams)}


def _grade(arrays: Arrays, samples: Sequence[Sample], candidates: int) -> FloatArray:
    """The share of K from 1 to `candidates` that hold the best beam.

    Beams that were not measured are passed over, as nobody knows whether they were wrong.
    """
    requests = [sample["request"] for sample in samples]
    rankings = load_model(arrays).rank(requests, [MAX_CANDIDATES] * len(samples))
    grades = np.zeros(len(samples))
    for at, (sample, (beams, _)) in enumerate(zip(samples, rankings, strict=True)):
        levels, best = sample["rsrp_dbm"], max(heard(sample["rsrp_dbm"]).values(), default=0)
        found = [levels.get(beam) for beam in beams if sample["sweep"] or beam in levels]
        if best in found[:candidates]:
            grades[at] = 1 - found.index(best) / candidates
    return grades
