"""Writes the score tables of the docs: python -m tools.scores [TABLE...]

Each table stands between `<!-- NAME -->` and `<!-- end -->` in a page. With no name, it writes
those of docs/results.md. Every cell is the mean of five seeds.
"""

import argparse
import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

from semiblind.apps import APPS
from semiblind.evaluation.run import score
from semiblind.measurements.settings import FileSettings
from semiblind.models.beams import tuning as beam_tuning
from semiblind.models.beams.learner import BeamLearner
from semiblind.models.decoupling.learner import DecouplingLearner
from semiblind.models.decoupling.tuning import TUNING

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
SEEDS = range(5)

Runs = Sequence[dict[str, Any]]
Row = dict[str, str]


@dataclass(frozen=True)
class Case:
    """One way to play one world."""

    label: str
    app: str
    world: str | int
    """A file below DATA, or a number of the emulator's rows."""
    left_out: tuple[str, ...] = ()
    """Columns."""
    learner: dict[str, Any] = field(default_factory=dict)
    play: dict[str, Any] = field(default_factory=dict)
    tuning: dict[str, Any] = field(default_factory=dict)

    def but(self, **parts: dict[str, Any]) -> "Case":
        """With more settings."""
        return replace(self, **{name: getattr(self, name) | more for name, more in parts.items()})


def _acting(label: str, world: str | int, limit_dbm: float, *left_out: str) -> Case:
    limits = {"uplink_rsrp_dbm": limit_dbm, "downlink_rsrp_dbm": limit_dbm}
    play = {"act": True, "visit_reports": "5-60"}
    return Case(f"{label} ({limit_dbm:g} dBm)", "decoupling", world, left_out, limits, play)


_K, _PLACE = ("K_sub6_cell_*", "K_mmw_cell_*"), ("x_m", "y_m")
_MUNICH_BANDS, _MUNICH = "city/munich_bands.csv.gz", "city/munich_beams.csv.gz"
_HALF, _THREE = {"mmwave_budget": 0.05, "audit_share": 0.01}, {"max_candidates": 3}
ACTING_BANDS = [
    _acting("Munich, ray-traced", _MUNICH_BANDS, -90, *_K),
    _acting("Our emulator", 12_000, -115, *_K),
    _acting("City walks, real", "field/city_walks.csv", -105),
    _acting("The paper's simulation", "decoupling/dual_band.csv", -115, *_K, "Class"),
]
BANDS = [
    Case("City walks, real", "decoupling", "field/city_walks.csv"),
    *(
        Case(f"The paper's `{name}.csv`", "decoupling", f"decoupling/{name}.csv")
        for name in ("dual_band", "labelled_1_ue", "labelled_20_ues")
    ),
    Case("Our emulator", "decoupling", 20_000),
    Case("Munich, ray-traced", "decoupling", _MUNICH_BANDS),
]
BEAMS = [
    Case("Drone, real", "beams", "field/uav_lte_cells.csv"),
    Case("High-speed train, real", "beams", "field/rail_cells.csv.gz"),
    Case("Metro, real", "beams", "field/metro_cells.csv.gz"),
    Case("Rome, real", "beams", "field/rome_ssb.csv.gz"),
    *(Case(f"DeepSense {n}, real", "beams", f"beams/deepsense_{n}.csv") for n in (1, 3, 8)),
    Case("Our emulator", "beams", 10_000),
    Case("Munich, ray-traced", "beams", _MUNICH),
]
_UNPLACED = Case("Munich, no position", "beams", _MUNICH, _PLACE)
ACTING_BEAMS = [case.but(learner=_THREE, play={"act": True}) for case in (*BEAMS, _UNPLACED)]
_NO_HISTORY = ("previous_beam", "time_in_beam_s", "rsrp_change_db")
SET_B = replace(_UNPLACED, left_out=_PLACE + _NO_HISTORY, play={"set_b": 4, "visit_reports": 1})

_SLOW = TUNING.errors[1]
WITHOUT: dict[str, dict[str, dict[str, Any]]] = {
    "Nothing": {},
    "Position": {"tuning": {"position_share": 0.0}},
    "Every starting point but the model": {"tuning": {"bases": TUNING.bases[:1]}},
    "Every kind of error but the slow one": {"tuning": {"errors": (_SLOW,)}},
    "The smooth kind of error": {"tuning": {"errors": TUNING.errors[:3]}},
    "Hints from look-alikes": {"tuning": {"look_alike_reports": 1e-3}},
    "The low weight of repeats": {"tuning": {"free_weight": 1.0, "repeat_weight": 1.0}},
    "Hysteresis": {"learner": {"hysteresis_db": 0.0}},
    "The forecast for the next report": {"tuning": {"sure_hystereses": 1.0}},
    "Probes": {"learner": {"probes": False}},
}


