"""Pictures of the results: the paper's figures 6 and 7, and ours."""

from operator import attrgetter

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from semiblind.studies.decoupling.algorithm_1 import KERNELS
from semiblind.studies.decoupling.results import Results
from semiblind.studies.decoupling.stream import POLICIES, RIVALS, StreamPoint, StreamScores
from semiblind.studies.report import Cell, Picture
from semiblind.studies.style import BASELINE_COLOUR, COLOURS, Canvas

_FAR_BEHIND = 0.25
"""A rule that is this much less accurate would squeeze the other curves together."""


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
        axes.axhline(baseline, color=BASELINE_COLOUR, ls="--", lw=1.2, label=RIVALS["thresholds"])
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
        [axes] = canvas.panels(1, 7.0, 4.4)
        looks = zip(POLICIES.items(), COLOURS[2::-1], "sDo", strict=True)
        for (policy, name), colour, marker in looks:
            own = [point for point in stream.points if point.policy == policy]
            share, accuracy, lowest, highest = np.array(
                [(p.mmwave_share, p.accuracy, p.accuracy_lowest, p.accuracy_highest) for p in own]
            ).T
            axes.plot(share, accuracy, color=colour, marker=marker, label=name)
            axes.vlines(share, lowest, highest, color=colour, lw=1)
        measuring = sorted(
            (point for point in stream.points if point.policy != "paper"),
            key=attrgetter("mmwave_share"),
        )
        shares = [point.mmwave_share for point in measuring]
        for (rival, name), dashes in zip(RIVALS.items(), ("-", ":", "--"), strict=True):
            scores = [point.rivals[rival] for point in measuring]
            if max(scores) > min(point.accuracy for point in measuring) - _FAR_BEHIND:
                axes.plot(shares, scores, color=BASELINE_COLOUR, ls=dashes, lw=1.2, label=name)
        axes.set(xlabel="Reports that measure 28 GHz", ylabel="Accuracy", ylim=(None, 1.0))
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        canvas.legend(columns=2)

    caption = (
        "Accuracy in stream order against the share of reports that measure 28 GHz, both after the "
        "training window. Bars span the runs, and the simple rules are grey. One that is far "
        "behind is only in the table."
    )
    fields = [name for name in StreamPoint.model_fields if name != "rivals"]
    rows = [[*attrgetter(*fields)(p), *(p.rivals[name] for name in RIVALS)] for p in stream.points]
    return Picture("stream", caption, draw, [*fields, *RIVALS], rows)
