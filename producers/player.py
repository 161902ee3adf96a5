"""What a recorded log looks like to `evaluate` and `replay`."""

from typing import Protocol, TypeVar

from semiblind.contracts.beams import Feedback

Q_co = TypeVar("Q_co", covariant=True)
A_contra = TypeVar("A_contra", contravariant=True)


class Player(Protocol[Q_co, A_contra]):
    """Turns rows into messages, and reveals a row's measurements only when they were asked for."""

    def __len__(self) -> int: ...

    def question(self, row: int, now: float) -> Q_co:
        """The row's report or request. Rows are asked for in order, each once."""

    def obey(self, row: int, answer: A_contra) -> Feedback | None:
        """Act on the answer to a row."""
