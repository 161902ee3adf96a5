"""What measuring buys: a grid of settings over one recording, with several seeds."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from math import prod
from typing import TYPE_CHECKING, Any

import pandas as pd

from semiblind.apps import App, find_app
from semiblind.errors import UserError
from semiblind.evaluation.run import score
from semiblind.evaluation.settings import offline_wishes, split_settings
from semiblind.evaluation.showing import Blocks, Shown, axes, line_style
from semiblind.measurements.settings import FileSettings
from semiblind.measurements.tables.loading import Data
from semiblind.progress import progress_bar

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_RUNS = 1000

_OUTCOMES = {
    "gaps_per_100": "Gaps in 100 reports",
    "trouble_per_100": "Trouble in 100 reports",
    "beams_measured": "Beams measured for a request",
    "loss_db": "Loss in dB",
}

Grid = Mapping[str, Iterable[Any]]


@dataclass(frozen=True, repr=False)
class Comparison(Shown):
    """Each setting's means over the seeds, cheapest first."""

    points: list[dict[str, Any]]
    """Each has `settings`, `measured_share`, `accuracy`, its lowest and highest, and `rivals`.
    With `act` it has `outcomes` too."""
    seeds: int
    wanted_accuracy: float | None
    notes: list[str]

    @property
    def table(self) -> pd.DataFrame:
        """The points, with a column for each setting and each rival."""
        return pd.DataFrame(
            point["settings"]
            | {name: value for name, value in point.items() if not isinstance(value, dict)}
            | point["rivals"]
            | {
                f"{name}_{figure}": value
                for name, own in point.get("outcomes", {}).items()
                for figure, value in own.items()
            }
            for point in self.points
        )

    def cheapest(self, accuracy: float | None = None) -> dict[str, Any] | None:
        """The settings that measure least among those whose mean reaches an accuracy, if any."""
        wanted = self.wanted_accuracy if accuracy is None else _share(accuracy)
        if wanted is None:
            raise UserError("name the accuracy that is wanted, such as 0.95")
        return next((p["settings"] for p in self.points if p["accuracy"] >= wanted), None)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw accuracy, or with `act` the outcome, against measuring. On `ax` or a new figure."""
        ax = axes(ax)
        (self._draw_outcomes if "outcomes" in self.points[0] else self._draw_accuracy)(ax)
        ax.set_xlim(left=0)
        ax.legend(frameon=False)
        return ax

    def _draw_outcomes(self, ax: "Axes") -> None:
        (cost, cost_words), (harm, harm_words) = self._outcome_axes()
        for name in ("semiblind", "periodic"):
            own = sorted(
                (p["outcomes"][name][cost], p["outcomes"][name][harm]) for p in self.points
            )
            ax.plot(*zip(*own, strict=True), marker="o", **line_style(name))
        everything = self.points[0]["outcomes"]["measure_all"]
        style: dict[str, Any] = line_style("measure_all")
        style["label"] = f"measure_all, at {everything[cost]:.0f}"
        ax.axhline(everything[harm], linestyle="--", **style)
        ax.set(xlabel=cost_words, ylabel=f"{harm_words}, mean of {self.seeds} seeds")
        ax.set_ylim(bottom=0)

    def _outcome_axes(self) -> list[tuple[str, str]]:
        """The cost and the harm, each with its words."""
        return [
            each for each in _OUTCOMES.items() if each[0] in self.points[0]["outcomes"]["semiblind"]
        ]

    def _draw_accuracy(self, ax: "Axes") -> None:
        table = self.table
        percent = 100 * table["measured_share"]
        ax.plot(percent, table["accuracy"], marker="o", **line_style("semiblind"))
        ax.vlines(percent, table["accuracy_lowest"], table["accuracy_highest"], color="black")
        for name in self.points[0]["rivals"]:
            ax.plot(percent, table[name], marker=".", **line_style(name))
        if self.wanted_accuracy is not None:
            ax.axhline(self.wanted_accuracy, color="grey", linestyle=":", label="wanted")
        ax.set(
            xlabel="Share measured (%)", ylabel=f"Accuracy: mean and range of {self.seeds} seeds"
        )

    def _blocks(self) -> Blocks:
        cells = [
            {
                "measured": f"{point['measured_share']:.1%}",
                "semiblind": f"{point['accuracy']:.3f}",
                "range": f"{point['accuracy_lowest']:.3f}-{point['accuracy_highest']:.3f}",
                **{name: f"{value:.3f}" for name, value in point["rivals"].items()},
            }
            for point in self.points
        ]
        closing = []
        if (wanted := self.wanted_accuracy) is not None:
            cheapest = self.cheapest()
            closing.append(
                f"No setting reaches {wanted:g}."
                if cheapest is None
                else f"The cheapest setting that reaches {wanted:g} is {_label(cheapest)}."
            )
        labels, blocks = [_label(point["settings"]) for point in self.points], Blocks()
        if "outcomes" in self.points[0]:
            (cost, cost_words), (harm, harm_words) = self._outcome_axes()
            outcomes = [
                {name: f"{own[harm]:.2f} ({own[cost]:.1f})" for name, own in p["outcomes"].items()}
                for p in self.points
            ]
            heading = f"{harm_words} ({cost_words.lower()}), as the mean of {self.seeds} seeds:"
            blocks += [heading, pd.DataFrame(outcomes, index=labels)]
        blocks += [
            f"Accuracy, as the mean of {self.seeds} seeds:",
            pd.DataFrame(cells, index=labels),
        ]
        return [*blocks, *closing, *self.notes]


def compare(
    app: str,
    data: Data,
    grid: Grid | None = None,
    *,
    seeds: int = 3,
    accuracy: float | None = None,
    estimator: Any = None,
    progress: bool = True,
    **settings: Any,
) -> Comparison:
    """Evaluate every combination of `grid`'s values, such as `{"mmwave_budget": [0.02, 0.1]}`.

    `accuracy` is the one that is wanted, and `settings` are those of `evaluate`, for all runs.
    """
    described = find_app(app)
    reading = {name: settings.pop(name) for name in FileSettings.model_fields if name in settings}
    trials = Trials(described, grid, seeds, accuracy, lambda _: settings)
    recording = described.read(data, *split_settings(reading, FileSettings))
    return trials.run(recording, estimator, progress)


class Trials:
    """The runs of a comparison. Every point is checked before the first of them starts."""

    def __init__(
        self,
        app: App,
        grid: Grid | None,
        seeds: int,
        accuracy: float | None,
        given: Callable[[str | None], Mapping[str, Any]],
    ) -> None:
        """`given` has the other settings of a scope, and under None those of all scopes."""
        values = {name: _values(each) for name, each in (grid or dict(app.grid)).items()}
        runs = seeds * prod(map(len, values.values()))
        if not 1 <= runs <= MAX_RUNS:
            raise UserError(f"the grid and seeds make {runs:,} runs; expected 1 to {MAX_RUNS:,}")
        self._app, self._seeds, self._given = app, seeds, given
        self._accuracy = None if accuracy is None else _share(accuracy)
        self._points = [dict(zip(values, each, strict=True)) for each in product(*values.values())]
        for point in self._points:
            checked = {name: v for model in self._settings(point, None) for name, v in model}
            point.update({name: checked[name] for name in point})

    def run(self, recording: Any, estimator: Any = None, progress: bool = True) -> Comparison:
        """Seeds count up from the `seed` setting."""
        points, notes, rows = [], list[str](), self._seeds * len(self._points) * len(recording)
        with progress_bar("Comparing", rows, progress) as on_rows:
            for point in self._points:
                first, loop, wishes = self._settings(point, None)
                results = []
                for seed in range(first.seed, first.seed + self._seeds):
                    settings_for = partial(self._learner, point | {"seed": seed})
                    arguments = self._app, recording, settings_for, loop, dict(wishes), estimator
                    results.append(score(*arguments, on_rows=on_rows).model_dump())
                points.append({"settings": point, **means(results)})
                notes = notes or results[0]["notes"]
        points.sort(key=lambda point: point["measured_share"])
        return Comparison(points, self._seeds, self._accuracy, notes)

    def _learner(self, point: Mapping[str, Any], scope: str) -> Any:
        return self._settings(point, scope)[0]

    def _settings(self, point: Mapping[str, Any], scope: str | None) -> list[Any]:
        models = self._app.settings, self._app.play, offline_wishes(self._app)
        try:
            return split_settings({**self._given(scope), **point}, *models)
        except UserError as error:
            raise UserError(f"with {_label(point)}: {error}") from None


def means(results: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """What a point says of its runs."""
    runs = pd.DataFrame(results)
    outcomes = {
        name: pd.DataFrame(each["outcomes"][name] for each in results).mean().to_dict()
        for name in results[0]["outcomes"] or ()
    }
    return {
        "measured_share": float(runs["measured_share"].mean()),
        "accuracy": float(runs["accuracy"].mean()),
        "accuracy_lowest": float(runs["accuracy"].min()),
        "accuracy_highest": float(runs["accuracy"].max()),
        "rivals": pd.DataFrame(runs["rivals"].tolist()).mean().to_dict(),
    } | ({"outcomes": outcomes} if outcomes else {})


def _values(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _label(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items())


def _share(accuracy: float) -> float:
    if not 0 < accuracy <= 1:
        raise UserError(f"the wanted accuracy is {accuracy}; expected above 0 and at most 1")
    return accuracy
