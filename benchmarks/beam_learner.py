"""The emulator's figures in docs/beams.md: `python -m benchmarks.beam_learner --help`."""

import time
from functools import partial
from timeit import repeat

import pandas as pd
import typer

from semiblind.evaluation.loop import refit
from semiblind.models.beams.forest import LEAF_BEAMS, Forest, fit_forest
from semiblind.models.beams.learner import BeamLearner
from semiblind.models.beams.settings import BeamSettings
from semiblind.producers.beams.player import BeamPlayer
from semiblind.producers.recording import record_beams
from semiblind.producers.scenario import load_beam_scenario
from semiblind.stream_apps.state.npz import pack_model
from semiblind.studies.beams.scoring import ask, score
from semiblind.studies.beams.settings import StudySettings
from semiblind.studies.beams.subject import Split, choose_subject
from tests.models.beams.closed_loop import CONTENDERS, needed, play, scenario

app = typer.Typer()
REFIT_EVERY_S = 60


def show(rows, period_s, figures):
    periods = rows.groupby((rows.time // period_s * period_s).rename("from_s"))
    typer.echo(periods.apply(lambda rows: pd.Series(figures(rows))).round(3).to_string())


@app.command()
def learning(seconds: int = 1800, seed: int = 0, forest: str = "extra_trees", target: str = "soft"):
    """The hit rate of 8 beams, and the beams needed for 0.95, from a cold start."""
    settings = BeamSettings(forest=forest, target=target)
    rows, _ = play(scenario(seed=seed), settings, seconds - 1, REFIT_EVERY_S)

    def figures(rows):
        yield "requests", len(rows)
        yield "offered", rows.hit.mean()
        yield from ((name, (rows[name] <= 8).mean()) for name in CONTENDERS)
        yield from ((f"{name}_k", needed(rows[name], 0.95)) for name in CONTENDERS)

    show(rows, 300, lambda rows: dict(figures(rows)))


@app.command()
def confidence(seconds: int = 1800, seed: int = 0):
    """What a confidence of 0.95 gives, and the fixed K that does as well."""
    world = scenario(seed=seed, confidence=0.95, max_candidates=32)
    rows, _ = play(world, BeamSettings(), seconds - 1, REFIT_EVERY_S)

    def figures(rows):
        hit_rate = rows.hit.mean()
        fixed = needed(rows.forest, hit_rate)
        return {"hit_rate": hit_rate, "offered": rows.offered.mean(), "fixed_k": fixed}

    show(rows, 300, figures)


@app.command()
def retilt(seconds: int = 1500, seed: int = 0, network: bool = False):
    """Hit rates around a re-tilt at 700 s: of one sector of the centre site, or the demo's."""
    sector = {"at_s": 700, "kind": "retilt", "site": "s0", "sector": 0, "tilt_deg": 30}
    changes = load_beam_scenario("demo").model_dump()["changes"] if network else [sector]
    rows, _ = play(scenario(seed=seed, changes=changes), BeamSettings(), seconds - 1, REFIT_EVERY_S)

    def figures(rows):
        near = rows[rows.from_centre_m < 150]
        return {"all_8": rows.hit.mean()} | {
            f"within_150m_{k}": (near.forest <= k).mean() for k in (1, 3, 8)
        }

    show(rows, 100, figures)


@app.command()
def pruning():
    """A full-sized forest's record and hit rates, with 8 beams in a leaf and with all."""
    for per_sector in (8, 96):
        world = scenario(radio={"beams_per_sector": per_sector})
        split = choose_subject(record_beams(world, 7500), StudySettings()).split
        for keep in (LEAF_BEAMS, len(world.beams)):
            typer.echo(f"{len(world.beams)} beams, {keep} in a leaf: {_pruned(split, keep)}")


def _pruned(split: Split, keep):
    arrays = fit_forest(split.training, BeamSettings(), leaf_beams=keep)
    quality = score(ask(Forest(arrays), split.test), split.test)
    hit_rates = ", ".join(f"{quality.hit_rate[k]:.3f} at {k}" for k in ("1", "3", "8", "32"))
    return f"{len(pack_model(arrays)) // 1000:,} KB; {hit_rates}"


@app.command()
def speed():
    """CPU microseconds of the learner's calls, with full rings and 5% sweeps."""
    player = BeamPlayer(record_beams(scenario(), 8500), "run")
    requests = [player.question(row, 0.0) | {"site": "s0"} for row in range(len(player))]
    learner = BeamLearner("s0", BeamSettings(warmup_sweeps=1000))

    def feedback(rows):
        answers = learner.answer([requests[row] for row in rows], 0.0).answers
        return [
            player.obey(row, answer) | {"request": requests[row]}
            for row, answer in zip(rows, answers, strict=True)
        ]

    def cost_us(call, times=1):
        return min(repeat(call, timer=time.process_time, number=times, repeat=7)) / times * 1e6

    learner.learn(feedback(range(1000)))
    refit(learner)
    later = feedback(range(1000, 7500))
    start = time.process_time()
    learner.learn(later)
    costs = {"learn, each": (time.process_time() - start) / len(later) * 1e6}
    costs["next_fit"] = cost_us(learner.next_fit)
    fit, start = learner.next_fit(), time.process_time()
    model = fit.run()
    costs["fit, in the other process"] = (time.process_time() - start) * 1e6
    costs["adopt"] = cost_us(partial(learner.adopt, fit, model))
    costs |= {"figures": cost_us(learner.figures, 20), "progress": cost_us(learner.counters, 20)}
    for size in (1, 5, 50, 500):
        batches = [requests[at : at + size] for at in range(7500, 8500, size)]
        total = cost_us(lambda batches=batches: [learner.answer(each, 0.0) for each in batches])
        costs[f"answer, batch of {size}"] = total / len(batches)
    typer.echo(f"answered by: {learner.source}\n{pd.Series(costs).round(1).to_string()}")


if __name__ == "__main__":
    app()
