"""Scores candidates against the whole sweep, which the learner may never get to see."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from semiblind.arrays import BoolArray, FloatArray, IntArray
from semiblind.contracts.beams import Candidates, Request
from semiblind.errors import UserError
from semiblind.evaluation import beam_outcomes
from semiblind.evaluation.beam_outcomes import Drive, Periodic, Played, Rule
from semiblind.evaluation.beam_result import BeamEvaluation, RankingQuality
from semiblind.evaluation.intervals import lead_of
from semiblind.evaluation.result import Scorer
from semiblind.models.audits import ANSWER, PARTS, Audit, Scores
from semiblind.models.beams.audits import Losses, LossTable, score_audit
from semiblind.models.beams.kpis import MISSED, candidates_needed, place_of_best
from semiblind.models.beams.learner import SAID_DEPTH
from semiblind.models.beams.rivals import RIVALS
from semiblind.models.beams.samples import heard
from semiblind.producers.beams.player import MARGIN_DB, BeamPlayer

_SET_B = "best_of_set_b"


class _Scored(NamedTuple):
    audit: Audit[Losses]
    places: dict[str, int]
    """Of the best beam, in each ranking."""


class _Row(NamedTuple):
    number: int
    site: str
    ue: str
    serving_beam: str
    beams: list[str]
    best_beam: str | None
    sweep: str | None
    source: str
    model_version: int
    searched: bool
    keeps_own_beam: bool
    beam_after: str
    set_b: int
    """The beams that its request had measured for that."""
    heard: IntArray
    """Numbers of beams, strongest first, like `heard_dbm`."""
    heard_dbm: FloatArray
    scored: _Scored | None
    with_serving: _Scored | None
    """With `set_b`: where the serving beam counts as a candidate, and may be the best."""


class BeamScorer(Scorer[_Row]):
    """A row counts if it was no training sweep, and holds a beam other than the serving one."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._numbers: dict[str, int] = {}

    def add(self, answers: Sequence[Candidates]) -> None:
        """Score answers that the player has not obeyed yet."""
        player, numbers = cast(BeamPlayer, self._player), self._numbers
        for answer in answers:
            number, recording, row, request = turn = player.waiting[answer["id"]]
            levels, serving = player.levels[number], request["serving_beam"]
            strongest = sorted(levels, key=levels.__getitem__, reverse=True)
            others = dict(levels) if recording.is_swept(row) else {}
            others.pop(serving, None)
            numbers.setdefault(serving, len(numbers))
            # Through Kafka, only the offered beams are known, and the rivals' only on audits.
            said = self.said.pop(answer["id"], None)
            rankings = {ANSWER: said.get(answer["source"], []) if said else answer["beams"]}
            said = said or (answer.get("rankings", {}) if answer["sweep"] == "audit" else {})
            rankings |= {name: said[name] for name in (*RIVALS, *PARTS.values()) if name in said}
            counts = others and number not in player.searched and answer["sweep"] != "training"
            self.rows.append(
                _Row(
                    number,
                    answer["site"],
                    answer["ue"],
                    serving,
                    answer["beams"],
                    next((beam for beam in strongest if beam in others), None),
                    answer["sweep"],
                    answer["source"],
                    answer["model_version"],
                    number in player.searched,
                    player.play.act or not recording.has_serving,
                    player.beam_after(turn, answer),
                    len(request.get("rsrp_dbm", ())) if player.set_b else 0,
                    np.array([numbers.setdefault(b, len(numbers)) for b in strongest], np.int32),
                    np.array([levels[beam] for beam in strongest]),
                    _score(request, answer["beams"], rankings, others) if counts else None,
                    _score_set_b(request, rankings[ANSWER], levels)
                    if counts and player.set_b
                    else None,
                )
            )

    def table(self) -> pd.DataFrame:
        """`hit` is missing where the row is not scored."""
        rows = sorted(self.rows)
        table = pd.DataFrame(rows, columns=_Row._fields).set_index("number").rename_axis(None)
        table["hit"] = pd.array(
            [r.scored and r.scored.audit["hits"][ANSWER] for r in rows], "boolean"
        )
        table["scored"] = table["hit"].notna()
        table["beams_measured"] = self._costs(rows, beam_outcomes.beams_in_range(self._drive(rows)))
        shown = "site ue scored serving_beam beams best_beam hit sweep beams_measured source"
        return table[shown.split()]

    def _evaluation(self, events: Counter[str]) -> BeamEvaluation:
        everything = sorted(self.rows)
        if not (rows := [row for row in everything if row.scored]):
            raise UserError(
                f"none of the {len(everything):,} reports can be scored: a site's first "
                f"{self._settings_for('').warmup_sweeps} reports with a beam other than the "
                "serving one are its warm-up, and no site has more; use more reports or a "
                "lower --warmup-sweeps"
            )
        drive = self._drive(everything)
        in_range, later = (
            beam_outcomes.beams_in_range(drive),
            np.array([r.sweep != "training" for r in everything]),
        )
        costs, swept = self._costs(everything, in_range), self._played(everything).swept
        offered = np.array([len(row.beams) for row in rows])
        usual, margin_db = max(round(offered.mean()), 1), MARGIN_DB * self._player.play.act
        rule, periodic = beam_outcomes.best_watching(
            drive, usual, swept[later].mean(), later, margin_db
        )
        own = [row.scored for row in rows if row.scored]
        periodic_rows = self._score_periodic(everything, periodic, usual)
        scores = Scores(each.audit["hits"] for each in (*own, *periodic_rows.values()))
        rivals = {n: share for n in ("periodic", *RIVALS) if (share := scores.share(n)) is not None}
        depth = SAID_DEPTH if self.learners is not None else max(int(np.median(offered)), 1)
        qualities = _qualities(own, [ANSWER, *RIVALS], depth)
        qualities |= _qualities(list(periodic_rows.values()), ["periodic"], depth)
        best = max(rivals, key=rivals.__getitem__, default="periodic")
        gains = {
            row.number: each.audit["hits"][ANSWER] - theirs.audit["hits"][best]
            for row, each in zip(rows, own, strict=True)
            if best
            in (
                theirs := periodic_rows.get(row.number, each) if best == "periodic" else each
            ).places
        }
        ues = self._owners(list(gains), [row.ue for row in rows if row.number in gains])
        accuracy, kinds = (
            scores.share(ANSWER) or 0.0,
            LossTable([each.audit for each in own]).by_kind(()),
        )
        figures: dict[str, Any] = {"periodic_rule": _as_settings(rule)}
        if self._player.play.act:
            figures = self._outcomes(everything, drive, in_range)
        if with_serving := [row.with_serving for row in rows if row.with_serving]:
            both = _qualities(with_serving, [ANSWER, _SET_B], depth)
            figures["set_b"] = {"semiblind": both[ANSWER], _SET_B: both[_SET_B]}
        return BeamEvaluation(
            **qualities.pop(ANSWER).model_dump(),
            rows=len(everything),
            scored_rows=len(rows),
            accuracy=accuracy,
            found=float(
                np.mean(
                    [
                        bool(r.sweep) or s.audit["hits"][ANSWER]
                        for r, s in zip(rows, own, strict=True)
                    ]
                )
            ),
            measured_share=min(costs[later].sum() / max((in_range[later] - 1).sum(), 1), 1.0),
            rivals=rivals,
            parts=scores.parts(),
            lead=lead_of(best, list(gains.values()) or [0], ues or [""]),
            notes=self._doubts(everything, accuracy),
            baselines={name: qualities[name] for name in rivals},
            between_sites=kinds["between_sites"],
            needed=kinds["needed"],
            beams_offered=float(offered.mean()),
            fixed_candidates_needed=candidates_needed(
                np.array([s.places[ANSWER] for s in own]), accuracy
            ),
            beams_measured=float(costs[later].mean()),
            beams_measured_with_warmup=float(costs.mean()),
            beams_in_range=float((in_range[later] - 1).mean()),
            swept_share=float(swept[later].mean()),
            forest_share=float(np.mean([row.source == "forest" for row in rows])),
            models_promoted=sum({row.site: row.model_version for row in everything}.values()),
            **figures,
        )

    def _drive(self, rows: Sequence[_Row]) -> Drive:
        return Drive(
            pd.factorize(np.array([row.ue for row in rows], object))[0],
            np.array([-1 if r.keeps_own_beam else self._numbers[r.serving_beam] for r in rows]),
            np.cumsum([0, *(len(row.heard) for row in rows)]),
            np.concatenate([row.heard for row in rows]),
            np.concatenate([row.heard_dbm for row in rows]),
        )

    def _played(self, rows: Sequence[_Row]) -> Played:
        after = [self._numbers[row.beam_after] for row in rows]
        losses = [
            row.heard_dbm[:1] - row.heard_dbm[row.heard == on]
            for row, on in zip(rows, after, strict=True)
        ]
        return Played(
            np.array([bool(row.sweep) or row.searched for row in rows]),
            np.array([len(row.beams) + row.set_b for row in rows]),
            np.array(after),
            np.array([loss[0] if len(loss) else np.nan for loss in losses]),
        )

    def _costs(self, rows: Sequence[_Row], in_range: IntArray) -> IntArray:
        return beam_outcomes.cost_of(self._played(rows), in_range)

    def _score_periodic(
        self, rows: Sequence[_Row], periodic: Periodic, candidates: int
    ) -> dict[int, _Scored]:
        """On our scored rows, by number. Its UEs may be on other beams than ours."""
        names, scored = np.array([*self._numbers, ""], object), {}
        for row, serving, ranking in zip(rows, periodic.serving, periodic.ranking, strict=True):
            if row.scored:
                others, beams = row.heard != serving, names[ranking[ranking >= 0]].tolist()
                levels = dict(
                    zip(names[row.heard[others]], row.heard_dbm[others].tolist(), strict=True)
                )
                request: Any = {"serving_beam": names[serving], "serving_rsrp_dbm": 0}
                if levels:
                    scored[row.number] = _score(
                        request, [""] * candidates, {"periodic": beams}, levels
                    )
        return scored

    def _outcomes(self, rows: Sequence[_Row], drive: Drive, in_range: IntArray) -> dict[str, Any]:
        """The figures that only a gNB that acts has."""
        ours = self._played(rows)
        beams = beam_outcomes.outcome_of(drive, ours, in_range)["beams_measured"]
        rule, periodic = beam_outcomes.best_acting(drive, in_range, beams, MARGIN_DB)
        played = {"semiblind": ours, "periodic": periodic.played}
        played["measure_all"] = beam_outcomes.play(drive, Rule(0, 1, False), MARGIN_DB).played
        gains = periodic.played.loss_db - ours.loss_db
        counts: BoolArray = ~np.isnan(gains)
        counts[: int(beam_outcomes.SETTLING_SHARE * len(rows))] = False
        if not counts.any():
            raise UserError("--act has nothing to judge: no beam is heard in the later half")
        counted = [row for row, each in zip(rows, counts, strict=True) if each]
        ues = self._owners([row.number for row in counted], [row.ue for row in counted])
        return {
            "outcomes": {
                n: beam_outcomes.outcome_of(drive, each, in_range) for n, each in played.items()
            },
            "outcome_lead": lead_of("periodic", gains[counts], ues),
            "periodic_rule": _as_settings(rule),
        }

    def _doubts(self, everything: Sequence[_Row], accuracy: float) -> list[str]:
        notes, choice = [], len(self._numbers) - 1
        rows = [row for row in everything if row.scored]
        if choice <= max(len(row.beams) for row in rows):
            beams = "is only 1 beam" if choice == 1 else f"are only {choice} beams"
            notes.append(
                f"There {beams} to choose from, so a hit rate with K of {choice} or more means "
                "nothing."
            )
        firsts = (self._numbers.get(row.beams[0], -1) if row.beams else -1 for row in rows)
        if guessed := sum(first not in row.heard for first, row in zip(firsts, rows, strict=True)):
            notes.append(
                f"In {guessed:,} rows the first candidate has no value. It counts as just below "
                "the row's weakest, so the RSRP loss is a lower bound."
            )
        if searches := sum(row.searched and row.sweep != "training" for row in everything):
            notes.append(
                f"In {searches:,} rows a UE was new or had lost its beam, and tried them all. They "
                "count as sweeps, and are not scored."
            )
        if (wanted := self._player.wishes.get("confidence", 0)) > accuracy + 0.005:
            absent = np.mean([r.scored.places[ANSWER] == MISSED for r in rows if r.scored])
            notes.append(
                f"The confidence of {wanted:g} was not reached. In {absent:.1%} of rows the best "
                "beam was one that the site had not met or had ranked far down."
            )
        if self.learners is None:
            notes.append("Through Kafka, all rivals but periodic are scored on audits alone.")
        return notes


