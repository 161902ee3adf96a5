"""Scores candidates against the whole sweep, which the learner may never get to see."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import count, repeat
from typing import Any, cast

import numpy as np
import pandas as pd

from semiblind.arrays import IntArray
from semiblind.contracts.beams import BeamKpis, Candidates
from semiblind.errors import UserError
from semiblind.evaluation import beam_outcomes
from semiblind.evaluation.beam_outcomes import Drive, Played, Rule
from semiblind.evaluation.beam_result import BeamEvaluation
from semiblind.evaluation.result import Scorer
from semiblind.models.audits import ANSWER, PARTS
from semiblind.models.beams.audits import NEEDED_DB
from semiblind.models.beams.kpis import (
    MISSED,
    NO_BEAM,
    RANKING_DEPTH,
    candidates_needed,
    is_between_sites,
    summarise,
)
from semiblind.models.beams.rivals import RIVALS
from semiblind.models.beams.samples import heard
from semiblind.producers.beams.player import MARGIN_DB, BeamPlayer

_SET_B = "best_of_set_b"
_KEPT = {"site", "ue", "beams", "sweep", "source", "model_version"}
"""Of an answer."""


class BeamScorer(Scorer[dict[str, Any]]):
    """A row counts if it was no training sweep, and holds a beam other than the serving one."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._numbers: dict[str, int] = defaultdict(count().__next__)

    def add(self, answers: Sequence[Candidates]) -> None:
        """Note answers that the player has not obeyed yet."""
        self.rows.extend(map(self._row, answers))

    def table(self) -> pd.DataFrame:
        """`hit` is missing where the row is not scored."""
        rows, drive, played = self._drive()
        hits = _losses(rows, drive, ANSWER)["place"] < rows["offered"][rows["scored"]]
        rows["hit"] = hits.astype("boolean")
        rows["beams_measured"] = beam_outcomes.cost_of(played, beam_outcomes.beams_in_range(drive))
        shown = "site ue scored serving_beam beams best_beam hit sweep beams_measured source"
        return rows[shown.split()]

    def _row(self, answer: Candidates) -> dict[str, Any]:
        player, numbers = cast(BeamPlayer, self._player), self._numbers
        number, recording, row, request = turn = player.waiting[answer["id"]]
        levels, serving = player.levels[number], request["serving_beam"]
        strongest = sorted(levels, key=levels.__getitem__, reverse=True)
        others = (beam for beam in strongest if beam != serving and recording.is_swept(row))
        best, after = next(others, None), player.beam_after(turn, answer)
        set_b = request.get("rsrp_dbm", {}) if player.set_b else {}
        searched = number in player.searched
        return {key: value for key, value in answer.items() if key in _KEPT} | {
            "number": number,
            "scored": best is not None and not searched and answer["sweep"] != "training",
            "serving_beam": serving,
            "serving_dbm": request["serving_rsrp_dbm"],
            "best_beam": best,
            "between_sites": is_between_sites(serving, {best or serving: 0}),
            "needed": best is not None and levels[best] > request["serving_rsrp_dbm"] + NEEDED_DB,
            "searched": searched,
            "first_unheard": levels.keys().isdisjoint(answer["beams"][:1]),
            "keeps_own_beam": player.play.act or not recording.has_serving,
            "beam_after": numbers[after],
            "loss_after_db": max(levels.values(), default=0) - levels.get(after, np.nan),
            "set_b_size": len(set_b),
            # Both are sorted, strongest first.
            "heard": np.fromiter(map(numbers.__getitem__, strongest), np.int32),
            "heard_dbm": np.fromiter(map(levels.__getitem__, strongest), float),
            "rankings": self._rankings(answer, heard(set_b)),
        }

    def _rankings(self, answer: Candidates, set_b: Mapping[str, float]) -> dict[str, IntArray]:
        """As numbers, of each contender that is known to have had one."""
        # Through Kafka, only the offered beams are known, and the rivals' only on audits.
        said = self.said.pop(answer["id"], None)
        rankings = {ANSWER: said.get(answer["source"], []) if said else answer["beams"]}
        said = said or (answer.get("rankings", {}) if answer["sweep"] == "audit" else {})
        rankings |= {name: said[name] for name in (*RIVALS, *PARTS.values()) if name in said}
        rankings[_SET_B] = sorted(set_b, key=set_b.__getitem__, reverse=True)
        return {
            name: np.fromiter(map(self._numbers.get, beams, repeat(NO_BEAM)), np.int32)
            for name, beams in rankings.items()
        }

    def _drive(self) -> tuple[pd.DataFrame, Drive, Played]:
        """The rows by their numbers, what could be heard in them, and what our UEs did."""
        rows = pd.DataFrame(self.rows).set_index("number").sort_index()
        rows["serving"] = rows["serving_beam"].map(self._numbers.__getitem__)
        rows["offered"] = rows["beams"].map(len)
        drive = Drive(
            rows["ue"].factorize()[0],
            np.where(rows["keeps_own_beam"], -1, rows["serving"]),
            np.cumsum([0, *map(len, rows["heard"])]),
            np.concatenate(rows["heard"].tolist()),
            np.concatenate(rows["heard_dbm"].tolist()),
        )
        swept = rows["sweep"].fillna("").astype(bool) | rows["searched"]
        measured = rows["offered"] + rows["set_b_size"]
        columns = swept, measured, rows["beam_after"], rows["loss_after_db"]
        return rows, drive, Played(*map(np.array, columns))

    def _evaluation(self, events: Counter[str]) -> BeamEvaluation:
        if not any(row["scored"] for row in self.rows):
            raise UserError(
                f"none of the {len(self.rows):,} reports can be scored: a site's first "
                f"{self._settings_for('').warmup_sweeps} reports with a beam other than the "
                "serving one are its warm-up, and no site has more; use more reports or a "
                "lower --warmup-sweeps"
            )
        everything, drive, played = self._drive()
        rows, later = everything.query("scored"), (everything["sweep"] != "training").to_numpy()
        in_range, act = beam_outcomes.beams_in_range(drive), self._player.play.act
        costs, swept_share = beam_outcomes.cost_of(played, in_range), played.swept[later].mean()
        usual = max(round(rows["offered"].mean()), 1)
        rule, periodic = beam_outcomes.best_watching(
            drive, usual, swept_share, later, MARGIN_DB * act
        )

        # The periodic rule's UEs may be on other beams than ours.
        theirs = beam_outcomes.judge(drive, periodic.ranking, periodic.serving)
        losses = {"periodic": theirs.set_axis(everything.index)[everything["scored"]]}
        for name in (ANSWER, *RIVALS, *PARTS.values()):
            losses[name] = _losses(everything, drive, name)
        places = pd.DataFrame({name: each["place"] for name, each in losses.items()})
        hits = places.lt(rows["offered"], axis=0).assign(periodic=places["periodic"] < usual)
        scores = self._scores(hits.astype(float).where(places.notna()), everything)

        ours = places[ANSWER].to_numpy(int)
        depth = MISSED if self.learners is not None else max(int(rows["offered"].median()), 1)
        figures: dict[str, Any] = {"periodic_rule": _as_settings(rule)}
        if act:
            figures = self._outcomes(everything, drive, played, in_range)
        if cast(BeamPlayer, self._player).set_b:
            figures["set_b"] = {
                label: _quality(_losses(everything, drive, name, with_serving=True), depth)
                for label, name in {"semiblind": ANSWER, _SET_B: _SET_B}.items()
            }
        return BeamEvaluation(
            **scores,
            **figures,
            **_quality(losses[ANSWER], depth),
            found=(hits[ANSWER] | played.swept[everything["scored"]]).mean(),
            measured_share=min(costs[later].sum() / max((in_range[later] - 1).sum(), 1), 1.0),
            notes=self._doubts(everything, scores["accuracy"], (ours == MISSED).mean()),
            baselines={name: _quality(losses[name], depth) for name in scores["rivals"]},
            between_sites=_kpis(losses[ANSWER][rows["between_sites"]]),
            needed=_kpis(losses[ANSWER][rows["needed"]]),
            beams_offered=rows["offered"].mean(),
            fixed_candidates_needed=candidates_needed(ours, scores["accuracy"]),
            beams_measured=costs[later].mean(),
            beams_measured_with_warmup=costs.mean(),
            beams_in_range=(in_range[later] - 1).mean(),
            swept_share=swept_share,
            forest_share=(rows["source"] == "forest").mean(),
            models_promoted=everything.groupby("site")["model_version"].last().sum(),
        )

    def _outcomes(
        self, rows: pd.DataFrame, drive: Drive, ours: Played, in_range: IntArray
    ) -> dict[str, Any]:
        """The figures that only a gNB that acts has."""
        beams = beam_outcomes.outcome_of(drive, ours, in_range)["beams_measured"]
        rule, periodic = beam_outcomes.best_acting(drive, in_range, beams, MARGIN_DB)
        played = {"semiblind": ours, "periodic": periodic.played}
        played["measure_all"] = beam_outcomes.play(drive, Rule(0, 1, False), MARGIN_DB).played
        gains = pd.Series(periodic.played.loss_db - ours.loss_db, rows.index).iloc[drive.settled]
        if gains.isna().all():
            raise UserError("--act has nothing to judge: no beam is heard in the later half")
        return {
            "outcomes": {
                n: beam_outcomes.outcome_of(drive, each, in_range) for n, each in played.items()
            },
            "outcome_lead": self._lead("periodic", gains, rows),
            "periodic_rule": _as_settings(rule),
        }

    def _doubts(self, everything: pd.DataFrame, accuracy: float, absent: float) -> list[str]:
        notes, choice = [], len(self._numbers) - 1
        rows = everything.query("scored")
        if choice <= rows["offered"].max():
            beams = "is only 1 beam" if choice == 1 else f"are only {choice} beams"
            notes.append(
                f"There {beams} to choose from, so a hit rate with K of {choice} or more means "
                "nothing."
            )
        if guessed := rows["first_unheard"].sum():
            notes.append(
                f"In {guessed:,} rows the first candidate has no value. It counts as just below "
                "the row's weakest, so the RSRP loss is a lower bound."
            )
        if searches := (everything["searched"] & (everything["sweep"] != "training")).sum():
            notes.append(
                f"In {searches:,} rows a UE was new or had lost its beam, and tried them all. They "
                "count as sweeps, and are not scored."
            )
        if (wanted := self._player.wishes.get("confidence", 0)) > accuracy + 0.005:
            notes.append(
                f"The confidence of {wanted:g} was not reached. In {absent:.1%} of rows the best "
                "beam was one that the site had not met or had ranked far down."
            )
        if self.learners is None:
            notes.append("Through Kafka, all rivals but periodic are scored on audits alone.")
        return notes


