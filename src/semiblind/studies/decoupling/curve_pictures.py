"""Pictures of the results: the paper's figures 6 and 7, and ours."""

import pandas as pd
from matplotlib.ticker import MaxNLocator, PercentFormatter

from semiblind.studies.decoupling.algorithm_1 import KERNELS
from semiblind.studies.decoupling.results import Results
from semiblind.studies.decoupling.stream import POLICIES, RIVALS, StreamScores
from semiblind.studies.report import Exhibit
from semiblind.studies.style import BASELINE_COLOUR, COLOURS, Canvas

_FAR_BEHIND = 0.25
"""A rule that is this much less accurate would squeeze the other curves together."""


def curve_picture(results: Results, measure: str, label: str, paper_figure: int) -> Exhibit:
    """`measure` is a field of Algorithm 1's scores."""
    baseline, spread = getattr(results.protocol, f"baseline_{measure}"), f"{measure}_sd"
    rows = [
        {"model": kernel, "training_rows": size} | score.model_dump(include={measure, spread})
        for kernel, curve in results.curves.items()
        for size, score in curve.items()
    ]
    numbers = pd.DataFrame([*rows, {"model": "thresholds", measure: baseline}])

    def draw(canvas: Canvas) -> None:
        [axes] = canvas.panels(1, 7.0, 4.0)
        for (kernel, name), colour in zip(KERNELS.items(), COLOURS, strict=False):
            sizes, mean, sd = numbers[numbers["model"] == kernel].iloc[:, 1:].to_numpy().T
            axes.plot(sizes, mean, color=colour, label=f"SVM, {name} kernel")
            low, high = (mean - sd).clip(0), (mean + sd).clip(max=1)
            axes.fill_between(sizes, low, high, color=colour, alpha=0.2, lw=0)
        axes.axhline(baseline, color=BASELINE_COLOUR, ls="--", lw=1.2, label=RIVALS["thresholds"])
        axes.set(xlabel="Training rows", ylabel=label, xlim=(0, None), ylim=(None, 1.02))
        canvas.legend(columns=3)

    caption = (
        f"{label} against training size: the mean of {results.protocol.shuffles} shuffles, with "
        f"one standard deviation shaded (the paper's figure {paper_figure})."
    )
    return Exhibit(
        measure.replace("_", "-"), caption, numbers.astype({"training_rows": "Int64"}), draw
    )


def stream_picture(stream: StreamScores) -> Exhibit:
    numbers = pd.DataFrame(
        dict(p) | {name: p.rivals[name] for name in RIVALS} for p in stream.points
    )

    def draw(canvas: Canvas) -> None:
        [axes] = canvas.panels(1, 7.0, 4.4)
        looks = zip(POLICIES.items(), COLOURS[2::-1], "sDo", strict=True)
        for (policy, name), colour, marker in looks:
            own = numbers[numbers["policy"] == policy].set_index("mmwave_share")
            axes.plot(own["accuracy"], color=colour, marker=marker, label=name)
            axes.vlines(own.index, own["accuracy_lowest"], own["accuracy_highest"], colour, lw=1)
        measuring = numbers.query("policy != 'paper'").set_index("mmwave_share").sort_index()
        for (rival, name), dashes in zip(RIVALS.items(), ("-", ":", "--"), strict=True):
            if measuring[rival].max() > measuring["accuracy"].min() - _FAR_BEHIND:
                axes.plot(measuring[rival], color=BASELINE_COLOUR, ls=dashes, lw=1.2, label=name)
        axes.set(xlabel="Reports that measure 28 GHz", ylabel="Accuracy", ylim=(None, 1.0))
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        canvas.legend(columns=2)

    caption = (
        "Accuracy in stream order against the share of reports that measure 28 GHz, both after the "
        "training window. Bars span the runs, and the simple rules are grey. One that is far "
        "behind is only in the table."
    )
    return Exhibit("stream", caption, numbers.drop(columns="rivals"), draw)
