"""The work of the fitting process: a new model, and its trial against the one in force."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from semiblind.arrays import Arrays, FloatArray
from semiblind.models.statistics import clearly_better

Samples = list[Any]


@dataclass(frozen=True)
class Recipe:
    """How an app makes and judges a model. Each is a module-level function, or a partial of one."""

    parse: Callable[[bytes], Any]
    fit: Callable[[Samples], dict[str, Arrays]]
    """By name: any rivals, and a "model" unless the samples are too few."""
    grade: Callable[[Arrays, Samples], FloatArray]
    """From 0 to 1 for each sample: how right a model is."""
    fits_twice_below: int = 0
    """With fewer samples, a model that has passed is fitted again, with those of its trial."""


@dataclass(frozen=True)
class Batch:
    """The samples that one ring gives to a fit, oldest first."""

    payloads: Iterable[bytes]
    used: Sequence[bool]
    held_out: int
    """The newest, which are kept for the trial."""


def fit_and_try(
    recipe: Recipe, batches: Sequence[Batch], incumbent: Arrays | None, strict: bool, **stamps: Any
) -> Arrays:
    """See `part` for the result, whose part "fit" has the `stamps`.

    Neither model has seen the samples of the trial. A refit knows what the model in force knows,
    and passes unless it is clearly worse. A `strict` trial is for one that lacks that knowledge:
    it must be clearly better, since a tie where the UEs are now says nothing of other places.
    """
    earlier: Samples = []
    later: Samples = []
    for batch in batches:
        samples = list(map(recipe.parse, compress(batch.payloads, batch.used)))
        cut = max(len(samples) - batch.held_out, 0)
        earlier += samples[:cut]
        later += samples[cut:]
    parts = {"fit": {name: np.array(stamp) for name, stamp in stamps.items()}}
    parts |= recipe.fit(earlier) if earlier else {}
    if (model := parts.get("model")) and incumbent and later:
        new, old = recipe.grade(model, later), recipe.grade(incumbent, later)
        wins, losses = int((new > old).sum()), int((new < old).sum())
        trial = {"wins": wins, "losses": losses, "score": new.mean(), "score_to_beat": old.mean()}
        trial |= {"samples": len(new), "trial_samples": len(new), "training_samples": len(earlier)}
        parts["trial"] = {name: np.array(figure) for name, figure in trial.items()}
        if not clearly_better(wins, losses) if strict else clearly_better(losses, wins):
            del parts["model"]
        elif len(earlier) < recipe.fits_twice_below:
            parts |= recipe.fit(earlier + later)
    return {f"{name}.{key}": array for name in parts for key, array in parts[name].items()}


def part(result: Arrays, name: str) -> Arrays:
    """Of `fit_and_try`'s result: "fit", "trial", a rival, or a "model" that passed; or empty."""
    prefix = f"{name}."
    return {key.removeprefix(prefix): result[key] for key in result if key.startswith(prefix)}
