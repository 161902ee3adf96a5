import numpy as np
import pytest

from semiblind.models.beams.baselines import BeamMap, fit_baselines
from semiblind.models.beams.features import FEATURES, feature_matrix, locate_site
from semiblind.models.beams.forest import Forest, check_forest, fit_forest
from semiblind.models.beams.samples import SAMPLE, Measurements
from semiblind.models.beams.settings import BeamSettings
from semiblind.models.beams.targets import make_targets
from semiblind.models.beams.training import recipe
from semiblind.models.beams.tuning import TUNING
from semiblind.models.fitting import Batch, fit_and_try, part
from semiblind.stream_apps.state.npz import pack_model
from tests.models.beams.street import Street, new_learner


def table(beams, rows, seed=0):
    """Sweeps of pure noise, which fill every leaf and do not compress."""
    rng = np.random.default_rng(seed)
    names = [f"site-{beam // 24}/{beam % 24}" for beam in range(beams)]
    serving = rng.integers(beams, size=rows)
    levels = rng.normal(-90, 5, (rows, beams)).astype(np.float32)
    levels[np.arange(rows), serving] = -np.inf
    requests = [
        request | {"serving_beam": names[beam]}
        for request, beam in zip(Street(seed).requests(rows), serving, strict=True)
    ]
    return Measurements(requests, names, levels, np.ones(rows, dtype=bool))


@pytest.mark.parametrize("beams", [3, 40, 700])
def test_rankings_follow_the_votes_without_the_serving_beam(beams):
    data = table(beams, 150)
    model = fit_forest(data, BeamSettings(trees=4))
    requests = table(beams, 200, seed=1).requests
    depths = [1 + row % 6 for row in range(200)]
    numbers = {beam: number for number, beam in enumerate(data.beams)}
    votes = Forest(model).votes(feature_matrix(requests, numbers, model["origin_m"]))
    rankings = Forest(model).rank(requests, depths)
    for request, row, depth, (names, scores) in zip(requests, votes, depths, rankings, strict=True):
        others = np.delete(row, numbers[request["serving_beam"]])
        expected = np.sort(others)[::-1][:depth]
        assert len(set(names) - {request["serving_beam"]}) == len(expected)
        assert row[[numbers[name] for name in names]] == pytest.approx(expected)
        assert scores == pytest.approx(expected / others.sum(), abs=1e-5)


@pytest.mark.parametrize("beams", [168, 2000])
def test_the_largest_forest_and_both_baselines_each_fit_one_record(beams):
    data = table(beams, 900)
    payloads = [
        SAMPLE.dump_json(
            {
                "order": order,
                "sweep": True,
                "request": request
                | {"rsrp_dbm": dict.fromkeys(data.beams[order % 50 :][:9], -90.0)},
                "rsrp_dbm": {data.beams[at]: float(row[at]) for at in np.argsort(-row)[:40]},
            }
        )
        for order, (request, row) in enumerate(zip(data.requests, data.rsrp_dbm, strict=True))
    ]
    largest = recipe(BeamSettings(trees=25, max_leaves=16_000), TUNING, None)
    result = fit_and_try(largest, [Batch(payloads, [True] * len(payloads), 0)], None, False)
    assert len(part(result, "model")["leaf_beams"]) > 15_000
    for name in ("model", "overlap", "average_rsrp"):
        assert len(pack_model(part(result, name))) < 900_000


@pytest.mark.parametrize("target", ["soft", "class", "rsrp"])
def test_an_unmeasured_beam_is_not_learned_as_weak_but_an_unheard_one_is(target):
    requests = Street().requests(22)
    levels = np.tile(np.float32([-70, -80, -90]), (22, 1))
    levels[-2:, 0] = np.nan, -np.inf
    data = Measurements(requests, ["a/0", "a/1", "a/2"], levels, np.arange(22) < 20)
    features = feature_matrix(requests, {}, np.zeros(2))
    assert make_targets(data, features, target, 0)[-2:].argmax(axis=1).tolist() == [0, 1]


