"""The beam study's figures."""

from collections.abc import Mapping
from typing import Final

import numpy as np
import pandas as pd
from matplotlib.ticker import NullLocator

from semiblind.models.beams.kpis import CANDIDATE_COUNTS
from semiblind.models.beams.targets import fill_unheard
from semiblind.studies.beams.scoring import MEAN_UP_TO, Score
from semiblind.studies.beams.subject import Subject
from semiblind.studies.report import Exhibit
from semiblind.studies.style import BASELINE_COLOUR, Canvas, plain

MAP_BEAMS = 256
"""The correlation map shows this many of the beams that were heard most often."""

_FIGURES: Final = ("hit_rate", "rsrp_loss_db", "rsrp_loss_p95_db", "within_1db")
_MARKERS = "osD^vP"
_TICKS = (1, 2, 4, 8, 16, 32)
_MAX_LABELS = 24


def curves_picture(
    name: str, caption: str, models: Mapping[str, Score], references: Mapping[str, Score]
) -> Exhibit:
    """Hit rate and RSRP loss against K, with the `references` in grey."""
    scores = {**models, **references}
    looks: list[dict[str, object]] = [{"marker": marker} for marker in _MARKERS[: len(models)]]
    looks += [{"color": BASELINE_COLOUR, "linestyle": dashes} for dashes in ("--", ":")]

    def draw(canvas: Canvas) -> None:
        hits, losses = canvas.panels(2, 9.0, 4.2)
        for (label, score), look in zip(scores.items(), looks, strict=False):
            for axes, values in ((hits, score["hit_rate"]), (losses, score["rsrp_loss_db"])):
                [line] = axes.plot(CANDIDATE_COUNTS, list(values.values()), label=label)
                line.set(**look)
        for axes, label in ((hits, "Hit rate"), (losses, "Mean RSRP loss (dB)")):
            axes.set(xscale="log", xlabel="Beams measured, K", ylabel=label)
            axes.set_xticks(_TICKS, labels=[str(tick) for tick in _TICKS])
            axes.xaxis.set_minor_locator(NullLocator())
        losses.set_ylim(bottom=0)
        canvas.legend(columns=3)

    rows = [
        {"model": label, "beams": int(k)} | {key: score[key][k] for key in _FIGURES}
        for label, score in scores.items()
        for k in score["hit_rate"]
    ]
    return Exhibit(name, caption, pd.DataFrame(rows), draw)


def importance_picture(importance: Mapping[str, float]) -> Exhibit:
    def draw(canvas: Canvas) -> None:
        [axes] = canvas.panels(1, 7.0, 1.0 + 0.26 * len(importance))
        axes.barh(list(importance), list(importance.values()))
        axes.invert_yaxis()
        axes.grid(axis="y", visible=False)
        axes.set_xlabel(f"Hit rate lost,\nas a mean over K = 1 to {MEAN_UP_TO}")

    caption = (
        "What the default forests lose when one feature is shuffled among a site's test rows. "
        "Features that say the same stand in for each other, so each then looks small."
    )
    numbers = pd.DataFrame(importance.items(), columns=["feature", "hit_rate_lost"])
    return Exhibit("importance", caption, numbers, draw)


def correlation_picture(subject: Subject) -> Exhibit:
    heard = np.isfinite(subject.rsrp_dbm).sum(axis=0)
    shown = np.sort(np.argsort(-heard, kind="stable")[:MAP_BEAMS])
    beams = [subject.split.test.beams[column] for column in shown]
    levels = fill_unheard(subject.rsrp_dbm)[:, shown].astype(np.float64)
    # A beam that never varies has no correlation, and stays blank.
    with np.errstate(invalid="ignore", divide="ignore"):
        correlation = np.atleast_2d(np.corrcoef(levels, rowvar=False)).round(4)

    sites = [beam.partition("/")[0] for beam in beams]
    ticks = [at for at, site in enumerate(sites) if at == 0 or site != sites[at - 1]]
    if len(ticks) < 3:
        ticks = list(range(0, len(beams), len(beams) // 8 or 1))

    def draw(canvas: Canvas) -> None:
        [axes] = canvas.panels(1, 6.4, 5.4)
        image = axes.imshow(correlation, vmin=-1, vmax=1, cmap="RdBu_r", interpolation="nearest")
        side = "top" if canvas.narrow else "right"
        canvas.figure.colorbar(image, label="Correlation of RSRP in dB", location=side)
        if canvas.narrow:
            canvas.figure.set_figheight(4.6)
        # A site with few beams has no room for a label of its own.
        spaced = ticks[:1]
        for at in ticks:
            if at - spaced[-1] >= len(beams) / (12 if canvas.narrow else _MAX_LABELS):
                spaced.append(at)
        labels = [plain(beams[at]) for at in spaced]
        axes.set_xticks(spaced, labels=labels, rotation=90)
        axes.set_yticks(spaced, labels=labels)
        axes.grid(visible=False)

    caption = "Correlation between beams. One that was not heard counts as just below the weakest."
    if len(shown) < len(heard):
        caption += f" These are the {len(shown)} beams heard most often, of {len(heard):,}."
    numbers = pd.DataFrame(correlation, beams, beams)
    return Exhibit(
        "correlation", caption, numbers.reset_index(names="beam", allow_duplicates=True), draw
    )