def mean(runs: Runs, path: str, form: str) -> str:
    """Of the figure at a path of keys such as `parts/model`."""
    values: list[Any] = list(runs)
    for key in path.split("/"):
        values = [each.get(key) for each in values if each]
    known = [value for value in values if value is not None]
    return format(fmean(known), form) if known else "-"


def lead(runs: Runs, key: str, scale: float, digits: int) -> str:
    """With the means of the ends of each run's interval."""
    ends = [run[key]["interval"] for run in runs]
    figures = [run[key]["mean"] for run in runs], *zip(*ends, strict=True)
    middle, low, high = (f"{scale * fmean(each):+.{digits}f}" for each in figures)
    return f"{middle} ({low} to {high})"


def best_rival(runs: Runs) -> str:
    """Its mean accuracy, and its name."""
    name = max(runs[0]["rivals"], key=lambda name: fmean(run["rivals"][name] for run in runs))
    return f"{mean(runs, f'rivals/{name}', '.3f')}, `{name}`"


def outcome_row(runs: Runs, harm: str, cost: str, more: dict[str, str]) -> Row:
    """Ours, beside the periodic rule and measuring everything."""
    ours, theirs = (partial(_outcome, runs, name) for name in ("semiblind", "periodic"))
    return {
        "semiblind": f"**{ours(harm, '.2f')}**",
        "`periodic`": theirs(harm, ".2f"),
        "Our lead (95%)": lead(runs, "outcome_lead", 1, 2),
        "`measure_all`": _outcome(runs, "measure_all", harm, ".2f"),
        **{f"Our {words}": ours(key, ".1f") for words, key in more.items() if key == cost},
        **{f"Its {words}": theirs(key, ".1f") for words, key in more.items() if key == cost},
        **{f"Our {words}": ours(key, ".1f") for words, key in more.items() if key != cost},
    }


def _outcome(runs: Runs, name: str, key: str, form: str) -> str:
    return mean(runs, f"outcomes/{name}/{key}", form)


def accuracy_row(runs: Runs) -> Row:
    """Ours beside the best rival, and its two parts."""
    return {
        "semiblind": f"**{mean(runs, 'accuracy', '.3f')}**",
        "Best rival": best_rival(runs),
        "Our lead in points (95%)": lead(runs, "lead", 100, 1),
        "Model alone": mean(runs, "parts/model", ".3f"),
        "Memory alone": mean(runs, "parts/memory", ".3f"),
    }


def band_row(runs: Runs) -> Row:
    """With the share that measured 28 GHz."""
    return accuracy_row(runs) | {"Measured": mean(runs, "mmwave_share", ".1%")}


def beam_row(runs: Runs) -> Row:
    """With the hand-overs that were needed, and the sweeps."""
    offered = round(runs[0]["beams_offered"])
    return accuracy_row(runs) | {
        "Needed hand-overs": mean(runs, f"needed/hit_rate/{8 if offered > 3 else 3}", ".3f"),
        "Requests that swept": mean(runs, "swept_share", ".1%"),
    }


def ranking_row(runs: Runs) -> Row:
    """The first of 8 candidates, and what is measured."""
    return {f"Top-{k}": mean(runs, f"hit_rate/{k}", ".3f") for k in (1, 3)} | {
        "Offered or swept": mean(runs, "found", ".3f"),
        "Beams measured": mean(runs, "beams_measured", ".1f"),
        "Beams in range": mean(runs, "beams_in_range", ".1f"),
    }


def set_b_rows(runs: Callable[[Case], Runs]) -> Iterator[Row]:
    """Ours, and the best of Set B."""
    for name in ("semiblind", "best_of_set_b"):
        cell = partial(mean, runs(SET_B))
        yield {
            "Contender": f"`{name}`",
            **{f"Top-{k}": cell(f"set_b/{name}/hit_rate/{k}", ".3f") for k in (1, 3)},
            "Top-1 within 1 dB": cell(f"set_b/{name}/within_1db/1", ".3f"),
            "Top-1 loss (dB)": cell(f"set_b/{name}/rsrp_loss_db/1", ".2f"),
        }


def mechanism_rows(runs: Callable[[Case], Runs]) -> Iterator[Row]:
    """The decoupling learner, less one mechanism at a time."""
    acting = dict(zip(("Munich", "emulator", "walks", "paper"), ACTING_BANDS, strict=True))
    for name, change in WITHOUT.items():
        row = {"Taken away": name}
        for world, case in acting.items():
            trouble = _outcome(runs(case.but(**change)), "semiblind", "trouble_per_100", ".2f")
            row[f"Trouble, {world}"] = trouble
        watched = runs(BANDS[2].but(learner=_HALF).but(**change))
        yield row | {"Accuracy, `labelled_1_ue`": mean(watched, "accuracy", ".3f")}


