"""Pictures of the results: the paper's figures 6 and 7, and ours."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from semiblind.studies.decoupling.algorithm_1 import KERNELS
from semiblind.studies.decoupling.results import Results
from semiblind.studies.decoupling.stream import POLICIES, StreamPoint, StreamScores
from semiblind.studies.report import Cell, Picture
from semiblind.studies.style import BASELINE_COLOUR, COLOURS, Canvas


def accuracy_picture(results: Results) -> Picture:
    baseline = results.protocol.baseline_accuracy
    return _curve_picture(results, "accuracy", "Accuracy", baseline, paper_figure=7)


def success_picture(results: Results) -> Picture:
    baseline = results.protocol.baseline_success_rate
    label = "Decoupling success rate"
    return _curve_picture(results, "success_rate", label, baseline, paper_figure=6)


def _curve_picture(
    results: Results, measure: str, label: str, baseline: float, paper_figure: int
) -> Picture:
    curves = {
        kernel: [(n, getattr(s, measure), getattr(s, f"{measure}_sd")) for n, s in curve.items()]
        for kernel, curve in results.curves.items()
    }

    def draw(canvas: Canvas) -> None:
        [axes] = canvas.panels(1, 7.0, 4.0)
        for (kernel, points), colour in zip(curves.items(), COLOURS, strict=False):
            sizes, mean, sd = np.array(points).T
            axes.plot(sizes, mean, color=colour, label=f"SVM, {KERNELS[kernel]} kernel")
            low, high = np.clip([mean - sd, mean + sd], 0, 1)
            axes.fill_between(sizes, low, high, color=colour, alpha=0.2, lw=0)
        _draw_baseline(axes, baseline)
        axes.set(xlabel="Training rows", ylabel=label, xlim=(0, None), ylim=(None, 1.02))
        canvas.legend(columns=3)

    rows: list[list[Cell]] = [[kernel, *point] for kernel in curves for point in curves[kernel]]
    rows.append(["thresholds", None, baseline, None])
    caption = (
        f"{label} against training size: the mean of {results.protocol.shuffles} shuffles, with "
        f"one standard deviation shaded (the paper's figure {paper_figure})."
    )
    columns = ["model", "training_rows", measure, f"{measure}_sd"]
    return Picture(measure.replace("_", "-"), caption, draw, columns, rows)


def stream_picture(stream: StreamScores) -> Picture:
    def draw(canvas: Canvas) -> None:
        [axes] = canvas.panels(1, 7.0, 4.0)
        for (policy, name), colour, marker in zip(
            POLICIES.items(), COLOURS[2::-1], "sDo", strict=True
        ):
            share, accuracy, lowest, highest = np.array(
                [
                    (
                        point.mmwave_share,
                        point.accuracy,
                        point.accuracy_lowest,
                        point.accuracy_highest,
                    )
                    for point in stream.points
                    if point.policy == policy
                ]
            ).T
            axes.plot(share, accuracy, color=colour, marker=marker, label=name)
            axes.vlines(share, lowest, highest, color=colour, lw=1)
        _draw_baseline(axes, stream.points[0].baseline_accuracy)
        axes.set(xlabel="Reports that measure 28 GHz", ylabel="Accuracy", ylim=(None, 1.0))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        canvas.legend(columns=4)

    caption = (
        "Accuracy in stream order against the share of reports that measure 28 GHz, both after the "
        "training window. Bars span the runs. The thresholds learn nothing after that window."
    )
    rows = [list(point.model_dump().values()) for point in stream.points]
    return Picture("stream", caption, draw, list(StreamPoint.model_fields), rows)


def _draw_baseline(axes: Axes, value: float) -> None:
    axes.axhline(value, color=BASELINE_COLOUR, ls="--", lw=1.2, label="Fixed thresholds")
