"""The beam study's figures."""

from collections.abc import Mapping

import numpy as np
from matplotlib.ticker import NullLocator

from semiblind.models.beams.kpis import CANDIDATE_COUNTS
from semiblind.models.beams.targets import fill_unheard
from semiblind.studies.beams.scoring import MEAN_UP_TO, Score
from semiblind.studies.beams.subject import Subject
from semiblind.studies.report import Cell, Picture
from semiblind.studies.style import BASELINE_COLOUR, new_figure, plain, plot_style

MAP_BEAMS = 256
"""The correlation map shows this many of the beams that were heard most often."""

_MARKERS = "osD^vP"
_TICKS = (1, 2, 4, 8, 16, 32)
_MAX_LABELS = 24


@plot_style()
def curves_picture(
    name: str, caption: str, models: Mapping[str, Score], references: Mapping[str, Score]
) -> Picture:
    """Hit rate and RSRP loss against K, with the `references` in grey."""
    figure = new_figure(9.0, 4.2)
    hits, losses = figure.subplots(1, 2)
    looks: list[dict[str, object]] = [{"marker": marker} for marker in _MARKERS[: len(models)]]
    looks += [{"color": BASELINE_COLOUR, "linestyle": dashes} for dashes in ("--", ":")]
    rows: list[list[Cell]] = []
    for (label, score), look in zip({**models, **references}.items(), looks, strict=False):
        for axes, values in ((hits, score.hit_rate), (losses, score.rsrp_loss_db)):
            [line] = axes.plot(CANDIDATE_COUNTS, list(values.values()), label=label)
            line.set(**look)
        figures = score.hit_rate, score.rsrp_loss_db, score.rsrp_loss_p95_db, score.within_1db
        rows += [[label, int(k), *(each[k] for each in figures)] for k in score.hit_rate]
    for axes, label in ((hits, "Hit rate"), (losses, "Mean RSRP loss (dB)")):
        axes.set(xscale="log", xlabel="Beams measured, K", ylabel=label)
        axes.set_xticks(_TICKS, labels=[str(tick) for tick in _TICKS])
        axes.xaxis.set_minor_locator(NullLocator())
    losses.set_ylim(bottom=0)
    figure.legend(*hits.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    columns = ["model", "beams", "hit_rate", "rsrp_loss_db", "rsrp_loss_p95_db", "within_1db"]
    return Picture(name, caption, figure, columns, rows)


@plot_style()
def importance_picture(importance: Mapping[str, float]) -> Picture:
    figure = new_figure(7.0, 1.0 + 0.26 * len(importance))
    axes = figure.subplots()
    axes.barh(list(importance), list(importance.values()))
    axes.invert_yaxis()
    axes.grid(axis="y", visible=False)
    axes.set_xlabel(f"Hit rate lost, as a mean over K = 1 to {MEAN_UP_TO}")
    caption = (
        "What the default forests lose when one feature is shuffled among a site's test rows. "
        "Features that say the same stand in for each other, so each then looks small."
    )
    columns = ["feature", "hit_rate_lost"]
    return Picture("importance", caption, figure, columns, list(importance.items()))


@plot_style()
def correlation_picture(subject: Subject) -> Picture:
    heard = np.isfinite(subject.rsrp_dbm).sum(axis=0)
    shown = np.sort(np.argsort(-heard, kind="stable")[:MAP_BEAMS])
    beams = [subject.split.test.beams[column] for column in shown]
    levels = fill_unheard(subject.rsrp_dbm)[:, shown].astype(np.float64)
    # A beam that never varies has no correlation, and stays blank.
    with np.errstate(invalid="ignore", divide="ignore"):
        correlation = np.atleast_2d(np.corrcoef(levels, rowvar=False)).round(4)

    figure = new_figure(6.4, 5.4)
    axes = figure.subplots()
    image = axes.imshow(correlation, vmin=-1, vmax=1, cmap="RdBu_r", interpolation="nearest")
    figure.colorbar(image, label="Correlation of RSRP in dB")
    sites = [beam.partition("/")[0] for beam in beams]
    ticks = [at for at, site in enumerate(sites) if at == 0 or site != sites[at - 1]]
    if not 3 <= len(ticks) <= _MAX_LABELS:
        ticks = list(range(0, len(beams), len(beams) // 8 or 1))
    labels = [plain(beams[at][:16]) for at in ticks]
    axes.set_xticks(ticks, labels=labels, rotation=90)
    axes.set_yticks(ticks, labels=labels)
    axes.grid(visible=False)
    caption = "Correlation between beams. One that was not heard counts as just below the weakest."
    if len(shown) < len(heard):
        caption += f" These are the {len(shown)} beams heard most often, of {len(heard):,}."
    rows = [[beam, *row] for beam, row in zip(beams, correlation.tolist(), strict=True)]
    return Picture("correlation", caption, figure, ["beam", *beams], rows)
