"""What the evaluations of all apps have in common: the scorer, and its result."""

from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import pandas as pd
from pydantic import BaseModel, PrivateAttr

from semiblind.arrays import IntArray
from semiblind.evaluation.intervals import Lead, lead_of
from semiblind.evaluation.model_files import save_model
from semiblind.evaluation.showing import Blocks, Shown, axes
from semiblind.models.audits import ANSWER, PARTS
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
        self.said: dict[str, Any] = {}
        """As `Learner.said`."""
        self.whole_ues: Sequence[str] | None = None
        """Each row's UE, before it was cut into visits."""
        self.row_of_input: IntArray | None = None
        self.input_index: pd.Index | None = None
        self._player, self._settings_for = player, cache(settings_for)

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
        if (rows := result.scored_rows) < FEW_ROWS:
            result.notes.append(f"Only {rows} rows are scored, so chance plays a part.")
        result.notes[:0] = [f"{note}." for note in self.notes]
        result._scorer = self
        return result

    def _scores(self, hits: pd.DataFrame, rows: pd.DataFrame) -> dict[str, Any]:
        """The figures that every app has.

        `hits` has the scored ones of the `rows`, with a column for ANSWER, each rival and each
        part. It is NaN where a contender said nothing.
        """
        shares = hits.mean().dropna()
        rivals = shares.drop([ANSWER, *PARTS.values()], errors="ignore")
        best = str(rivals.idxmax())
        return {
            "rows": len(rows),
            "scored_rows": len(hits),
            "accuracy": shares[ANSWER],
            "rivals": rivals.to_dict(),
            "parts": {part: shares.get(name) for part, name in PARTS.items()},
            "lead": self._lead(best, hits[ANSWER] - hits[best], rows),
        }

    def _lead(self, rival: str, gains: "pd.Series[float]", rows: pd.DataFrame) -> Lead:
        """On the rows that have a gain. One UE's visits depend on each other, so they are one."""
        numbers, ues = gains.dropna().index, self.whole_ues or rows["ue"].to_dict()
        return lead_of(rival, gains[numbers], [ues[number] for number in numbers])

    @abstractmethod
    def _evaluation(self, events: Counter[str]) -> "Evaluation": ...


class Evaluation(Shown, BaseModel):
    """A closed loop's score. Its fields are the keys of `semiblind evaluate --json`."""

    rows: int
    scored_rows: int
    """Those after their scope's training window whose truth the recording holds."""
    accuracy: float
    """Of answers given before their rows' measurements were seen."""
    measured_share: float
    """Of what measuring everything would cost, after the window."""
    rivals: dict[str, float]
    """The accuracy of each simple rule. `periodic` has a loop of its own, tuned on the file to
    measure no more than the learner. The others get the learner's measurements."""
    parts: dict[str, float | None]
    """The accuracy of the `model` alone, and of the `memory` alone. None through Kafka."""
    lead: Lead
    """In accuracy, over the best of the rivals."""
    outcomes: dict[str, dict[str, float]] | None = None
    """With `act`: what followed, for `semiblind`, `periodic` and `measure_all`."""
    outcome_lead: Lead | None = None
    """With `act`: how much less trouble or loss there was than with `periodic`."""
    periodic_rule: dict[str, float | bool | None]
    """The settings that `periodic` was tuned to, for the outcomes if there are any."""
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

    def _blocks(self) -> Blocks:
        blocks = [*self._score_blocks(), "", *self.notes]
        if self.outcome_lead:
            blocks[:0] = [*self._outcome_blocks(self.outcome_lead), ""]
        if self.scored_rows < FEW_ROWS:
            return [f"Too few rows to judge by: {self.scored_rows} could be scored.", "", *blocks]
        return blocks

    def _outcome_table(self, rows: Mapping[str, tuple[str, str]]) -> pd.DataFrame:
        """A column for each contender. `rows` has each figure's words and format."""
        table = pd.DataFrame(self.outcomes)
        lines = {
            words: table.loc[key].apply(format, args=(form,)) for key, (words, form) in rows.items()
        }
        return pd.DataFrame(lines).T

    def _parts_sentence(self) -> Blocks:
        known = {name: share for name, share in self.parts.items() if share is not None}
        told = " and ".join(f"the {name} alone {share:.3f}" for name, share in known.items())
        return [f"Of its two parts, {told.replace(' alone', ' alone scores', 1)}."] if told else []

    @abstractmethod
    def _outcome_blocks(self, lead: Lead) -> Blocks: ...

    @abstractmethod
    def _score_blocks(self) -> Blocks: ...

    @abstractmethod
    def _draw(self, ax: "Axes") -> None: ...