def _losses(
    rows: pd.DataFrame, drive: Drive, name: str, with_serving: bool = False
) -> pd.DataFrame:
    """A contender, judged on the scored rows that it ranked.

    `with_serving` is for Set B, where a UE has measured its serving beam anyway, so that no
    candidate is worse than that.
    """
    said = {at: each[name] for at, each in enumerate(rows["rankings"]) if name in each}
    ranking = np.full((len(rows), max([RANKING_DEPTH, *map(len, said.values())])), NO_BEAM)
    for at, beams in said.items():
        ranking[at, : len(beams)] = beams
    floor_dbm = rows["serving_dbm"].to_numpy() if with_serving else -np.inf
    losses = beam_outcomes.judge(drive, ranking, rows["serving"].to_numpy(), floor_dbm)
    return losses.set_axis(rows.index)[rows["scored"] & losses.index.isin(said)]


def _kpis(losses: pd.DataFrame) -> BeamKpis:
    return summarise(np.ascontiguousarray(losses.drop(columns="place")))


def _quality(losses: pd.DataFrame, depth: int) -> Any:
    """The fields of a `RankingQuality`, for each K up to `depth`."""
    by_k = {key: each for key, each in _kpis(losses).items() if isinstance(each, dict)}
    known = {key: {k: v for k, v in each.items() if int(k) <= depth} for key, each in by_k.items()}
    return known | {"candidates_for_95": candidates_needed(losses["place"].to_numpy(int), 0.95)}


def _as_settings(rule: Rule) -> dict[str, Any]:
    return rule._asdict() | {"every": rule.every if rule.every < beam_outcomes.NEVER else None}
