"""Learners, and networks for them to learn: emulated, recorded or written by hand."""

from functools import cache
from itertools import islice

import numpy as np
import pandas as pd
from pydantic_core import to_json

from semiblind.apps import DECOUPLING
from semiblind.contracts.decoupling import REPORT
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.producers.loop import Learners, play, refit
from tests.support.messages import dual_band_reports


def new_learner(estimator=None, **settings):
    return DECOUPLING.learner("centre", DecouplingSettings(**settings), estimator)


def decide(learner, reports, now=2.0, stale=False):
    outcome = learner.answer([REPORT.validate_json(to_json(each)) for each in reports], now, stale)
    assert not outcome.refused
    return outcome.answers


def blind(reports):
    return [{key: value for key, value in each.items() if key != "mmwave"} for each in reports]


def trained(**settings):
    learner = new_learner(**settings)
    decide(learner, dual_band_reports(350))
    refit(learner)
    return learner


def audited(learner, reports):
    """The decisions on reports that each follow one for which the learner drew an audit."""
    decisions = []
    for each in reports:
        learner.ledger.ask(each["ue"])
        decisions += decide(learner, [each | {"measured_for": "audit"}])
    return decisions


def events(learner):
    return [happening.event for happening in learner.take_happenings()]


def restarted(learner, **settings):
    again = new_learner(**settings)
    for name, ring in learner.rings.items():
        again.rings[name].restore(ring.since(), ring.added)
    again.restore(learner.counters(), learner.models())
    again.recall()
    return again


def true_class(mmwave, downlink_dbm=-115):
    """The paper's rule, written out again."""

    def highest(values):
        values = values.values() if isinstance(values, dict) else values
        return max((value for value in values if value is not None), default=-999)

    rsrp_dbm = highest(mmwave["rsrp_dbm"])
    uplink = highest(mmwave["k_db"]) > 3 if "k_db" in mmwave else rsrp_dbm > -105
    return [[1, 4], [2, 3]][uplink][rsrp_dbm > downlink_dbm]


def accuracy(learner, reports, downlink_dbm=-115):
    """Of blind decisions, each for a UE of its own."""
    strangers = [each | {"ue": each["id"]} for each in blind(reports)]
    answers = [decision["decoupling_class"] for decision in decide(learner, strangers)]
    return np.mean(np.equal(answers, [true_class(r["mmwave"], downlink_dbm) for r in reports]))


@cache
def emulate(steps=200, many_aps=False, **habits):
    """The learner, and each decision after the first 30 steps with its true class."""
    scenario, changes = DECOUPLING.scenario("paper"), {"habits": habits}
    if many_aps:
        changes["sites"] = [
            {"name": f"pci-{n}", "x_m": n % 4 * 220.0 - 330, "y_m": n // 4 * 220.0 - 330}
            | {"azimuth_deg": n * 77.0 % 360}
            for n in range(16)
        ]
    fleet = DECOUPLING.fleet(scenario.checked("test", scenario.model_dump() | changes), "run")
    learners, rows = Learners(DECOUPLING.contract, lambda _: new_learner(), 200), []
    for _, decisions in islice(play(fleet, learners), 30, steps):
        truth = fleet.truth()
        rows += [each | {"truth": true_class(truth[each["id"]])} for each in decisions]
    table = pd.DataFrame(rows)
    return learners["centre"], table.assign(right=table.predicted_class == table.truth)


def wandering(rng, rows, kept, spread_db):
    steps = rng.normal(0, spread_db * np.sqrt(1 - kept**2), rows)
    steps[0] = rng.normal(0, spread_db)
    return (
        pd.Series(steps / (1 - kept))
        .where(np.arange(rows) > 0, steps[0])
        .ewm(alpha=1 - kept, adjust=False)
        .mean()
        .to_numpy()
    )


def walks(ues=5, rows=800):
    """28 GHz follows 2.6 GHz in part, and has a shadow of its own, which only memory can know."""
    rng, tables = np.random.default_rng(0), []
    for ue in range(ues):
        shared = wandering(rng, rows, 0.99, 7)
        sub6 = -90 + shared + rng.normal(0, 1, rows)
        mmwave = -110 + shared + wandering(rng, rows, 0.995, 8) + rng.normal(0, 1, rows)
        tables.append(
            pd.DataFrame({"ue": f"ue-{ue}", "P_sub6_cell_1": sub6, "P_mmw_cell_1": mmwave})
        )
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)


def turntable(rows=3000):
    rng, angle = np.random.default_rng(0), np.arange(rows) * 2 * np.pi / 250
    mmwave = -112 + 16 * np.cos(angle) + 4 * np.cos(2 * angle) + rng.normal(0, 1, rows)
    return pd.DataFrame({"P_sub6_cell_1": rng.normal(-80, 1, rows), "P_mmw_cell_1": mmwave})


def with_classes_only(table):
    classes = [true_class({"rsrp_dbm": [level]}) for level in table["P_mmw_cell_1"]]
    return table.drop(columns="P_mmw_cell_1").assign(Class=classes)
