"""Pictures of the data: the layout, the class regions and the PCA (the paper's figures 2 to 4)."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from semiblind.arrays import FloatArray, IntArray
from semiblind.models.decoupling.classes import CLASSES
from semiblind.models.decoupling.levels import Levels, highest
from semiblind.models.decoupling.paper import paper_scaling, standardise
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.producers.scenario import Circle, DecouplingScenario, Line
from semiblind.studies.decoupling.algorithm_2 import ThresholdScore
from semiblind.studies.decoupling.subject import Subject
from semiblind.studies.report import Block, Exhibit
from semiblind.studies.style import BASELINE_COLOUR, COLOURS, Canvas, plain

CLASS_NAMES = {
    1: "both links at 2.6 GHz",
    2: "uplink at 28 GHz",
    3: "both links at 28 GHz",
    4: "downlink at 28 GHz",
}
MAX_POINTS = 10_000
_COMPONENTS = 3


def layout_picture(scenario: DecouplingScenario, cluster: str) -> Exhibit:
    tracks = [_outline_m(track) for track in scenario.tracks if track.cluster == cluster]
    aps = [site for site in scenario.sites if site.cluster == cluster]

    def draw(canvas: Canvas) -> None:
        [axes] = canvas.panels(1, 6.0, 5.0)
        for number, points_m in enumerate(tracks):
            axes.plot(*points_m.T, color=COLOURS[0], lw=1.2, label=None if number else "Track")
        x_m, y_m, turn = np.array([(ap.x_m, ap.y_m, math.radians(ap.azimuth_deg)) for ap in aps]).T
        axes.quiver(x_m, y_m, np.sin(turn), np.cos(turn), color=COLOURS[1], scale=14, width=0.005)
        axes.plot(x_m, y_m, "o", color=COLOURS[1], markersize=8, label="AP, and where it faces")
        for ap in aps:
            below = math.cos(math.radians(ap.azimuth_deg)) > -0.01
            axes.annotate(
                plain(ap.name),
                (ap.x_m, ap.y_m),
                xytext=(0, -16 if below else 9),
                textcoords="offset points",
                ha="center",
            )
        axes.set(xlabel="East (m)", ylabel="North (m)")
        axes.margins(0.08)
        axes.set_aspect("equal", adjustable="datalim")
        canvas.legend(columns=2)

    rows = [("track", str(n), *point) for n, points_m in enumerate(tracks, 1) for point in points_m]
    rows += [("AP", ap.name, ap.x_m, ap.y_m) for ap in aps]
    caption = "The emulated APs and the UEs' tracks (the paper's figure 2)."
    return Exhibit(
        "layout", caption, pd.DataFrame(rows, columns=["kind", "name", "x_m", "y_m"]), draw
    )


def regions_picture(
    subject: Subject, thresholds: ThresholdScore, settings: DecouplingSettings
) -> Exhibit:
    shown = _shown_rows(subject)
    numbers = pd.DataFrame({"class": (classes := subject.classes[shown])})
    for name, band in {"mmwave": subject.mmwave, "sub6": subject.sub6}.items():
        if band is not None:
            numbers[f"{name}_highest_k_db"] = highest(band.k_db[shown])
            numbers[f"{name}_highest_rsrp_dbm"] = highest(band.rsrp_dbm[shown])

    def draw(canvas: Canvas) -> None:
        count = 1 if subject.mmwave is None else 2
        drawn = canvas.panels(count, 7.5 if count > 1 else 6.0, 4.2)
        if subject.mmwave is not None:
            drawn[0].set_title("28 GHz, which defines the classes")
            _draw_regions(drawn[0], subject.mmwave.rows(shown), classes, settings, 0, 0)
        drawn[-1].set_title("2.6 GHz, with Algorithm 2's thresholds")
        offsets_db = thresholds.k_offset_db, thresholds.rsrp_offset_db
        _draw_regions(drawn[-1], subject.sub6.rows(shown), classes, settings, *offsets_db)
        _class_legend(canvas)

    caption = (
        f"The true classes of {len(shown):,} rows, by their highest K and RSRP (the paper's figure "
        "3). At 2.6 GHz, a point outside its class's region is one that fixed thresholds get wrong."
    )
    if numbers.filter(like="rsrp").isna().any(axis=None):
        caption += " A row that heard nothing in a band has no point there."
    return Exhibit("regions", caption, numbers, draw)


def pca_picture(subject: Subject) -> Block:
    """On as many components as there are features, up to three. One feature gets a sentence."""
    shown = _shown_rows(subject)
    features, classes = subject.features[shown], subject.classes[shown]
    if features.shape[1] == 1:
        return "There is one 2.6 GHz feature, so no principal components are drawn."
    points, explained = principal_components(standardise(features, paper_scaling(features)))
    labels = [f"Component {number} ({share:.0%})" for number, share in enumerate(explained, 1)]
    is_3d = len(labels) == _COMPONENTS

    def draw(canvas: Canvas) -> None:
        axes: Any = canvas.panels(1, 6.5, 5.2, projection="3d" if is_3d else None)[0]
        dots = axes.scatter(*points.T, c=_colours(classes), s=6, linewidths=0)
        axes.set(xlabel=labels[0], ylabel=labels[1])
        axes.locator_params(nbins=4 if canvas.narrow else 6)
        if is_3d:
            dots.set_depthshade(False)
            axes.set_zlabel(labels[2])
            axes.set_box_aspect(None, zoom=0.85 if canvas.narrow else 0.92)
        _class_legend(canvas)

    caption = (
        f"The {features.shape[1]} standardised 2.6 GHz features of {len(shown):,} rows, on "
        f"{len(labels)} principal components that hold {explained.sum():.0%} of their variance "
        "(the paper's figure 4)."
    )
    components = {f"component_{number}": each for number, each in enumerate(points.T, 1)}
    return Exhibit("pca", caption, pd.DataFrame({"class": classes} | components), draw)


def principal_components(centred: FloatArray) -> tuple[FloatArray, FloatArray]:
    """(rows, up to 3), and each one's share of the variance."""
    _, singular, directions = np.linalg.svd(centred, full_matrices=False)
    variance = singular**2
    return centred @ directions[:_COMPONENTS].T, variance[:_COMPONENTS] / (variance.sum() or 1.0)


