"""The paper's Algorithm 2: the 28 GHz thresholds, shifted by the bands' mean offsets."""

from typing import Literal

from pydantic import BaseModel

from semiblind.arrays import IntArray
from semiblind.models.decoupling.levels import Levels, highest
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.models.decoupling.thresholds import Thresholds
from semiblind.studies.decoupling.subject import Subject

Origin = Literal["data", "paper"]


class ThresholdScore(BaseModel):
    """Offsets are 2.6 GHz minus 28 GHz. As in the paper, they come from the rows it scores."""

    k_offset_db: float
    k_offset_from: Origin
    rsrp_offset_db: float
    rsrp_offset_from: Origin
    accuracy: float


def fixed_thresholds(
    subject: Subject, settings: DecouplingSettings
) -> tuple[ThresholdScore, IntArray]:
    """The score, and each labelled row's class from 2.6 GHz alone."""
    thresholds = Thresholds()
    if subject.mmwave is not None:
        bands = subject.sub6, subject.mmwave
        sub6, mmwave = bands if subject.bands_share_aps else map(_highest_only, bands)
        thresholds.learn(sub6, mmwave, memory_reports=len(subject.classes))
    predicted = thresholds.predict(subject.sub6, settings)
    score = ThresholdScore(
        k_offset_db=thresholds.k.db,
        k_offset_from="data" if thresholds.k.weight else "paper",
        rsrp_offset_db=thresholds.rsrp.db,
        rsrp_offset_from="data" if thresholds.rsrp.weight else "paper",
        accuracy=(predicted == subject.classes).mean(),
    )
    return score, predicted


def _highest_only(band: Levels) -> Levels:
    return Levels(highest(band.rsrp_dbm)[:, None], highest(band.k_db)[:, None], band.has_k)