def test_a_step_to_the_next_beam_is_known_for_a_beam_that_never_served():
    beams, serving = [f"s0/{beam}" for beam in range(20)], np.arange(200) % 10
    requests = [Street().requests(1, serving_beam=beams[beam])[0] for beam in [*serving, 15]]
    levels = np.where(np.eye(20)[serving + 1], -70, -np.inf).astype(np.float32)
    data = Measurements(requests[:-1], beams, levels, np.ones(200, dtype=bool))
    [(offered, _)] = Forest(fit_forest(data, BeamSettings())).rank(requests[-1:], [2])
    assert "s0/16" in offered


def test_baselines_rank_by_wins_and_by_mean_rsrp_given_the_serving_beam():
    requests = Street().requests(3) + Street().requests(1, serving_beam="a/0")
    levels = [[-70, -71, -99, -np.inf]] * 2 + [[-95, -72, -80, -np.inf], [-np.inf, -90, -60, -85]]
    beams = ["a/0", "a/1", "a/2", "s0/0"]
    maps = fit_baselines(Measurements(requests, beams, np.float32(levels), np.ones(4, dtype=bool)))
    overlap, average = (BeamMap(maps[name]).rank(requests[2:], [3, 1]) for name in maps)
    assert [names for names, _ in overlap] == [["a/0", "a/1", "a/2"], ["a/2"]]
    assert overlap[0][1] == pytest.approx([2 / 3, 1 / 3, 0], abs=1e-3)
    assert [names for names, _ in average] == [["a/1", "a/0", "a/2"], ["a/2"]]


def test_map_coordinates_keep_their_centimetres_and_distances_find_the_site():
    site = np.array([512_345.0, 6_543_210.0])
    offsets = np.random.default_rng(0).uniform(20, 200, (30, 2))
    requests = [
        {"serving_beam": "s0/0", "x_m": x, "y_m": y, "distance_m": np.hypot(*offset)}
        for (x, y), offset in zip(site + offsets, offsets, strict=True)
    ]
    features = feature_matrix(requests, {}, locate_site(requests))
    np.testing.assert_allclose(features[:, :2], offsets, atol=0.01)


@pytest.mark.parametrize("name", [name for name in FEATURES if name != "bearing"])
def test_each_feature_can_decide_the_answer(name):
    values = ["s0/0", "s0/1"] if name.endswith("_beam") else [1.0, 9.0]
    learner = new_learner(max_candidates=1)
    requests = [
        request | {"x_m": 5.0, name: values[row % 2]}
        for row, request in enumerate(Street().requests(60))
    ]
    levels = np.float32([[-np.inf, -np.inf, -70, -90], [-np.inf, -np.inf, -90, -70]] * 30)
    data = Measurements(requests, ["s0/0", "s0/1", "a/0", "a/1"], levels, np.ones(60, dtype=bool))
    learner.install(fit_forest(data, learner.settings))
    answers = learner.answer(requests[:2], 0.0).answers
    assert [answer["beams"] for answer in answers] == [["a/0"], ["a/1"]]


DAMAGE = {
    "left": lambda left: np.where(left > 0, 1, 0).astype(np.int32),
    "column": lambda column: column + 100,
    "threshold": lambda threshold: threshold * np.nan,
    "leaf_beams": lambda beams: beams + 50,
    "leaf_values": lambda values: -values - 1,
    "relative_trees": lambda trees: np.array(-1, np.int32),
    "made_at": lambda _: np.array(np.nan),
    "prior": np.zeros_like,
    "beams": lambda names: names[:-3],
    "roots": lambda roots: roots.astype(float),
    "origin_m": lambda origin: origin[:1],
}


@pytest.mark.parametrize("name", DAMAGE)
def test_a_damaged_forest_is_refused(name):
    model = fit_forest(table(10, 60), BeamSettings(trees=3))
    check_forest(model)
    with pytest.raises(ValueError, match=r"not a usable beam model|JSON"):
        check_forest(model | {name: DAMAGE[name](model[name])})
