"""Stored format 1 in the present form. Its samples, which have only a class, need no change."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt

from semiblind.arrays import Arrays
from semiblind.contracts.decoupling import DecouplingClass
from semiblind.contracts.metrics import Phase
from semiblind.models.audits import ANSWER, Audit, Tally
from semiblind.models.decoupling.audits import AUDIT, Detail, DropAlarm, Successes
from semiblind.models.decoupling.counters import COUNTERS, Counters
from semiblind.models.decoupling.samples import Limits
from semiblind.models.decoupling.thresholds import Thresholds
from semiblind.models.learner import Saved
from semiblind.models.samples import Stored

_Audit = tuple[DecouplingClass, DecouplingClass, int, int, bool | None, bool | None, bool | None]
"""The true class; the answer, the SVM's or 0, and the thresholds'; how the advised APs did."""


class _Scoreboard(BaseModel):
    audits: list[_Audit]
    open_window: list[bool]
    successes: list[bool]
    alarm: DropAlarm


class _Budget(BaseModel):
    balance: float


class _Counters(BaseModel):
    phase: Phase
    version: NonNegativeInt
    window_from: NonNegativeInt
    window_reports: NonNegativeInt
    window_classes: set[int]
    refit_at: NonNegativeInt | None
    thresholds_answer: bool
    later_reports: NonNegativeInt | None
    later_measured: NonNegativeInt
    class_counts: Annotated[list[NonNegativeInt], Field(min_length=4, max_length=4)]
    thresholds: Thresholds
    budget: _Budget
    scoreboard: _Scoreboard


def upgraded(saved: Saved, limits: Limits) -> Saved:
    """Format 1 does not say which limits it was labelled under, so they are taken as `limits`."""
    old = _Counters.model_validate_json(saved.counters)
    board, audits = old.scoreboard, len(old.scoreboard.audits)
    source = "svm" if saved.models and not old.thresholds_answer else "thresholds"
    counters = Counters(
        limits=limits,
        phase=old.phase,
        version=old.version,
        valid_from=(old.window_from, 0),
        window_from=(old.window_from, 0),
        levels_from=saved.rings["samples"][0] if "samples" in saved.rings else 0,
        window_reports=old.window_reports,
        window_classes=old.window_classes,
        refit_at=old.refit_at,
        later_reports=old.later_reports,
        later_measured=old.later_measured,
        thresholds=old.thresholds,
        alarm=board.alarm,
        successes=Successes(len(board.open_window), sum(board.open_window), board.successes),
        tally=Tally(asked=audits, received=audits, source=source),
        memory={
            "class_counts": old.class_counts,
            "balance": max(old.budget.balance, 0.0),
            "debt": max(-old.budget.balance, 0.0),
            "offset": [-old.thresholds.k.db, -old.thresholds.rsrp.db],
        },
    )
    return Saved(
        COUNTERS.dump_json(counters),
        {name: upgraded_model(model, limits) for name, model in saved.models.items()},
        saved.rings | {"audits": (audits, _stored(board.audits))},
    )


def upgraded_model(model: Arrays, limits: Limits) -> Arrays:
    """The same classifier, with APs named by position and no weight for any other AP."""
    try:
        aps = (len(model["mean"]) - 3) // 2
        wider = {
            name: np.insert(model[name], [aps, 2 * aps], 0, axis=-1)
            for name in ("floor", "mean", "weight", "support")
        }
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise ValueError(f"not a decoupling SVM of format 1: {error!r}") from None
    known = {"aps": np.arange(aps).astype(str), "limits": np.array(limits)}
    return model | wider | known | {"made_at": np.array(0.0), "has_levels": np.array(False)}


def _stored(audits: Sequence[_Audit]) -> list[Stored]:
    stored = []
    for number, (truth, answered, svm, baseline, *aps) in enumerate(audits):
        guesses = {ANSWER: answered, "svm": svm, "thresholds": baseline}
        hits = {name: guess == truth for name, guess in guesses.items() if guess}
        audit = Audit(hits=hits, missed=0, detail=Detail(truth, answered, *aps))
        stored.append(Stored(number, f"format-1/{number}", AUDIT.dump_json(audit)))
    return stored
