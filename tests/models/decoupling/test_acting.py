"""A gNB that obeys the decisions, and UEs that try its patience, through the public messages."""

import shutil
import subprocess
import sys
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import semiblind
from semiblind.producers.loop import refit
from tests.models.decoupling.network import blind, decide, dual_band_reports, new_learner, restarted

LIMIT_DBM = -105.0
LIMITS = {"uplink_rsrp_dbm": LIMIT_DBM, "downlink_rsrp_dbm": LIMIT_DBM}


def visitors(rows=8000, ues=20, shadow_db=8.0, visit=(5, 61)):
    """(UE, 2.6 GHz, 28 GHz). Each visit has a place and a shadow, which 2.6 GHz does not show."""
    rng, visits = np.random.default_rng(0), {}
    for row in range(rows):
        name, left, sub6, shadow = visits.get(row % ues, ("", 0, 0, 0))
        if not left:
            name, left, sub6, shadow = (
                f"u{row}",
                rng.integers(*visit),
                *rng.normal(0, [9, shadow_db]),
            )
        visits[row % ues] = name, left - 1, sub6, shadow
        yield name, -85 + sub6 + rng.normal(0, 0.5), LIMIT_DBM + sub6 + shadow + rng.normal(0, 0.5)


def strangers(rows=6000, ues=20):
    """The same with a new place and shadow in every report, so that no memory helps."""
    for row, (_, sub6, mmwave) in enumerate(visitors(rows, visit=(1, 2))):
        yield f"u{row % ues}", sub6, mmwave


