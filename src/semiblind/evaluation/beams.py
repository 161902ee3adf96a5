"""Scores candidates against the whole sweep, which the learner may never get to see."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
import pandas as pd
from pydantic import BaseModel

from semiblind.arrays import FloatArray
from semiblind.contracts.beams import BeamKpis, Candidates
from semiblind.contracts.limits import MAX_CANDIDATES
from semiblind.errors import UserError
from semiblind.evaluation.result import Evaluation, Scorer, line_style, mean
from semiblind.models.beams.kpis import (
    CANDIDATE_COUNTS,
    MISSED,
    candidates_needed,
    is_between_sites,
    place_of_best,
    summarise,
    sweep_losses_db,
)
from semiblind.models.beams.rivals import RIVALS
from semiblind.producers.beams.player import BeamPlayer
from semiblind.producers.loop import by_scope

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_Rankings = Mapping[str, Sequence[str]]


class RankingQuality(BaseModel):
    """One contender over the scored rows. Each object is keyed by the number of candidates, K."""

    hit_rate: dict[str, float]
    rsrp_loss_db: dict[str, float]
    rsrp_loss_p95_db: dict[str, float]
    within_1db: dict[str, float]
    candidates_for_95: int | None
    """The smallest K with a hit rate of 0.95."""


class BeamEvaluation(Evaluation, RankingQuality):
    """`accuracy` is how often the offered beams held the best but the serving one.

    The figures by K are those of the ranking that answered.
    """

    baselines: dict[str, RankingQuality]
    """The rivals' figures by K."""
    between_sites: BeamKpis
    """Only the rows whose best beam belongs to another site."""
    beams_offered: float
    """Per scored row."""
    fixed_candidates_needed: int | None
    """The smallest fixed K that reaches `accuracy`."""
    beams_measured: float
    """Per scored row, where a sweep counts as every beam of the recording but the serving one."""
    beams_measured_with_warmup: float
    """The same over all rows."""
    forest_share: float
    """Scored rows that a forest answered."""
    models_promoted: int

    def _contenders(self) -> dict[str, RankingQuality]:
        return {"semiblind": self, **self.baselines}

    def _summary(self) -> tuple[str, pd.DataFrame, list[str]]:
        cells = {
            name: {
                k: f"{hit:.3f} {each.rsrp_loss_db[k]:5.2f} dB" for k, hit in each.hit_rate.items()
            }
            for name, each in self._contenders().items()
        }
        closing = [
            f"The {self.beams_offered:.1f} beams offered held the best in {self.accuracy:.1%} of "
            "requests.",
            f"With sweeps, {self.beams_measured:.1f} were measured per request, and "
            f"{1 - self.measured_share:.1%} of a full sweep was skipped.",
        ]
        if (between := self.between_sites)["sweeps"]:
            closing.append(
                f"Hand-overs between sites: a hit rate of {between['hit_rate']['1']:.3f} with one "
                f"candidate, on {between['sweeps']:,} rows."
            )
        heading = "Hit rate and mean RSRP loss with K candidates"
        return (
            f"{heading}, on {self.scored_rows:,} of {self.rows:,} rows:",
            pd.DataFrame(cells).rename_axis(columns="K"),
            closing,
        )

    def _draw(self, ax: "Axes") -> None:
        counts = list(map(int, self.hit_rate))
        for name, each in self._contenders().items():
            ax.plot(counts, list(each.hit_rate.values()), marker=".", **line_style(name))
        ax.set(xlabel="Candidates, K", ylabel="Hit rate", xscale="log")
        ax.set_xticks(counts, list(self.hit_rate))
        ax.minorticks_off()


class _Score(NamedTuple):
    place: int
    losses_db: FloatArray


class _Row(NamedTuple):
    number: int
    answer: Candidates
    serving_beam: str
    sweep_beams: int
    measured: int
    searched: bool
    best_beam: str | None
    between_sites: bool
    guessed_loss: bool
    """The first candidate has no value, so its loss is only a lower bound."""
    scores: dict[str, _Score]
    """Under "answer", and under each rival that had a ranking. Empty if the row is not scored."""