def evidence_rows(runs: Callable[[Case], Runs]) -> Iterator[Row]:
    """The beam learner, less one kind of evidence at a time."""
    columns = {
        "Drone, top 1": (BEAMS[0], "hit_rate/1"),
        "Train, top 3": (BEAMS[1], "hit_rate/3"),
        "DeepSense 3, top 3": (BEAMS[5], "hit_rate/3"),
        "DeepSense 8, top 1": (BEAMS[6], "hit_rate/1"),
        "Emulator, top 3": (BEAMS[7], "hit_rate/3"),
        "Munich, dB": (ACTING_BEAMS[-1], "outcomes/semiblind/loss_db"),
    }
    for kind in ("", *beam_tuning.Evidence._fields):
        yield {"Left out": f"`{kind}`" if kind else "Nothing"} | {
            heading: mean(runs(case.but(tuning={"left_out": (kind,)})), path, ".3f")
            for heading, (case, path) in columns.items()
        }


def _by_world(cases: Sequence[Case], row: Callable[[Runs], Row]) -> Any:
    return lambda runs: ({"World": case.label} | row(runs(case)) for case in cases)


_BAND_COSTS = {"gaps": "gaps_per_100", "ping-pongs": "ping_pongs_per_100"}
_BEAM_COSTS = {"beams": "beams_measured", "lost in 100": "lost_per_100"}
RESULTS: dict[str, Callable[[Callable[[Case], Runs]], Iterator[Row]]] = {
    "acting-bands": _by_world(
        ACTING_BANDS, lambda runs: outcome_row(runs, "trouble_per_100", "gaps_per_100", _BAND_COSTS)
    ),
    "bands": _by_world(BANDS, band_row),
    "bands-at-half": _by_world([case.but(learner=_HALF) for case in BANDS], band_row),
    "paper-profile": _by_world(
        [case.but(learner={"profile": "paper"}) for case in BANDS],
        lambda runs: {"Accuracy": mean(runs, "accuracy", ".3f")},
    ),
    "acting-beams": _by_world(
        ACTING_BEAMS, lambda runs: outcome_row(runs, "loss_db", "beams_measured", _BEAM_COSTS)
    ),
    "three-beams": _by_world([case.but(learner=_THREE) for case in BEAMS], beam_row),
    "eight-beams": _by_world(BEAMS, beam_row),
    "rankings": _by_world(BEAMS, ranking_row),
    "set-b": set_b_rows,
}
TABLES = RESULTS | {"mechanisms": mechanism_rows, "evidence": evidence_rows}
_LEARNERS: dict[str, tuple[Any, Any]] = {
    "decoupling": (DecouplingLearner, TUNING),
    "beams": (BeamLearner, beam_tuning.TUNING),
}


@cache
def _recording(app_name: str, world: str | int, left_out: tuple[str, ...]) -> Any:
    app, settings = APPS[app_name], FileSettings(columns=dict.fromkeys(left_out, "-"))
    if isinstance(world, str):
        return app.read(DATA / world, settings)
    with TemporaryDirectory() as folder:
        app.write(app.record(app.scenario("paper"), world), path := Path(folder) / "emulated.csv")
        return app.read(path, settings)


def run(case: Case, seed: int) -> dict[str, Any]:
    """The figures of `semiblind evaluate --json`."""
    app = APPS[case.app]
    if case.tuning:
        kind, tuning = _LEARNERS[case.app]
        learner: Any = partial(kind, tuning=replace(tuning, **case.tuning))
        app = copy(app)
        app.learner = learner  # type: ignore[method-assign]
    settings = app.settings(seed=seed, **case.learner)
    recording = _recording(case.app, case.world, case.left_out)
    return dict(score(app, recording, lambda _: settings, app.play(**case.play)).model_dump())


def write(name: str, rows: Sequence[Row]) -> None:
    """Put a table in the page that has its place, and print it."""
    lines = [rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)]
    table = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    place = re.compile(f"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    [page] = [page for page in (ROOT / "docs").glob("*.md") if place.search(page.read_text())]
    page.write_text(place.sub(f"{table}\n", page.read_text(), count=1))
    print(f"{name}, in {page.name}:\n{table}\n", flush=True)


def main() -> None:
    """One process for each core."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    names = parser.parse_args().tables or list(RESULTS)
    if strange := set(names) - set(TABLES):
        parser.error(f"there is no table {min(strange)!r}")
    if not DATA.is_dir():
        parser.error("../shared/data is absent; docs/results.md says where the data can be had")
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        done: dict[str, Runs] = {}

        def runs(case: Case) -> Runs:
            if repr(case) not in done:
                done[repr(case)] = list(pool.map(partial(run, case), SEEDS))
            return done[repr(case)]

        for name in names:
            write(name, list(TABLES[name](runs)))


if __name__ == "__main__":
    main()
