"""What a base station does alike, whether its questions go to Kafka or stay in the process."""

import itertools
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from time import time as clock
from typing import Any, Generic, TypeVar

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError, to_json

from semiblind.apps import find_app
from semiblind.contracts.beams import Candidates, Reported
from semiblind.contracts.faults import explain
from semiblind.contracts.topics import Channel
from semiblind.errors import UserError
from semiblind.library.bookkeeping import BOOKS, BeamBooks, DecouplingBooks

A = TypeVar("A")


class Station(ABC, Generic[A]):
    """Makes ids, checks messages, and keeps its app's books."""

    def __init__(self, app: str, run_id: str) -> None:
        self.run_id = run_id
        """Starts every id that is made here, which keeps them apart from those of other runs."""
        self._app = find_app(app)
        self._contract = self._app.contract
        self._numbers = itertools.count()
        self._books = BOOKS[app]()
        self._lock = threading.Lock()
        """Of the books, which a `Client` shares between threads."""

    @abstractmethod
    def ask(self, **fields: Any) -> A:
        """The answer to a report or request with these fields. `id` and `time` may be left out.

        NumPy values are welcome, and NaN means not heard. UserError if the message is unusable.
        """

    @abstractmethod
    def figures(self, scope: str) -> dict[str, Any]:
        """How a cluster or site is doing, as in a snapshot. UserError if it is unknown."""

    def must_measure(self, cluster: str, ue: str) -> bool:
        """Decoupling: whether the UE's next report should bring a 28 GHz measurement."""
        return isinstance(self._books, DecouplingBooks) and (cluster, ue) in self._books.asked

    def feed_back(
        self,
        answer: Candidates,
        rsrp_dbm: Mapping[str, float | None],
        reported: Reported | None = None,
        time: float | None = None,
    ) -> None:
        """Beams: tell the app what the UE measured after an answer, with None for not heard.

        If the UE did not do as it was told, `reported` says what `rsrp_dbm` holds. `time` is when
        it measured: by default now, or the request's time if that was given. The strongest levels
        go into the UE's next request.
        """
        books, channel = self._books, self._contract.feedback
        if channel is None or not isinstance(books, BeamBooks):
            raise UserError(f"{self._app.name} takes no feedback; measurements go in a report")
        with self._lock:
            feedback = _checked(books.feedback(answer, rsrp_dbm, reported, time), channel)
        self.send_feedback([feedback])
        with self._lock:
            books.close(feedback)

    @abstractmethod
    def send_feedback(self, feedback: Sequence[Any]) -> None:
        """Beams: pass on whole feedback messages, as they are."""

    def _question(self, fields: Mapping[str, Any]) -> Any:
        head = {"id": f"{self.run_id}:{next(self._numbers)}", "time": clock()}
        question = _checked({**head, **fields}, self._contract.questions)
        self._books.complete(question)
        return question


def _checked(message: Mapping[str, Any], channel: Channel) -> Any:
    """As a worker would read it. A field that a worker would ignore is a typing error here."""
    try:
        text = to_json(message, inf_nan_mode="null", fallback=lambda array: array.tolist())
        return channel.schema.validate_json(text, extra="forbid")
    except ValidationError as error:
        raise UserError(f"unusable {channel.message}: {explain(error)}") from None
    except (AttributeError, PydanticSerializationError) as error:
        raise UserError(f"unusable {channel.message}: expected JSON values: {error}") from None