class BeamScorer(Scorer[_Row]):
    """A row counts if it was no training sweep, and holds a beam other than the serving one."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._beams: set[str] = set()
        self._recording: object = None

    def add(self, answers: Sequence[Candidates]) -> None:
        """Score answers that the player has not obeyed yet."""
        player = cast(BeamPlayer, self._player)
        for answer, rankings in self._with_rankings(answers):
            number, recording, row, request = player.waiting[answer["id"]]
            if recording is not self._recording:
                self._recording = recording
                self._beams |= {*recording.beams, *recording.serving_beam}
            levels = recording.heard_dbm(row) if recording.is_swept(row) else {}
            levels.pop(serving := request["serving_beam"], None)
            searched, sweep_beams = number in player.searched, len(self._beams) - 1
            is_scored = levels and not searched and answer["sweep"] != "training"
            self.rows.append(
                _Row(
                    number,
                    answer,
                    serving,
                    sweep_beams,
                    sweep_beams if answer["sweep"] or searched else len(answer["beams"]),
                    searched,
                    max(levels, key=levels.__getitem__, default=None),
                    bool(is_scored) and is_between_sites(serving, levels),
                    next(iter(answer["beams"]), None) not in levels,
                    _scores(rankings, levels) if is_scored else {},
                )
            )

    def table(self) -> pd.DataFrame:
        """`hit` is missing where the row is not scored."""
        table = pd.DataFrame(
            {
                "site": row.answer["site"],
                "ue": row.answer["ue"],
                "scored": bool(row.scores),
                "serving_beam": row.serving_beam,
                "beams": row.answer["beams"],
                "best_beam": row.best_beam,
                "hit": _is_hit(row, "answer") if row.scores else None,
                "sweep": row.answer["sweep"],
                "beams_measured": row.measured,
                "source": row.answer["source"],
            }
            for row in self.rows
        )
        numbers = pd.Index([row.number for row in self.rows])
        return table.astype({"hit": "boolean"}).set_axis(numbers).sort_index()

    def _with_rankings(self, answers: Sequence[Candidates]) -> list[tuple[Candidates, _Rankings]]:
        """Through Kafka, only the offered beams are known, and the rivals' only on audits."""
        if self.learners is None:
            return [
                (each, {"answer": each["beams"], **_of_rivals(each.get("rankings", {}), ())})
                for each in answers
            ]
        ranked: list[tuple[Candidates, _Rankings]] = []
        for site, own in by_scope(answers, lambda answer: answer["site"]).items():
            requests = [self._player.waiting[answer["id"]].question for answer in own]
            rankings = self.learners[site].rankings(requests, MAX_CANDIDATES)
            for at, answer in enumerate(own):
                beams = {name: each[at][0] for name, each in rankings.items()}
                ours = beams.get(answer["source"], [])
                ranked.append((answer, {"answer": ours, **_of_rivals(beams, RIVALS)}))
        return ranked

    def _evaluation(self, events: Counter[str]) -> BeamEvaluation:
        rows = [row for row in self.rows if row.scores]
        if not rows:
            raise UserError(
                f"none of the {len(self.rows):,} rows can be scored: a site's first "
                f"{self._settings_for('').warmup_sweeps} rows with a beam other than the serving "
                "one are its warm-up, and no site has more; use more rows or a lower "
                "--warmup-sweeps"
            )
        offered = np.array([len(row.answer["beams"]) for row in rows])
        places = np.array([row.scores["answer"].place for row in rows])
        depth = MAX_CANDIDATES if self.learners is not None else max(int(np.median(offered)), 1)
        rivals = {name: own for name in RIVALS if (own := [r for r in rows if name in r.scores])}
        # A UE that had to search paid for a sweep, though its row cannot be scored.
        paid = [
            r for r in self.rows if r.scores or (r.searched and r.answer["sweep"] != "training")
        ]
        between = [row.scores["answer"].losses_db for row in rows if row.between_sites]
        accuracy = float(np.mean(places < offered))
        versions = {row.answer["site"]: row.answer["model_version"] for row in self.rows}
        return BeamEvaluation(
            **_quality(rows, "answer", depth).model_dump(),
            rows=len(self.rows),
            scored_rows=len(rows),
            accuracy=accuracy,
            measured_share=sum(r.measured for r in paid) / sum(r.sweep_beams for r in paid),
            rivals={
                name: mean([_is_hit(r, name) for r in own]) or 0.0 for name, own in rivals.items()
            },
            notes=self._doubts(rows, searches=len(paid) - len(rows)),
            baselines={name: _quality(own, name, depth) for name, own in rivals.items()},
            between_sites=summarise(np.array(between).reshape(-1, len(CANDIDATE_COUNTS))),
            beams_offered=float(offered.mean()),
            fixed_candidates_needed=candidates_needed(places, accuracy),
            beams_measured=float(np.mean([row.measured for row in paid])),
            beams_measured_with_warmup=float(np.mean([row.measured for row in self.rows])),
            forest_share=float(np.mean([row.answer["source"] == "forest" for row in rows])),
            models_promoted=sum(versions.values()),
        )

    def _doubts(self, rows: Sequence[_Row], searches: int) -> list[str]:
        notes, choice = [], len(self._beams) - 1
        most = max(len(row.answer["beams"]) for row in rows)
        if choice <= most:
            beams = "is only 1 beam" if choice == 1 else f"are only {choice} beams"
            notes.append(
                f"There {beams} to choose from, so a hit rate with K of {choice} or more means "
                "nothing."
            )
        if guessed := sum(row.guessed_loss for row in rows):
            notes.append(
                f"In {guessed:,} rows the first candidate has no value. It counts as just below "
                "the row's weakest, so the RSRP loss is a lower bound."
            )
        if searches:
            notes.append(
                f"In {searches:,} rows a UE was new or had lost its beam, and tried them all. They "
                "count as sweeps, and are not scored."
            )
        if self.learners is None:
            notes.append("Through Kafka the rivals are scored on audits alone.")
        return notes


def _scores(rankings: _Rankings, rsrp_dbm: Mapping[str, float]) -> dict[str, _Score]:
    losses = sweep_losses_db(list(rankings.values()), rsrp_dbm)
    return {
        name: _Score(place_of_best(ranking, rsrp_dbm), own)
        for (name, ranking), own in zip(rankings.items(), losses, strict=True)
    }


def _of_rivals(rankings: _Rankings, always: Sequence[str]) -> _Rankings:
    return {name: rankings.get(name, []) for name in RIVALS if name in rankings or name in always}


def _is_hit(row: _Row, name: str) -> bool:
    return row.scores[name].place < min(len(row.answer["beams"]), MISSED)


def _quality(rows: Sequence[_Row], name: str, depth: int) -> RankingQuality:
    """The figures for each K up to `depth`."""
    places, losses = zip(*(row.scores[name] for row in rows), strict=True)
    kpis: dict[str, Any] = dict(summarise(np.array(losses)))
    del kpis["sweeps"]
    known = {key: {k: v for k, v in by_k.items() if int(k) <= depth} for key, by_k in kpis.items()}
    needed = candidates_needed(np.array(places), 0.95)
    return RankingQuality.model_validate(known | {"candidates_for_95": needed})