def _score(
    request: Request,
    offered: Sequence[str],
    rankings: Mapping[str, Sequence[str]],
    levels: Mapping[str, float],
) -> _Scored:
    hits, losses = score_audit(request, offered, rankings, levels, capped=False)
    places = {name: place_of_best(ranking, levels) for name, ranking in rankings.items()}
    return _Scored(Audit(hits=hits, missed=0, detail=losses), places)


def _score_set_b(request: Request, ranking: Sequence[str], levels: Mapping[str, float]) -> _Scored:
    """A UE has measured its serving beam anyway, so no candidate is worse than that."""
    serving_dbm, given = request["serving_rsrp_dbm"], heard(request.get("rsrp_dbm") or {})
    rankings = {ANSWER: ranking, _SET_B: sorted(given, key=given.__getitem__, reverse=True)}
    rankings = {name: each or [request["serving_beam"]] for name, each in rankings.items()}
    beams = {*levels, *ranking, request["serving_beam"]}
    return _score(
        request, [], rankings, {b: max(levels.get(b, -np.inf), serving_dbm) for b in beams}
    )


def _qualities(
    rows: Sequence[_Scored], names: Sequence[str], depth: int
) -> dict[str, RankingQuality]:
    """The figures for each K up to `depth`, of those contenders that were scored."""
    table, qualities = LossTable([row.audit for row in rows]), {}
    for name in names:
        if places := [row.places[name] for row in rows if name in row.places]:
            kpis: dict[str, Any] = {
                key: v for key, v in table.kpis(name).items() if key != "sweeps"
            }
            known = {
                key: {k: v for k, v in by_k.items() if int(k) <= depth}
                for key, by_k in kpis.items()
            }
            needed = candidates_needed(np.array(places), 0.95)
            qualities[name] = RankingQuality.model_validate(known | {"candidates_for_95": needed})
    return qualities


def _as_settings(rule: Rule) -> dict[str, Any]:
    return rule._asdict() | {"every": rule.every if rule.every < beam_outcomes.NEVER else None}
