"""Stored format 1 as format 2. Samples, calibration and the two maps are the same in both."""

from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt

from semiblind.arrays import Arrays
from semiblind.models.audits import Audit, Tally
from semiblind.models.beams.audits import AUDIT, Losses
from semiblind.models.beams.counters import COUNTERS, Counters
from semiblind.models.beams.habits import KEPT_SIZES, Habits
from semiblind.models.beams.intake import MEMORY
from semiblind.models.beams.kpis import CANDIDATE_COUNTS
from semiblind.models.beams.samples import SAMPLE
from semiblind.models.learner import Saved
from semiblind.models.samples import Stored

_COUNTS = len(CANDIDATE_COUNTS)


class _Counters(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: NonNegativeInt
    source: Literal["forest", "overlap", "average_rsrp", "none"]
    sweeps_wanted: NonNegativeInt
    reopened: bool
    fitted: NonNegativeInt
    imported_at: NonNegativeInt | None
    audits_at_import: NonNegativeInt
    requests: NonNegativeInt
    beams_measured: NonNegativeInt


class _Result(BaseModel):
    hit: bool
    losses_db: Annotated[list[float], Field(min_length=_COUNTS, max_length=_COUNTS)]


class _Audit(BaseModel):
    between_sites: bool
    results: dict[str, _Result]


def upgraded(saved: Saved) -> Saved:
    """ValueError if it is damaged."""
    old = _Counters.model_validate_json(saved.counters)
    added, audits = saved.rings.get("audits", (0, []))
    sweeps = saved.rings.get("sweeps", (0, []))[1][-KEPT_SIZES:]
    # A map answered until the first forest; the memory now does.
    source = old.source if "model" in saved.models or not sweeps else MEMORY
    counters = Counters(
        **old.model_dump(exclude={"source", "reopened", "audits_at_import"}),
        # The scores that it holds are those of the forest alone.
        calibrated_from=saved.rings.get("calibration", (0, []))[0],
        was_blind=old.reopened or not old.sweeps_wanted,
        tally=Tally(source=source, asked=added, received=added, counted_from=old.audits_at_import),
        habits=Habits(sizes=[len(SAMPLE.validate_json(s.payload)["rsrp_dbm"]) for s in sweeps]),
    )
    return Saved(
        COUNTERS.dump_json(counters),
        {name: undated(each) if name == "model" else each for name, each in saved.models.items()},
        saved.rings | {"audits": (added, [_audit(stored) for stored in audits])},
    )


def undated(forest: Arrays) -> Arrays:
    """Format 1 did not record when a forest was made."""
    return forest | {"made_at": np.array(0.0)}


def _audit(stored: Stored) -> Stored:
    old = _Audit.model_validate_json(stored.payload)
    losses_db = np.array([result.losses_db for result in old.results.values()])
    audit = Audit(
        hits={name: result.hit for name, result in old.results.items()},
        missed=0,
        detail=Losses.of(old.between_sites, losses_db),
    )
    return stored._replace(payload=AUDIT.dump_json(audit))
