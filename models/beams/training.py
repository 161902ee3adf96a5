"""The work of the fitting process: new baselines, a new forest, and that forest's trial."""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from semiblind.arrays import Arrays, FloatArray
from semiblind.contracts.limits import MAX_CANDIDATES
from semiblind.models.beams.baselines import BeamMap, fit_baselines
from semiblind.models.beams.forest import Forest, fit_forest
from semiblind.models.beams.ranking import Ranker
from semiblind.models.beams.samples import SAMPLE, Measurements, tabulate
from semiblind.models.beams.settings import MAX_FOREST_LEAVES, BeamSettings

MIN_FOREST_SAMPLES = 40
TRIAL_SHARE = 0.02
TRIAL_SAMPLES = (15, 200)
HALF_LIFE = 4000


def train(
    payloads: Sequence[bytes],
    incumbent: Arrays | None,
    settings: BeamSettings,
    learned: int,
    trial_samples: int | None = None,
) -> Arrays:
    """Fit on stored samples, of which there have been `learned` in all. See `part` for the result.

    The newest `trial_samples` are kept from the forest, which then meets the incumbent on them, or
    the baselines if there is none. The incumbent is older still, so neither has seen them.
    """
    data = tabulate(sorted(map(SAMPLE.validate_json, payloads), key=itemgetter("order")))
    parts: dict[str, Arrays] = {"fit": {"learned": np.array(learned)}}
    if len(data):
        parts.update(fit_baselines(data).items())
    held_out = trial_samples or int(np.clip(TRIAL_SHARE * len(data), *TRIAL_SAMPLES))
    if len(data) - held_out >= MIN_FOREST_SAMPLES:
        rows = np.arange(len(data))
        earlier, later = data.rows(rows[:-held_out]), data.rows(rows[-held_out:])
        leaves = min(settings.max_leaves, MAX_FOREST_LEAVES // settings.trees)
        sized = settings.model_copy(update={"seed": settings.seed + learned, "max_leaves": leaves})
        forest = fit_forest(earlier, sized, recency_weights(earlier))
        rivals: Sequence[Ranker] = (
            [BeamMap(arrays) for arrays in fit_baselines(earlier).values()]
            if incumbent is None
            else [Forest(incumbent)]
        )
        score = trial_score(Forest(forest), later, settings.max_candidates)
        to_beat = max(trial_score(rival, later, settings.max_candidates) for rival in rivals)
        parts["trial"] = {
            "score": np.array(score),
            "score_to_beat": np.array(to_beat),
            "trial_samples": np.array(len(later)),
            "training_samples": np.array(len(earlier)),
        }
        if score >= to_beat:
            parts["forest"] = forest
    return {f"{name}.{key}": array for name in parts for key, array in parts[name].items()}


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


def trial_score(ranker: Ranker, data: Measurements, candidates: int) -> float:
    """The hit rate, averaged over K from 1 to `candidates`.

    Beams that were not measured are passed over, as nobody knows whether they were wrong.
    """
    column = {beam: number for number, beam in enumerate(data.beams)}
    hits = 0
    rankings = ranker.rank(data.requests, [MAX_CANDIDATES] * len(data))
    for (beams, _), levels in zip(rankings, data.rsrp_dbm, strict=True):
        found = levels[[column[beam] for beam in beams if beam in column]]
        found = found[~np.isnan(found)][:candidates]
        places = np.flatnonzero(found == np.nanmax(levels))
        hits += candidates - int(places[0]) if len(places) else 0
    return hits / (candidates * len(data))
