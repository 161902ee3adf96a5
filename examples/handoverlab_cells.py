"""The beam learner chooses which cells UEs measure in HandoverLab. Needs semiblind[handoverlab].

HandoverLab (Jalili Sanjarani and Elmi Sola, MIT licence) moves the UEs, hands them over on event
A3, and counts rate and link failures. Here A3 can fire only for a cell that the UE measures.
"""

import argparse
from collections.abc import Iterable

import handoverlab
import numpy as np
from handoverlab.rules.base import Observation, RuleContext

import semiblind

CANDIDATES = 3
CHOOSE_EVERY_S = 0.48
SWEEP_EVERY_ROUNDS = 20
A3_OFFSET_DB, TIME_TO_TRIGGER_S = 3.0, 0.16


class EveryCell(handoverlab.BaselineRule):
    """Event A3 among the cells that `choose` has marked, and the serving one."""

    def reset(self, ctx: RuleContext) -> None:
        self.ctx, self.rounds = ctx, 0
        self.measures = np.ones((ctx.n_users, ctx.n_sites), bool)
        self.neighbours: list[int] = []
        """How many each UE measured in each round after the warm-up."""

    def choose(self, seen: Observation, ues: list[int]) -> None:
        self.measures[ues] = True

    def measure_only(self, ue: int, cells: Iterable[int]) -> None:
        self.measures[ue] = False
        self.measures[ue, list(cells)] = True

    def a3_offsets(self, obs: Observation) -> np.ndarray:
        if obs.t >= self.rounds * CHOOSE_EVERY_S - self.ctx.step_s / 2:
            ues = np.flatnonzero(obs.connected).tolist()
            self.choose(obs, ues)
            self.rounds += 1
            if obs.t >= self.ctx.scenario.run.warmup_s:
                self.neighbours += (self.measures[ues].sum(axis=1) - 1).tolist()
        return np.where(self.measures, A3_OFFSET_DB, np.inf)

    def time_to_trigger(self, obs: Observation) -> float:
        return TIME_TO_TRIGGER_S

    def params(self) -> dict[str, float]:
        """HandoverLab runs a copy of each rule, and puts this into its result."""
        return {"neighbours": float(np.mean(self.neighbours))}


class LastHeard(EveryCell):
    """The cells that were strongest when this UE last measured them, and a sweep now and then."""

    def reset(self, ctx: RuleContext) -> None:
        super().reset(ctx)
        self.last_dbm = np.full(self.measures.shape, -np.inf)

    def choose(self, seen: Observation, ues: list[int]) -> None:
        for ue in ues:
            if self.rounds == 0 or (self.rounds + ue) % SWEEP_EVERY_ROUNDS == 0:
                self.measures[ue] = True
            else:
                others = [c for c in np.argsort(-self.last_dbm[ue]) if c != seen.serving[ue]]
                self.measure_only(ue, [seen.serving[ue], *others[:CANDIDATES]])
            np.copyto(self.last_dbm[ue], seen.meas_dbm[ue], where=self.measures[ue])


class Semiblind(EveryCell):
    """One learner for the whole city, to which each cell is a beam."""

    def reset(self, ctx: RuleContext) -> None:
        super().reset(ctx)
        self.learner = semiblind.Learner("beams", max_candidates=CANDIDATES)
        self.names = [f"city/{cell}" for cell in range(ctx.n_sites)]

    def choose(self, seen: Observation, ues: list[int]) -> None:
        answers = self.learner.ask_all(self.request(seen, ue) for ue in ues)
        for ue, answer in zip(ues, answers, strict=True):
            beams = self.names if answer["sweep"] else answer["beams"]
            cells = [self.names.index(beam) for beam in beams]
            self.learner.feed_back(answer, dict(zip(beams, seen.meas_dbm[ue, cells], strict=True)))
            self.measure_only(ue, [seen.serving[ue], *cells])

    def request(self, seen: Observation, ue: int) -> dict[str, object]:
        return {
            "time": seen.t,
            "site": "city",
            "ue": f"ue-{ue}",
            "serving_beam": self.names[seen.serving[ue]],
            "serving_rsrp_dbm": seen.meas_dbm[ue, seen.serving[ue]],
            "x_m": seen.x[ue],
            "y_m": seen.y[ue],
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenario", default="urban-macro-tr37885-4ghz", help="HandoverLab's name")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--ues", type=int, default=40)
    parser.add_argument("--seconds", type=float, default=130, help="simulated, with the warm-up")
    parser.add_argument("--warm-up", type=float, default=40, help="seconds that are not counted")
    options = parser.parse_args()
    if options.seconds < options.warm_up + 1:
        parser.error("--seconds should be at least a second more than --warm-up")
    run = {"run.duration_s": options.seconds, "run.warmup_s": options.warm_up}
    scenario = handoverlab.builtin_scenario(options.scenario)
    scenario = scenario.with_overrides({"mobility.users": options.ues, **run})

    print("seed  rule        Mbit/s  of full  neighbours  of full  failures per UE-minute")
    for seed in options.seeds:
        rules = [EveryCell("every_cell"), LastHeard("last_heard"), Semiblind("semiblind")]
        results = handoverlab.run_world(handoverlab.build_world(scenario, seed), rules)
        full_mbps, full_neighbours = (
            results[0].metrics["rate_mbps"],
            results[0].params["neighbours"],
        )
        for result in results:
            mbps, neighbours = result.metrics["rate_mbps"], result.params["neighbours"]
            print(
                f"{seed:4}  {result.rule:10}  {mbps:6.2f}  {mbps / full_mbps:7.1%}  "
                f"{neighbours:10.1f}  {neighbours / full_neighbours:7.1%}  "
                f"{result.metrics['failures_pm']:.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
