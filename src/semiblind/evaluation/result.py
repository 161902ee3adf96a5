"""What the evaluations of all apps have in common: the scorer, and its result."""

from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Sequence
from functools import cached_property
from html import escape
from os import PathLike
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
import pandas as pd
from pydantic import BaseModel, PrivateAttr

from semiblind.arrays import IntArray
from semiblind.evaluation.model_files import save_model
from semiblind.producers.loop import Learners
from semiblind.producers.player import Player

if TYPE_CHECKING:
    from matplotlib.axes import Axes

T = TypeVar("T")

FEW_ROWS = 100

_NULLABLE = {"int64": "Int64", "bool": "boolean"}


class Scorer(ABC, Generic[T]):
    """Judges answers by all that a recording holds, of which the learner sees only a part."""

    def __init__(
        self,
        player: Player[Any],
        settings_for: Callable[[str], Any],
        learners: Learners | None = None,
        keep: int | None = None,
    ) -> None:
        """Without `learners`, the answers come through Kafka. `keep` limits it to the latest."""
        self.learners = learners
        self.rows: deque[T] = deque(maxlen=keep)
        self.notes: list[str] = []
        """The reader's."""
        self.row_of_input: IntArray | None = None
        self.input_index: pd.Index | None = None
        self._player, self._settings_for = player, settings_for

    @abstractmethod
    def add(self, answers: Sequence[Any]) -> None:
        """Score answers that the player has not obeyed yet."""

    @abstractmethod
    def table(self) -> pd.DataFrame:
        """A row for each answer, indexed by the number of its turn."""

    def evaluation(self) -> "Evaluation":
        """The figures so far. UserError if no row can be scored."""
        learners = (self.learners or {}).values()
        events = Counter(each.event for learner in learners for each in learner.take_happenings())
        result = self._evaluation(events)
        if result.scored_rows < FEW_ROWS:
            result.notes.append(
                f"Only {result.scored_rows} rows are scored, so chance plays a part."
            )
        result.notes[:0] = [f"{note}." for note in self.notes]
        result._scorer = self
        return result

    @abstractmethod
    def _evaluation(self, events: Counter[str]) -> "Evaluation": ...


class Evaluation(BaseModel, ABC):
    """A closed loop's score. Its fields are the keys of `semiblind evaluate --json`."""

    rows: int
    scored_rows: int
    """Those after their scope's training window whose truth the recording holds."""
    accuracy: float
    """Of answers given before their rows' measurements were seen."""
    measured_share: float
    """Of what measuring everything would cost, after the window."""
    rivals: dict[str, float]
    """The accuracy of each simple rule, at the same cost in measurements."""
    notes: list[str]
    """Rows that were left out, and reasons why the score means little."""

    _scorer: Scorer[Any] = PrivateAttr()

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """A row for each row of the input. One that was left out has no values."""
        scorer = self._scorer
        table = scorer.table()
        if scorer.row_of_input is not None:
            # These types can hold a missing value.
            types = {name: _NULLABLE.get(kind.name, kind) for name, kind in table.dtypes.items()}
            table = table.astype(types).reindex(scorer.row_of_input)
        index = scorer.input_index
        return table.set_axis(pd.RangeIndex(len(table)) if index is None else index)

    def save_model(self, path: str | PathLike[str], scope: str | None = None) -> None:
        """Write a scope's model for `semiblind model import`. One scope needs no name."""
        assert self._scorer.learners is not None
        save_model(self._scorer.learners, path, scope)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the score beside the simple rules', on `ax` or on a new pyplot figure."""
        ax = axes(ax)
        self._draw(ax)
        ax.legend(frameon=False)
        return ax

    def __str__(self) -> str:
        heading, table, closing = self._summary()
        return "\n".join([heading, "", table.to_string(), "", *closing, *self.notes])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        heading, table, closing = self._summary()
        return as_html(heading, table, [*closing, *self.notes])

    @abstractmethod
    def _summary(self) -> tuple[str, pd.DataFrame, list[str]]:
        """A heading, a table of text, and closing sentences."""

    @abstractmethod
    def _draw(self, ax: "Axes") -> None: ...


def axes(ax: "Axes | None") -> "Axes":
    """The given axes or new ones, with a light grid."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(7, 4), layout="constrained").add_subplot()
    ax.grid(color="#e6e6e6")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def line_style(name: str) -> dict[str, Any]:
    """Ours stands out from the rivals'."""
    ours = {"linewidth": 2.2, "color": "black", "zorder": 3}
    return {"label": name, **(ours if name == "semiblind" else {"linewidth": 1.3})}


def as_html(heading: str, table: pd.DataFrame, closing: Sequence[str]) -> str:
    """For a notebook. Names and notes stay text."""
    first, *rest = (f"<p>{escape(line)}</p>" for line in (heading, *closing))
    return "".join([first, table.to_html(), *rest])


def mean(values: Any) -> float | None:
    """None with nothing to count."""
    return float(np.mean(values)) if len(values) else None
