"""The figures of a beam evaluation, and how they are shown."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import pandas as pd
from pydantic import BaseModel

from semiblind.contracts.beams import BeamKpis
from semiblind.evaluation.intervals import Lead
from semiblind.evaluation.result import Evaluation
from semiblind.evaluation.showing import Blocks, line_style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FEW_HAND_OVERS = 30
_OUTCOMES = {
    "beams_measured": ("Beams measured for a request, the serving one too", ".1f"),
    "sweeps_per_100": ("Sweeps of all beams, in 100 requests", ".1f"),
    "loss_db": ("Loss against the best beam, dB", ".2f"),
    "lost_per_100": ("Over 10 dB below the best, in 100", ".1f"),
    "switches_per_100": ("Changes of beam, in 100", ".1f"),
    "ping_pongs_per_100": ("  ping-pongs, within 5 requests of the last", ".1f"),
}


class RankingQuality(BaseModel):
    """One contender over the scored rows. Each object is keyed by the number of candidates, K."""

    hit_rate: dict[str, float]
    rsrp_loss_db: dict[str, float]
    rsrp_loss_p95_db: dict[str, float]
    within_1db: dict[str, float]
    candidates_for_95: int | None
    """The smallest K, up to 64, with a hit rate of 0.95."""


class BeamEvaluation(Evaluation, RankingQuality):
    """`accuracy` is how often the offered beams held the best but the serving one.

    The figures by K are those of the ranking that answered.
    """

    found: float
    """Scored rows whose UE measured the best beam: it was offered, or the UE swept."""
    baselines: dict[str, RankingQuality]
    """The rivals' figures by K."""
    between_sites: BeamKpis
    """Only the rows whose best beam belongs to another site."""
    needed: BeamKpis
    """Only the rows whose best beam was over 3 dB above the serving one."""
    set_b: dict[str, RankingQuality] | None = None
    """With `set_b`: `semiblind` and `best_of_set_b`, where the serving beam counts too."""
    beams_offered: float
    """Per scored row."""
    fixed_candidates_needed: int | None
    """The smallest fixed K that reaches `accuracy`."""
    beams_measured: float
    """Per row after the warm-up and beside the serving beam, where a sweep has `beams_in_range`."""
    beams_measured_with_warmup: float
    """The same over all rows."""
    beams_in_range: float
    """Beside the serving one: those that any UE heard within 3 reports of a row."""
    swept_share: float
    """Of the rows after the warm-up."""
    forest_share: float
    """Scored rows that a forest answered."""
    models_promoted: int

    def _contenders(self) -> dict[str, RankingQuality]:
        return {"semiblind": self, **self.baselines}

    def _outcome_blocks(self, lead: Lead) -> Blocks:
        rule = self.periodic_rule
        times = [f"every {rule['every']:g} requests"] if rule["every"] else ["when it connects"]
        times += ["when it hears none of them"] if rule["sweeps_when_lost"] else []
        return [
            "Each UE moves to the best beam that it has measured, if that is 1 dB better:",
            self._outcome_table(_OUTCOMES),
            f"In loss, {lead.sentence('dB')}",
            f"periodic is tuned on this file, with no more beams: a UE measures the "
            f"{rule['candidates']:g} that it last heard strongest, and sweeps "
            f"{' and '.join(times)}.",
            "The first half of the rows is left out.",
        ]

    def _score_blocks(self) -> Blocks:
        blocks: Blocks = []
        if self.set_b:
            blocks += [
                "With Set B and the serving beam counted: the best beam among K, the share within "
                "1 dB, and the mean loss:",
                _by_k(self.set_b, "{hit:.3f} {close:.3f} {loss:5.2f} dB").head(6),
            ]
        skipped = (
            f", so {1 - self.measured_share:.1%} were skipped" if self.measured_share < 1 else ""
        )
        return [
            *blocks,
            f"Hit rate and mean RSRP loss with the first K of each ranking, on "
            f"{self.scored_rows:,} of {self.rows:,} rows:",
            _by_k(self._contenders(), "{hit:.3f} {loss:5.2f} dB"),
            f"The {self.beams_offered:.1f} beams offered held the best in {self.accuracy:.1%} of "
            f"requests, and with the sweeps it was measured in {self.found:.1%}.",
            self.lead.sentence("points", 100),
            *self._parts_sentence(),
            f"{self.swept_share:.1%} of requests swept. In all, {self.beams_measured:.1f} beams "
            f"were measured for a request where {self.beams_in_range:.1f} were in range{skipped}.",
            *self._hand_overs("that were needed, to a beam over 3 dB better", self.needed),
            *self._hand_overs("between sites", self.between_sites),
            "A K below the number offered flatters: those UEs had measured all that were offered.",
        ]

    def _hand_overs(self, kind: str, kpis: BeamKpis) -> Blocks:
        if (rows := kpis["sweeps"]) < _FEW_HAND_OVERS:
            return [f"Hand-overs {kind}: only {rows}, too few to judge by."] if rows else []
        counts = dict.fromkeys(
            ["1", *[k for k in self.hit_rate if int(k) <= self.beams_offered][-1:]]
        )
        rates = " and ".join(f"{kpis['hit_rate'][k]:.3f} with K = {k}" for k in counts)
        return [f"Hand-overs {kind}: a hit rate of {rates}, on {rows:,} rows."]

    def _draw(self, ax: "Axes") -> None:
        counts = list(map(int, self.hit_rate))
        for name, each in self._contenders().items():
            ax.plot(counts, list(each.hit_rate.values()), marker=".", **line_style(name))
        ax.set(xlabel="Candidates, K", ylabel="Hit rate", xscale="log")
        ax.set_xticks(counts, list(self.hit_rate))
        ax.minorticks_off()


def _by_k(contenders: Mapping[str, RankingQuality], form: str) -> pd.DataFrame:
    cells = {
        name: {
            k: form.format(hit=hit, close=each.within_1db[k], loss=each.rsrp_loss_db[k])
            for k, hit in each.hit_rate.items()
        }
        for name, each in contenders.items()
    }
    return pd.DataFrame(cells).rename_axis(columns="K")