def play(world, says=None, acts=False, **settings):
    """`says(ue, 28 GHz, the last ask, whether that is new)` gives a careless UE's `measured_for`,
    or False if it does not measure."""
    learner, rows, last = semiblind.Learner("decoupling", **LIMITS | settings), [], {}
    for row, (ue, sub6, mmwave) in enumerate(world):
        is_on, ask, is_new = last.get(ue, (False, None, False))
        purpose = says(ue, mmwave, ask, is_new) if says else is_new and ask
        fields = {"measured_for": purpose or None}
        if purpose is not False or (acts and is_on):
            fields["mmwave"] = {"rsrp_dbm": [min(mmwave, -1)]}
        answer = learner.ask(time=row / 10, cluster="c", ue=ue, sub6={"rsrp_dbm": [sub6]}, **fields)
        on, asked = answer["decoupling_class"] == 3, answer["measure_next"]
        rows.append(answer | {"good": mmwave > LIMIT_DBM, "on": on, "first": ue not in last})
        last[ue] = on, asked or ask, bool(asked)
    table = pd.DataFrame(rows)
    table["right"] = (table.predicted_class == 3) == table.good
    return learner, table[len(table) // 4 :]


@pytest.fixture(scope="module")
def acting():
    return play(visitors(), acts=True)


def test_free_reports_do_not_spoil_a_new_ues_first_class(acting):
    learner, rows = acting
    first, watched = rows[rows["first"]], play(visitors())[1].query("first")
    assert first.right.mean() > watched.right.mean() - 0.04 > 0.7
    assert first.confidence.mean() == pytest.approx(first.right.mean(), abs=0.06)
    assert learner.figures("c")["parts"]["model"] == pytest.approx(first.right.mean(), abs=0.08)


@pytest.mark.parametrize(("earlier", "share"), [(0, 1 / 3), (100_000, 1 / 24)])
def test_an_old_cluster_keeps_an_eighth_as_many_free_reports(earlier, share):
    learner = new_learner()
    decide(learner, dual_band_reports(350))
    learner.rings["free"].added += earlier
    for free in dual_band_reports(4000):
        decide(learner, [free, *blind([free])])
    assert (learner.rings["free"].added - earlier) / 4000 == pytest.approx(share, abs=0.015)


def test_the_wrong_switch_rate_is_that_of_the_links_that_were_moved_blindly(acting):
    learner, rows = acting
    proved_good = rows.groupby("ue").good.shift(-1)[rows.on & (rows.source != "measured")].dropna()
    assert 1 - proved_good.mean() > 0.1
    assert learner.figures("c")["wrong_switch_rate"] == pytest.approx(
        1 - proved_good.mean(), abs=0.05
    )


def test_new_ues_are_answered_as_well_after_a_restart():
    def reports(start, stop, measured):
        for row, (ue, sub6, mmwave) in islice(enumerate(visitors(shadow_db=1)), start, stop):
            report = {"id": str(row), "time": row, "cluster": "c", "ue": ue}
            report |= {"sub6": {"rsrp_dbm": [sub6]}, "good": bool(mmwave > LIMIT_DBM)}
            yield report | ({"mmwave": {"rsrp_dbm": [mmwave]}} if measured(row) else {})

    learner = new_learner(**LIMITS)
    decide(learner, list(reports(0, 1000, lambda row: True)))
    refit(learner)
    later = list(reports(1000, 2000, lambda row: row % 7 == 0))
    for each in (restarted(learner, **LIMITS), learner):
        said = [decision["predicted_class"] == 3 for decision in decide(each, later)]
        assert np.mean(np.equal(said, [report["good"] for report in later])) > 0.9


def test_measurements_whose_asks_a_crash_has_wiped_out_are_all_kept():
    learner = new_learner()
    decide(learner, dual_band_reports(350))
    refit(learner)
    decide(learner, blind(dual_band_reports(200, seed=1)))
    again = restarted(learner)
    decide(again, dual_band_reports(40, seed=2, measured_for="probe"))
    assert again.figures()["samples"] == 350 + 40


def test_asks_go_to_ues_that_would_not_measure_anyway(acting):
    learner, rows = acting
    asked = rows[rows.measure_next.notna()]
    assert len(asked) > 200
    assert not asked.on.any()
    low, high = learner.figures("c")["accuracy_interval"]
    assert low < rows.right.mean() < high


def test_only_an_audit_that_was_asked_for_counts():
    def repeats_itself(ue, mmwave, ask, is_new):
        return ask if is_new or mmwave > LIMIT_DBM + 8 else False

    often = {"audit_share": 0.1, "mmwave_budget": 0.2}
    learner, rows = play(strangers(), repeats_itself, accuracy_window=2000, **often)
    figures = learner.figures("c")
    assert figures["accuracy_interval"][0] < rows.right.mean() < figures["accuracy_interval"][1]
    assert figures["audits_received"] <= figures["audits_asked"] < 0.11 * 6000


@pytest.mark.parametrize("max_ues", [2000, 100])
def test_ues_near_the_limit_that_skip_audits_withhold_the_accuracy_however_many_they_are(max_ues):
    def shy(ue, mmwave, ask, is_new):
        return ask if is_new and (ask == "training" or abs(mmwave - LIMIT_DBM) > 5) else False

    learner, _ = play(strangers(4000, ues=400), shy, max_ues=max_ues)
    assert "skipped" in learner.figures("c")["withheld"]


def test_a_ue_that_never_measures_gets_at_most_twice_its_share_of_the_asks():
    world = ((ue, -85.0 if ue == "u0" else a, b) for ue, a, b in strangers(6300, ues=21))
    _, rows = play(world, lambda ue, _, ask, is_new: is_new and ue != "u0" and ask)
    asks = Counter(rows.ue[rows.measure_next.notna()])
    assert 0 < asks["u0"] <= 2 * asks.total() / 21


def test_a_stuck_ue_fills_neither_the_samples_nor_the_audits():
    def world():
        for each in strangers(1500):
            yield from [each] + [("stuck", -60.0, -70.0)] * 5

    learner, rows = play(world(), audit_share=0.1, mmwave_budget=0.2)
    low, high = learner.figures("c")["accuracy_interval"]
    assert low < rows.right[rows.ue != "stuck"].mean() < high
    assert learner.figures("c")["samples"] < 2000


def test_a_budget_of_0_asks_for_nothing_after_the_window():
    learner, rows = play(strangers(2000), mmwave_budget=0)
    assert rows.measure_next.isna().all()
    assert "no audits" in learner.figures("c")["withheld"]


@pytest.mark.parametrize(
    ("hysteresis_db", "classes"), [(0, "3131113"), (None, "3333113"), (3, "3333311")]
)
def test_a_link_keeps_its_band_until_its_level_is_clearly_past_the_limit(hysteresis_db, classes):
    settings = {} if hysteresis_db is None else {"hysteresis_db": hysteresis_db}
    learner = semiblind.Learner("decoupling", **LIMITS | settings)
    bands = {"cluster": "c", "ue": "u", "sub6": {"rsrp_dbm": [-85]}}
    decisions = [
        learner.ask(**bands, mmwave={"rsrp_dbm": [LIMIT_DBM + past_db]})
        for past_db in (0.5, -0.5, 0.5, -0.8, -2, -4, 2)
    ]
    assert "".join(str(each["decoupling_class"]) for each in decisions) == classes


def answers_for_new_ues(learner, table):
    levels = table.filter(like="P_sub6").to_numpy()
    questions = [
        {"time": 1e4, "cluster": "c", "ue": f"new-{row}", "sub6": {"rsrp_dbm": sub6}}
        for row, sub6 in enumerate(levels)
    ]
    return pd.DataFrame(learner.ask_all(questions))


def test_an_imported_model_answers_new_ues_as_the_learner_that_made_it(tmp_path):
    maker, heir = play(visitors(3000))[0], semiblind.Learner("decoupling", **LIMITS)
    maker.save_model(tmp_path / "model.npz")
    heir.load_model(tmp_path / "model.npz", "c")
    table = pd.DataFrame({"P_sub6": np.resize(np.linspace(-105, -65, 50), 1000)})
    theirs, ours = (answers_for_new_ues(each, table)[500:] for each in (maker, heir))
    assert ours.decoupling_class.nunique() == 2
    assert ours.decoupling_class.tolist() == theirs.decoupling_class.tolist()
    np.testing.assert_allclose(ours.expected_rsrp_dbm, theirs.expected_rsrp_dbm, atol=0.11)


def test_a_model_of_the_city_walks_is_as_good_after_an_import(data, tmp_path):
    table = pd.read_csv(data / "field/city_walks.csv")
    semiblind.evaluate("decoupling", table, **LIMITS).save_model(tmp_path / "model.npz")
    heir = semiblind.Learner("decoupling", **LIMITS)
    heir.load_model(tmp_path / "model.npz", "c")
    is_on = answers_for_new_ues(heir, table).decoupling_class == 3
    assert (is_on == (table.P_mmw_cell_1 > LIMIT_DBM)).mean() > 0.88


def burst(table):
    """Every second row goes to a learner at once. Returns how right new UEs are on the others."""
    learner = semiblind.Learner("decoupling")
    bands = [
        [{"rsrp_dbm": p, "k_db": k} for p, k in zip(*levels, strict=True)]
        for band in ("sub6", "mmw")
        for levels in [[table.filter(like=f"{of}_{band}").to_numpy() for of in "PK"]]
    ]
    known = [
        {"cluster": "c", "ue": "u", "sub6": a, "mmwave": b} for a, b in zip(*bands, strict=True)
    ]
    for part in (known[:800:2], known[800::2]):
        learner.ask_all(part)
    asked = [each | {"ue": str(row), "mmwave": None} for row, each in enumerate(known[1::2])]
    said = [answer["decoupling_class"] for answer in learner.ask_all(asked)]
    up, down = (table.filter(like=f"{of}_mmw").max(axis=1)[1::2] for of in "KP")
    return np.mean(said == np.array([1, 2, 4, 3])[(up > 3) + 2 * (down > -115)])


def test_a_burst_of_dual_band_reports_teaches_the_whole_route():
    along = np.linspace(0, 5, 1500)
    sub6 = {
        f"{of}_sub6_{n}": base + 20 * np.sin(along + n)
        for of, base in (("P", -90), ("K", 5))
        for n in range(3)
    }
    mmwave = {
        f"{of}_mmw_{n}": base + 9 * np.sin(k * along)
        for of, base, k in (("P", -115, 3), ("K", 3, 2))
        for n in range(3)
    }
    assert burst(pd.DataFrame(sub6 | mmwave)) > 0.93


def test_a_burst_of_the_papers_route_is_learned_as_well_as_by_the_papers_classifier(data):
    assert burst(pd.read_csv(data / "decoupling/dual_band.csv")) > 0.97


def test_an_import_says_so_when_the_models_aps_are_strangers(tmp_path):
    play(visitors(600))[0].save_model(tmp_path / "model.npz")
    learner = semiblind.Learner("decoupling", **LIMITS)
    band = {"rsrp_dbm": {"pci-7": -90}}
    learner.ask(cluster="c", ue="u", sub6=band, mmwave=band)
    with pytest.warns(UserWarning, match="only 0 of the 1 APs"):
        learner.load_model(tmp_path / "model.npz", "c")


def test_editing_what_a_compiled_loop_calls_leaves_no_stale_code(tmp_path):
    (package := tmp_path / "edited").mkdir()
    shutil.copy(Path(semiblind.models.compiled.__file__), package)
    (package / "loop.py").write_text(
        "from edited.compiled import compiled\nfrom edited.rule import rule\n"
        "@compiled\ndef loop():\n    return rule()\n"
    )
    for value in ("1", "22"):
        rule = f"from edited.compiled import inner\n@inner\ndef rule():\n    return {value}\n"
        (package / "rule.py").write_text(rule)
        (package / "__init__.py").touch()
        command = [sys.executable, "-c", "from edited.loop import loop; print(loop())"]
        assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() == value
    assert list(package.glob("__pycache__/*.nbi"))
