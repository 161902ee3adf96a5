"""Make a recording for each app from a ray-traced city. Needs semiblind[sionna].

Sionna RT (NVIDIA, Apache 2.0) traces the paths from four masts to UEs that wander through the
streets. Its city scenes come from OpenStreetMap (the OpenStreetMap contributors, ODbL).
"""

import argparse
from pathlib import Path

import mitsuba
import numpy as np
import pandas as pd
from scipy import ndimage
from sionna import rt  # type: ignore[import-untyped]

GRID_M, STEP_S = 3.0, 0.5
MAST_HEIGHT_M, UE_HEIGHT_M = 10.0, 1.5
BEAMS = 16
POWER_DBM = -25.0
"""Of one resource element, before antenna gain."""
SENSITIVITY_DBM, ERROR_DB = -140.0, 1.0
HEADINGS = [(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)]
TURN_CHANCE = 0.05
RECEIVERS_AT_ONCE = 250
LEAST_REACH_M = 20
"""Any nearer the centre, a scene may have no street to walk in."""


def find_streets(scene: rt.Scene, reach_m: float) -> np.ndarray:
    """(points, 2), in grid steps from the centre: the largest stretch of open ground."""
    reach, sky_m = round(reach_m / GRID_M), 500.0
    grid = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    x_m, y_m = grid.reshape(2, -1) * GRID_M
    down = mitsuba.Ray3f(mitsuba.Point3f(x_m, y_m, sky_m), mitsuba.Vector3f(0, 0, -1))
    height_m = sky_m - scene.mi_scene.ray_intersect(down).t.numpy()
    stretch, _ = ndimage.label(np.abs(height_m).reshape(grid[0].shape) < UE_HEIGHT_M / 2)
    return np.asarray(grid[:, stretch == np.bincount(stretch[stretch > 0]).argmax()].T)


def wander(streets: np.ndarray, steps: int, rng: np.random.Generator) -> list[int]:
    """One UE's route, as rows of `streets`. It goes straight on until a wall or a whim turns it."""
    row_of = {(x, y): row for row, (x, y) in enumerate(streets.tolist())}
    route, heading = [int(rng.integers(len(streets)))], rng.choice(HEADINGS)
    while len(route) < steps:
        ahead = row_of.get(tuple(streets[route[-1]] + heading))
        if ahead is None or rng.random() < TURN_CHANCE:
            heading = rng.choice(HEADINGS)
        else:
            route.append(ahead)
    return route


def put_up_masts(scene: rt.Scene, streets: np.ndarray) -> None:
    """One in the street nearest each corner, facing the centre."""
    for number, corner in enumerate([(1, 1), (1, -1), (-1, -1), (-1, 1)]):
        x_m, y_m = (streets[np.argmax(streets @ corner)] * GRID_M).tolist()
        scene.add(rt.Transmitter(f"s{number}", [x_m, y_m, MAST_HEIGHT_M], look_at=[0, 0, 0]))


def trace_dbm(scene: rt.Scene, places_m: np.ndarray, ghz: float, beams: int) -> np.ndarray:
    """(places, masts, beams): the mean level of each DFT beam of a row of TR 38.901 elements."""
    scene.frequency = ghz * 1e9
    scene.tx_array = rt.PlanarArray(num_rows=1, num_cols=beams, pattern="tr38901", polarization="V")
    scene.rx_array = rt.PlanarArray(num_rows=1, num_cols=1, pattern="iso", polarization="V")
    solver, gains = rt.PathSolver(), []
    for start in range(0, len(places_m), RECEIVERS_AT_ONCE):
        for name in list(scene.receivers):
            scene.remove(name)
        for number, place_m in enumerate(places_m[start : start + RECEIVERS_AT_ONCE].tolist()):
            scene.add(rt.Receiver(f"ue{number}", [*place_m, UE_HEIGHT_M]))
        paths = solver(
            scene,
            samples_per_src=20_000,
            max_num_paths_per_src=200_000,
            refraction=False,
            diffraction=True,
        )
        real, imaginary = (part.numpy()[:, 0] for part in paths.a)  # places, masts, elements, paths
        by_beam = np.fft.fftshift(np.fft.fft(real + 1j * imaginary, axis=2, norm="ortho"), axes=2)
        gains.append((np.abs(by_beam) ** 2).sum(axis=3))
    with np.errstate(divide="ignore"):
        return np.asarray(POWER_DBM + 10 * np.log10(np.concatenate(gains)))


def measured(level_dbm: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With a UE's error, and NaN for what it cannot hear."""
    level_dbm = rng.normal(level_dbm, ERROR_DB).round(1)
    return np.where(level_dbm >= SENSITIVITY_DBM, level_dbm, np.nan)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scene", default="munich", choices=["munich", "etoile", "florence"])
    parser.add_argument("--reach", type=float, default=100, help="metres each way from the centre")
    parser.add_argument("--ues", type=int, default=20)
    parser.add_argument("--steps", type=int, default=400, help="reports of each UE")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path, default=Path())
    options = parser.parse_args()
    if options.reach < LEAST_REACH_M or min(options.ues, options.steps) < 1:
        parser.error(f"expected a --reach of {LEAST_REACH_M} or more, and --ues and --steps over 0")
    options.folder.mkdir(parents=True, exist_ok=True)

    rng = np.random.default_rng(options.seed)
    scene = rt.load_scene(getattr(rt.scene, options.scene))
    streets = find_streets(scene, options.reach)
    put_up_masts(scene, streets)
    routes = np.transpose([wander(streets, options.steps, rng) for _ in range(options.ues)])
    visited, place_of_row = np.unique(routes.ravel(), return_inverse=True)
    places_m = streets[visited] * GRID_M
    print(f"Tracing {len(places_m):,} places in two bands", flush=True)
    sub6 = measured(trace_dbm(scene, places_m, ghz=2.6, beams=1)[place_of_row], rng)
    mmwave = measured(trace_dbm(scene, places_m, ghz=28, beams=BEAMS)[place_of_row], rng)

    step, ue = np.indices(routes.shape).reshape(2, -1)
    x_m, y_m = places_m[place_of_row].T
    common = {"time": step * STEP_S, "ue": [f"ue-{n}" for n in ue], "x_m": x_m, "y_m": y_m}
    bands, beams = {**common, "mmw_measured": 1}, dict(common)
    for number, mast in enumerate(scene.transmitters):
        bands[f"P_sub6_cell_{number}"] = sub6[:, number, 0]
        bands[f"P_mmw_cell_{number}"] = np.fmax.reduce(mmwave[:, number], axis=1)
        beams |= {f"rsrp_{mast}/{beam}": mmwave[:, number, beam] for beam in range(BEAMS)}
    # A UE that hears nothing in the band that serves it sends nothing.
    for name, columns, serving in [("bands", bands, sub6), ("beams", beams, mmwave)]:
        table = pd.DataFrame(columns)[np.isfinite(serving).any(axis=(1, 2))]
        table.to_csv(path := options.folder / f"{options.scene}_{name}.csv.gz", index=False)
        print(f"Wrote {len(table):,} rows to {path}")


if __name__ == "__main__":
    main()
