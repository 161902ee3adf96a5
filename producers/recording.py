"""Recordings of emulated UEs that measure at every chance, as a drive test would.

They follow a scenario's habits in what is reported, but nobody asks them for anything.
"""

import numpy as np

from semiblind.arrays import FloatArray
from semiblind.errors import UserError
from semiblind.measurements.recordings import BeamRecording, DecouplingRecording, RecordedLevels
from semiblind.measurements.tables.sparse import MAX_VALUES
from semiblind.producers.beams.world import NO_BEAM, Asking, BeamWorld
from semiblind.producers.decoupling.world import DecouplingWorld
from semiblind.producers.habits import strongest_only
from semiblind.producers.scenario import BeamScenario, DecouplingScenario

MAX_SILENT_STEPS = 2_000


def record_decoupling(scenario: DecouplingScenario, rows: int) -> DecouplingRecording:
    """Both bands for every UE at every step.

    Named APs have a column each. Otherwise a smaller cluster's spare columns are NaN.
    """
    names = [site.name for site in scenario.sites] if scenario.habits.strongest else None
    aps = len(names) if names else max(map(len, scenario.clusters.values()))
    _check_size(rows, 4 * aps)
    world = DecouplingWorld(scenario)
    ue, slot = np.nonzero(world.sites.T >= 0)
    column = world.sites[slot, ue] if names else slot
    values = np.full((4, rows, aps), np.nan)
    position_m = np.empty((rows, 2))
    ue_names: list[str] = []
    for start in range(0, rows, scenario.ues):
        moment = world.step()
        count = min(scenario.ues, rows - start)
        cells = slice(np.searchsorted(ue, count))
        levels = np.array([*world.reported(moment.sub6), *world.reported(moment.mmwave)])
        values[:, start + ue[cells], column[cells]] = levels[:, ue[cells], slot[cells]]
        position_m[start : start + count] = moment.position_m[:count]
        ue_names += world.ues[:count]
    has_k, measured = world.reports_k.any(), np.ones(rows, bool)
    return DecouplingRecording(
        ue=ue_names,
        cluster=[world.clusters[row % scenario.ues] for row in range(rows)],
        sub6=RecordedLevels(values[0], values[1] if has_k else None, names, measured),
        mmwave=RecordedLevels(values[2], values[3] if has_k else None, names, measured),
        classes=None,
        position_m=position_m if scenario.habits.position else None,
        time_s=(np.arange(rows) // scenario.ues * scenario.step_s).round(3),
    )


def record_beams(scenario: BeamScenario, rows: int) -> BeamRecording:
    """Requests of UEs that sweep each time, and so always find the best beam. Unheard is NaN."""
    _check_size(rows, len(scenario.beams))
    world = BeamWorld(scenario)
    rsrp_dbm = np.empty((rows, len(world.beams)))
    indices = np.empty((2, rows), np.intp)
    ue_names: list[str] = []
    time_s = np.empty(rows)
    features: dict[str, FloatArray] = {}
    start = 0
    while start < rows:
        asking = _next_sweeps(world)
        count = min(len(asking.ue), rows - start)
        span = slice(start, start + count)
        rsrp_dbm[span] = strongest_only(asking.rsrp_dbm[:count], scenario.habits.strongest)
        time_s[span] = round(world.timeline.time_s - scenario.step_s, 3)
        indices[:, span] = asking.serving_beam[:count], asking.previous_beam[:count]
        ue_names += [world.ues[ue] for ue in asking.ue[:count].tolist()]
        features = features or {name: np.empty(rows) for name in asking.features}
        for name, values in asking.features.items():
            features[name][span] = values[:count]
        start += count
    serving, previous = indices.tolist()
    return BeamRecording(
        ue=ue_names,
        site=[world.site_of_beam[beam] for beam in serving],
        serving_beam=[world.beams[beam] for beam in serving],
        previous_beam=[None if beam == NO_BEAM else world.beams[beam] for beam in previous],
        features=features,
        beams=world.beams,
        rsrp_dbm=rsrp_dbm,
        reported="strongest" if scenario.habits.strongest else "all",
        time_s=time_s,
    )


def _next_sweeps(world: BeamWorld) -> Asking:
    """Step until some UE asks, and hand each over to the best of all beams."""
    for _ in range(MAX_SILENT_STEPS):
        asking = world.step()
        if len(asking.ue):
            world.hand_over(
                asking.ue,
                np.nanargmax(asking.rsrp_dbm, axis=1),
                np.nanmax(asking.rsrp_dbm, axis=1),
                asking.features["serving_rsrp_dbm"],
            )
            return asking
    raise UserError(
        f"no UE asked for candidates in {MAX_SILENT_STEPS:,} steps; check that a site is on the "
        "air and heard (radio.sensitivity_dbm), or lower hand_over.drop_db"
    )


def _check_size(rows: int, values_per_row: int) -> None:
    limit = MAX_VALUES // values_per_row
    if not 1 <= rows <= limit:
        raise UserError(f"cannot record {rows:,} rows; this scenario allows 1 to {limit:,}")