def _outline_m(track: Line | Circle) -> FloatArray:
    if isinstance(track, Line):
        return np.array([track.from_m, track.to_m])
    angle = np.linspace(0, math.tau, 121)
    around = np.column_stack([np.cos(angle), np.sin(angle)])
    return np.asarray(track.centre_m + track.radius_m * around)


def _shown_rows(subject: Subject) -> IntArray:
    rows = len(subject.classes)
    return np.linspace(0, rows - 1, min(rows, MAX_POINTS)).round().astype(int)


def _draw_regions(
    axes: Axes,
    band: Levels,
    classes: IntArray,
    settings: DecouplingSettings,
    k_offset_db: float,
    rsrp_offset_db: float,
) -> None:
    axes.axvline(settings.downlink_rsrp_dbm + rsrp_offset_db, color=BASELINE_COLOUR, lw=1)
    if band.has_k.any():
        height = highest(band.k_db)
        axes.axhline(settings.uplink_k_db + k_offset_db, color=BASELINE_COLOUR, lw=1)
        axes.set_ylabel("Highest K (dB)")
    else:
        height = classes.astype(float)
        axes.axvline(settings.uplink_rsrp_dbm + rsrp_offset_db, color=BASELINE_COLOUR, lw=1)
        axes.set(ylabel="Class (there is no K)", yticks=CLASSES)
    axes.scatter(highest(band.rsrp_dbm), height, c=_colours(classes), s=6, linewidths=0)
    axes.set_xlabel("Highest RSRP (dBm)")


def _colours(classes: IntArray) -> list[str]:
    return [COLOURS[number - 1] for number in classes]


def _class_legend(canvas: Canvas) -> None:
    handles = [
        Line2D([], [], marker="o", ls="", color=COLOURS[number - 1], label=f"{number}: {name}")
        for number, name in CLASS_NAMES.items()
    ]
    canvas.legend(2, handles)
