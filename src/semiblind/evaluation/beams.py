"""The beam app's closed loop on a log, without Kafka: in row order, and repeatable."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from pydantic import BaseModel

from semiblind.contracts.beams import BeamKpis, Candidates, Request
from semiblind.contracts.limits import MAX_CANDIDATES
from semiblind.errors import UserError
from semiblind.evaluation.loop import SWAP_EVERY_ROWS, refit
from semiblind.measurements.records import BeamRecording
from semiblind.models.beams.baselines import BASELINES
from semiblind.models.beams.kpis import (
    candidates_needed,
    is_between_sites,
    losses_db,
    place_of_best,
    summarise,
)
from semiblind.models.beams.learner import BeamLearner
from semiblind.models.beams.settings import BeamSettings
from semiblind.producers.beams.player import BeamPlayer


class RankingQuality(BaseModel):
    """One contender over the scored rows. Each object is keyed by the number of candidates, K."""

    hit_rate: dict[str, float]
    rsrp_loss_db: dict[str, float]
    rsrp_loss_p95_db: dict[str, float]
    within_1db: dict[str, float]
    candidates_for_95: int | None
    """The smallest K with a hit rate of 0.95."""


class BeamEvaluation(RankingQuality):
    """The figures at the top level are those of the ranking that answered."""

    rows: int
    scored_rows: int
    """After their site's first window, and with a value for a beam other than the serving one."""
    baselines: dict[str, RankingQuality]
    between_sites: BeamKpis
    """Only the rows whose best beam belongs to another site."""
    accuracy: float
    """The hit rate of the candidates that were offered."""
    beams_offered: float
    """Per scored row."""
    fixed_candidates_needed: int | None
    """The smallest fixed K that reaches `accuracy`."""
    beams_measured: float
    """Per scored row, where a sweep counts as every beam of the log but the serving one."""
    beams_measured_with_warmup: float
    """The same over all rows."""
    forest_share: float
    """Scored rows that a forest answered."""
    models_promoted: int


@dataclass
class _Record:
    """One contender's results, row by row."""

    places: list[int] = field(default_factory=list)
    losses_db: list[list[float]] = field(default_factory=list)

    def add(self, ranking: Sequence[str], rsrp_dbm: Mapping[str, float]) -> None:
        self.places.append(place_of_best(ranking, rsrp_dbm))
        self.losses_db.append(losses_db(ranking, rsrp_dbm))

    def quality(self) -> RankingQuality:
        needed = candidates_needed(np.array(self.places), 0.95)
        kpis = summarise(np.array(self.losses_db))
        return RankingQuality.model_validate({**kpis, "candidates_for_95": needed})


class BeamTally:
    """Scores answers against the whole sweep, which the learner may never get to see."""

    def __init__(self, beams: int) -> None:
        self._sweep_beams = beams - 1
        self._records = {name: _Record() for name in ("answer", *BASELINES)}
        self._between_sites: list[bool] = []
        self._offered: list[int] = []
        self._measured: list[int] = []
        self._measured_unscored: list[int] = []
        self._from_forest = 0

    def __len__(self) -> int:
        return len(self._offered)

    def add(
        self,
        learner: BeamLearner,
        request: Request,
        answer: Candidates,
        rsrp_dbm: Mapping[str, float],
    ) -> None:
        """Score the answer that the learner has just given, unless it was a training sweep."""
        measured = self._sweep_beams if answer["sweep"] else len(answer["beams"])
        if answer["sweep"] == "training" or not rsrp_dbm:
            self._measured_unscored.append(measured)
            return
        rankings = learner.rankings([request], MAX_CANDIDATES)
        for name, record in self._records.items():
            ranked = rankings.get(answer["source"] if name == "answer" else name)
            record.add(ranked[0][0] if ranked else [], rsrp_dbm)
        self._between_sites.append(is_between_sites(request["serving_beam"], rsrp_dbm))
        self._offered.append(len(answer["beams"]))
        self._measured.append(measured)
        self._from_forest += answer["source"] == "forest"

    def evaluation(self, models_promoted: int) -> BeamEvaluation:
        """The figures so far, which need one scored row."""
        answers = self._records["answer"]
        places = np.array(answers.places)
        accuracy = float(np.mean(places < self._offered))
        return BeamEvaluation(
            **answers.quality().model_dump(),
            rows=len(self) + len(self._measured_unscored),
            scored_rows=len(self),
            baselines={name: self._records[name].quality() for name in BASELINES},
            between_sites=summarise(np.array(answers.losses_db)[self._between_sites]),
            accuracy=accuracy,
            beams_offered=float(np.mean(self._offered)),
            fixed_candidates_needed=candidates_needed(places, accuracy),
            beams_measured=float(np.mean(self._measured)),
            beams_measured_with_warmup=float(np.mean(self._measured + self._measured_unscored)),
            forest_share=self._from_forest / len(self),
            models_promoted=models_promoted,
        )


def evaluate_beams(
    log: BeamRecording,
    settings: BeamSettings,
    confidence: float | None = None,
    on_row: Callable[[], None] | None = None,
) -> BeamEvaluation:
    """Play a log to one learner per site, and score every row after that site's first window."""
    if confidence is not None and not 0 < confidence <= 1:
        raise UserError(f"confidence is {confidence}; expected above 0 and at most 1, such as 0.95")
    player = BeamPlayer(log, "evaluate", confidence=confidence)
    learners = {site: BeamLearner(site, settings) for site in dict.fromkeys(log.site)}
    tally = BeamTally(len({*log.beams, *log.serving_beam}))
    for row in range(len(log)):
        if row % SWAP_EVERY_ROWS == 0:
            for site in dict.fromkeys(log.site[max(row - SWAP_EVERY_ROWS, 0) : row]):
                refit(learners[site])
        request = player.question(row, now=float(row))
        learner = learners[request["site"]]
        (answer,) = learner.answer([request], now=float(row)).answers
        tally.add(learner, request, answer, player.sweep(row))
        learner.learn([player.obey(row, answer)])
        if on_row is not None:
            on_row()
    if not tally:
        raise UserError(
            f"none of the log's {len(log)} rows can be scored: a site's first "
            f"{settings.warmup_sweeps} rows with a beam other than the serving one are its "
            "warm-up, and no site has more; use a longer log or a lower --warmup-sweeps"
        )
    return tally.evaluation(sum(learner.version for learner in learners.values()))
