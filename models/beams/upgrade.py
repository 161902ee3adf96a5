"""Stored formats 1 and 2 in the present form. Samples, forests and the two maps need no change."""

import json
from typing import Any

import numpy as np

from semiblind.arrays import Arrays
from semiblind.models.audits import Audit
from semiblind.models.beams.audits import AUDIT, Losses
from semiblind.models.learner import Saved
from semiblind.models.samples import Stored

_SAME_IN_2 = (
    *("version", "was_blind", "judged_from", "calibrated_from", "requests", "beams_measured"),
    *("free_measurements", "wait", "tally"),
)
_WEIGHTS_IN_2 = {"forest": 0, "place": 1, "common": 2, "follows": 3, "step": 4}
"""The places of those kinds of evidence that mean the same today."""


def upgraded(saved: Saved, version: int, added: list[int]) -> Saved:
    """`added` has the samples ever added to each ring. ValueError if the state is damaged."""
    try:
        old = json.loads(saved.counters)
        if version == 1:
            saved, old = _from_1(saved, old)
            added = [saved.rings.get(name, (0, []))[0] for name in ("sweeps", "partial")]
        return saved._replace(counters=json.dumps(_from_2(old, added)).encode())
    except (AttributeError, IndexError, KeyError, TypeError) as error:
        raise ValueError(f"the counters of format {version} are damaged: {error!r}") from None


def undated(forest: Arrays) -> Arrays:
    """Format 1 did not record when a forest was made."""
    return forest | {"made_at": np.array(0.0)}


def _from_2(old: Any, added: list[int]) -> dict[str, Any]:
    new = {name: old[name] for name in _SAME_IN_2 if name in old}
    new["window_left"], new["imported"] = old["sweeps_wanted"], old["imported_at"] is not None
    new["fitted"] = added if old["version"] else [0, 0]
    if "weights" in old:
        weights, gradients, (lead_db, leads, gap_s) = old["weights"]
        by_kind = {kind: (weights[at], gradients[at]) for kind, at in _WEIGHTS_IN_2.items()}
        new["learned"] = {"weights": by_kind, "lead_db": lead_db, "leads": leads, "gap_s": gap_s}
    return new


def _from_1(saved: Saved, old: Any) -> tuple[Saved, dict[str, Any]]:
    added, audits = saved.rings.get("audits", (0, []))
    # A map answered until the first forest, as the memory does now.
    is_unfitted = "model" not in saved.models and old["source"] != "none"
    tally = {"asked": added, "received": added, "counted_from": old["audits_at_import"]}
    counters = old | {
        # The scores that it holds are those of the forest alone.
        "calibrated_from": saved.rings.get("calibration", (0, []))[0],
        "was_blind": old["reopened"] or not old["sweeps_wanted"],
        "tally": tally | {"source": "memory" if is_unfitted else old["source"]},
    }
    models = {
        name: undated(each) if name == "model" else each for name, each in saved.models.items()
    }
    rings = saved.rings | {"audits": (added, list(map(_audit_from_1, audits)))}
    return Saved(b"", models, rings), counters


def _audit_from_1(stored: Stored) -> Stored:
    old = json.loads(stored.payload)
    losses_db = np.array([result["losses_db"] for result in old["results"].values()])
    hits = {name: result["hit"] for name, result in old["results"].items()}
    audit = Audit(hits=hits, missed=0, detail=Losses.of(old["between_sites"], losses_db))
    return stored._replace(payload=AUDIT.dump_json(audit))
