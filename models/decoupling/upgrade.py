"""Stored formats 1 and 2 in the present form. Their samples need no change."""

import json
from typing import Any

import numpy as np

from semiblind.arrays import Arrays
from semiblind.models.audits import ANSWER
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.models.learner import Saved
from semiblind.models.samples import Stored

_SAME_IN_2 = (
    *("limits", "version", "valid_from", "levels_from", "window_reports", "window_classes"),
    *("imported", "list_length", "length_changes", "thresholds", "alarm", "successes", "tally"),
)
_LEARNED_IN_2 = ("likelihood", "variance", "offset", "usual", "seen", "by_k", "gap_s", "gaps")


def upgraded(saved: Saved, version: int, settings: DecouplingSettings, added: list[int]) -> Saved:
    """`added` has the samples ever added to each ring. ValueError if the state is damaged."""
    try:
        old = json.loads(saved.counters)
        if version == 1:
            saved, old = _from_1(saved, old, settings)
            added = [old["levels_from"], 0]
        return saved._replace(counters=json.dumps(_from_2(old, settings, added)).encode())
    except (AttributeError, IndexError, KeyError, TypeError) as error:
        raise ValueError(f"the counters of format {version} are damaged: {error!r}") from None


def upgraded_model(model: Arrays, settings: DecouplingSettings) -> Arrays:
    """A classifier of format 1, with APs named by position and no weight for any other AP."""
    try:
        aps = (len(model["mean"]) - 3) // 2
        wider = {
            name: np.insert(model[name], [aps, 2 * aps], 0, axis=-1)
            for name in ("floor", "mean", "weight", "support")
        }
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise ValueError(f"not a decoupling SVM of format 1: {error!r}") from None
    known = {"aps": np.arange(aps).astype(str), "limits": np.array(settings.limits)}
    return model | wider | known | {"made_at": np.array(0.0), "has_levels": np.array(False)}


def _from_2(old: Any, settings: DecouplingSettings, added: list[int]) -> dict[str, Any]:
    memory, start, window = old["memory"], old["window_from"], settings.training_samples
    new = {name: old[name] for name in _SAME_IN_2 if name in old}
    new["was_blind"], new["measured"] = old["later_reports"] is not None, old["later_measured"]
    new["tally"] = {"answers": old["later_reports"] or 0} | old["tally"]
    if old["phase"] == "training":
        new["window_left"] = max(window - (added[0] - start[0]), 1)
    if start != old["valid_from"]:
        new["reopened"] = start, [min(start[0] + window, added[0]), added[1]]
    is_due = old["refit_at"] is not None and old["refit_at"] <= sum(added)
    new["fitted"] = old["valid_from"] if is_due or not old["version"] else added
    new["misleading"] = [[number, 0] for number in old.get("misleading", (0, 0))]
    new["spending"] = {name: memory[name] for name in ("balance", "debt")}
    new["class_counts"], new["has_levels"] = memory["class_counts"], memory.get("has_levels", False)
    new["switches"] = {"part": memory.get("switches", 0), "whole": memory.get("pairs", 0)}
    new["rivals"] = {"shares": memory.get("classes", [0] * 4)}
    new["learned"] = {name: memory[name] for name in _LEARNED_IN_2 if name in memory}
    # It had one calibration for new UEs and for those that had measured.
    for name in memory.keys() & {"slope", "evidence"}:
        new["learned"][name] = [[value, value] for value in memory[name]]
    return new


def _from_1(saved: Saved, old: Any, settings: DecouplingSettings) -> tuple[Saved, dict[str, Any]]:
    """Format 1 does not say which limits it was labelled under, so they are the present ones."""
    board, balance, offsets = old["scoreboard"], old["budget"]["balance"], old["thresholds"]
    audits, window = len(board["audits"]), board["open_window"]
    source = "svm" if saved.models and not old["thresholds_answer"] else "thresholds"
    counters = old | {
        "limits": settings.limits,
        "valid_from": [old["window_from"], 0],
        "window_from": [old["window_from"], 0],
        "levels_from": saved.rings["samples"][0] if "samples" in saved.rings else 0,
        "alarm": board["alarm"],
        "successes": {"audits": len(window), "hits": sum(window), "latest": board["successes"]},
        "tally": {"asked": audits, "received": audits, "source": source},
        "memory": {
            "class_counts": old["class_counts"],
            "balance": max(balance, 0.0),
            "debt": max(-balance, 0.0),
            "offset": [-offsets["k"]["db"], -offsets["rsrp"]["db"]],
        },
    }
    models = {name: upgraded_model(model, settings) for name, model in saved.models.items()}
    stored = [_audit_from_1(*each) for each in enumerate(board["audits"])]
    return Saved(b"", models, saved.rings | {"audits": (audits, stored)}), counters


def _audit_from_1(number: int, old: list[Any]) -> Stored:
    truth, answered, svm, baseline, *advised_aps = old
    guesses = {ANSWER: answered, "svm": svm, "thresholds": baseline}
    hits = {name: guess == truth for name, guess in guesses.items() if guess}
    audit = {"hits": hits, "missed": 0, "detail": [truth, answered, *advised_aps]}
    return Stored(number, f"format-1/{number}", json.dumps(audit).encode())
