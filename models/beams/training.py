"""The work of the fitting process: new baselines, a new forest, and that forest's trial."""

from collections.abc import Iterable
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from semiblind.arrays import Arrays, FloatArray
from semiblind.contracts.limits import MAX_CANDIDATES
from semiblind.models.beams.baselines import fit_baselines
from semiblind.models.beams.estimator import Estimated, fit_estimator
from semiblind.models.beams.forest import Forest, fit_forest
from semiblind.models.beams.ranking import Model
from semiblind.models.beams.samples import SAMPLE, Measurements, tabulate
from semiblind.models.beams.settings import MAX_FOREST_LEAVES, BeamSettings
from semiblind.models.beams.trees import QUICK
from semiblind.models.statistics import Z_95

MIN_FOREST_SAMPLES = 40
TRIAL_SHARE = 0.02
TRIAL_SAMPLES = (15, 200)
HALF_LIFE = 4000


def train(
    rings: Iterable[Iterable[bytes]],
    incumbent: Arrays | None,
    settings: BeamSettings,
    learned: int,
    import_trial: int | None = None,
    estimator: Any = None,
) -> Arrays:
    """Fit on stored samples, of which there have been `learned` in all. See `part` for the result.

    The newest samples are kept from the forest, which then meets the incumbent on them. That is
    older still, so neither has seen them. An imported one sets their number, and wins any doubt.
    """
    samples = map(SAMPLE.validate_json, chain.from_iterable(rings))
    data = tabulate(sorted(samples, key=itemgetter("order")))
    parts: dict[str, Arrays] = {"fit": {"learned": np.array(learned)}}
    if len(data):
        parts.update(fit_baselines(data).items())
    held_out = import_trial or int(np.clip(TRIAL_SHARE * len(data), *TRIAL_SAMPLES))
    if len(data) - held_out >= MIN_FOREST_SAMPLES:
        rows = np.arange(len(data))
        earlier, later = data.rows(rows[:-held_out]), data.rows(rows[-held_out:])
        leaves = min(settings.max_leaves, MAX_FOREST_LEAVES // settings.trees)
        sized = settings.model_copy(update={"seed": settings.seed + learned, "max_leaves": leaves})
        if estimator is None:
            forest = fit_forest(earlier, sized, recency_weights(earlier), effort=QUICK)
        else:
            forest = fit_estimator(estimator, earlier, sized)
        scores = trial_scores(load_model(forest), later, settings.max_candidates)
        to_beat = np.zeros_like(scores)
        if incumbent is not None:
            to_beat = trial_scores(load_model(incumbent), later, settings.max_candidates)
        parts["trial"] = {
            "score": np.array(scores.mean()),
            "score_to_beat": np.array(to_beat.mean()),
            "trial_samples": np.array(len(later)),
            "training_samples": np.array(len(earlier)),
        }
        # The newer forest has seen more, so by default it wins what chance could explain.
        lead = scores - to_beat
        if lead.mean() >= (0 if import_trial else -Z_95 * lead.std() / np.sqrt(len(lead))):
            parts["forest"] = forest
    return {f"{name}.{key}": array for name in parts for key, array in parts[name].items()}


def load_model(arrays: Arrays) -> Model:
    """From a "forest" that `train` gave."""
    return Estimated(arrays) if "estimator" in arrays else Forest(arrays)


def part(result: Arrays, name: str) -> Arrays:
    """One part of `train`'s result: "fit", a baseline, "trial", or a "forest" that passed it.

    It is empty if the samples were too few for it.
    """
    prefix = f"{name}."
    return {key.removeprefix(prefix): result[key] for key in result if key.startswith(prefix)}


def recency_weights(data: Measurements) -> FloatArray:
    """(samples,): halving with age, so that a changed world outvotes the old one."""
    age = np.arange(len(data))[::-1]
    return 0.5 ** (age / HALF_LIFE)


def trial_scores(model: Model, data: Measurements, candidates: int) -> FloatArray:
    """(samples,): the share of K from 1 to `candidates` that hold the best beam.

    Beams that were not measured are passed over, as nobody knows whether they were wrong.
    """
    column = {beam: number for number, beam in enumerate(data.beams)}
    hits = []
    rankings = model.rank(data.requests, [MAX_CANDIDATES] * len(data))
    for (beams, _), levels in zip(rankings, data.rsrp_dbm, strict=True):
        found = levels[[column[beam] for beam in beams if beam in column]]
        found = found[~np.isnan(found)][:candidates]
        places = np.flatnonzero(found == np.nanmax(levels))
        hits.append(1 - int(places[0]) / candidates if len(places) else 0)
    return np.array(hits, np.float64)
