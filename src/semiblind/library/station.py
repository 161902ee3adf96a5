"""A base station's bookkeeping, whether its questions go to Kafka or stay in the process."""

import itertools
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from time import time as clock
from typing import Any, Generic, TypeVar

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError, to_json

from semiblind.apps import find_app
from semiblind.contracts.beams import Candidates, Reported, Request, strongest_levels
from semiblind.contracts.faults import explain
from semiblind.contracts.topics import Channel
from semiblind.errors import UserError

A = TypeVar("A")

REMEMBERED = 100_000
"""The latest UEs that owe a measurement, or requests that may still get feedback."""


class Station(ABC, Generic[A]):
    """Makes ids, remembers what each UE was asked to measure, and builds feedback."""

    def __init__(self, app: str, run_id: str) -> None:
        self.run_id = run_id
        """Starts every id that is made here, which keeps them apart from those of other runs."""
        self._app = find_app(app)
        self._contract = self._app.contract
        self._numbers = itertools.count()
        self._asked: OrderedDict[tuple[str, str], str] = OrderedDict()
        self._requests: OrderedDict[str, Any] = OrderedDict()
        self._stamped: OrderedDict[str, None] = OrderedDict()
        """Those of the requests whose time is the clock's."""
        self._last_levels: OrderedDict[str, Any] = OrderedDict()

    @abstractmethod
    def ask(self, **fields: Any) -> A:
        """The answer to a report or request with these fields. `id` and `time` may be left out.

        NumPy values are welcome, and NaN means not heard. UserError if the message is unusable.
        """

    def must_measure(self, cluster: str, ue: str) -> bool:
        """Decoupling: whether the UE's next report should carry `mmwave`."""
        return (cluster, ue) in self._asked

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
        if self._contract.feedback is None:
            raise UserError(f"{self._app.name} takes no feedback; measurements go in a report")
        request = self._requests.get(answer["id"])
        if request is None:
            raise UserError(
                f"answer {answer['id']!r} has had its feedback, or is not among the latest "
                f"{REMEMBERED:,} that were asked for here"
            )
        if time is None:
            time = clock() if answer["id"] in self._stamped else request["time"]
        feedback = {"request": request, "candidates": answer, "rsrp_dbm": dict(rsrp_dbm)}
        feedback |= {"reported": reported or _as_told(request, answer, rsrp_dbm), "time": time}
        feedback = _checked(feedback, self._contract.feedback)
        self.send_feedback([feedback])
        self._requests.pop(answer["id"], None)
        self._stamped.pop(answer["id"], None)
        serving = {request["serving_beam"]: request["serving_rsrp_dbm"]}
        _keep(self._last_levels, request["ue"], strongest_levels(serving | feedback["rsrp_dbm"]))

    @abstractmethod
    def send_feedback(self, feedback: Sequence[Any]) -> None:
        """Beams: pass on whole feedback messages, as they are."""

    def _question(self, fields: Mapping[str, Any]) -> Any:
        head = {"id": f"{self.run_id}:{next(self._numbers)}", "time": clock()}
        question = _checked({**head, **fields}, self._contract.questions)
        if self._contract.feedback:
            if "time" not in fields:
                _keep(self._stamped, question["id"], None)
            # They are carried into one request only, as they soon grow old.
            if last := self._last_levels.pop(question["ue"], None):
                question.setdefault("rsrp_dbm", last)
        # An ask holds for one report. A later measurement is the UE's own choice, and no audit.
        purpose = self._asked.pop((question[self._contract.scope], question["ue"]), None)
        if purpose and question.get("mmwave") is not None:
            question.setdefault("measured_for", purpose)
        return question

    def _remember(self, question: Any, answer: Any) -> None:
        if self._contract.feedback:
            _keep(self._requests, question["id"], question)
        elif purpose := answer["measure_next"]:
            ue = question[self._contract.scope], question["ue"]
            if self._asked.get(ue) != "audit":
                _keep(self._asked, ue, purpose)


def _as_told(request: Request, answer: Candidates, beams: Iterable[str]) -> Reported | None:
    """None for a sweep that has just the offer, while the site knows of more: it may be false."""
    if not answer["sweep"]:
        return "offered"
    known = answer.get("rankings", {}).get(answer["source"], ())
    is_offer = set(answer["beams"]) == set(beams) - {request["serving_beam"]}
    return None if is_offer and len(known) > len(answer["beams"]) else "all"


def _checked(message: Mapping[str, Any], channel: Channel) -> Any:
    """As a worker would read it. A field that a worker would ignore is a typing error here."""
    try:
        text = to_json(message, inf_nan_mode="null", fallback=lambda array: array.tolist())
        return channel.schema.validate_json(text, extra="forbid")
    except ValidationError as error:
        raise UserError(f"unusable {channel.message}: {explain(error)}") from None
    except (AttributeError, PydanticSerializationError) as error:
        raise UserError(f"unusable {channel.message}: expected JSON values: {error}") from None


def _keep(latest: OrderedDict[Any, Any], key: object, value: object) -> None:
    latest[key] = value
    if len(latest) > REMEMBERED:
        latest.popitem(last=False)
