"""RRC messages as all three formats give them, and the count of what could not be used."""

from collections import Counter
from typing import Any, NamedTuple

MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, RecursionError)
"""What walking through a message raises if it does not have the standard's shape."""

DAMAGED = "Left out {:,} RRC message(s) that were cut off or damaged."


class Message(NamedTuple):
    """One RRC message between the gNB and a UE."""

    time_s: float
    context: str
    """What the source calls the UE. It changes at a hand-over, and is used again for others."""
    name: str
    body: Any
    """With the standard's field names. A CHOICE is an object with one key, and octets are hex."""


class Sent(NamedTuple):
    """An RRC message that is to be written."""

    time_s: float
    context: int
    channel: str
    """Such as `UL-DCCH`."""
    name: str
    body: Any
    """As pycrate takes it: a CHOICE is a pair, and octets are bytes."""

    @property
    def value(self) -> dict[str, Any]:
        """The whole message of its channel."""
        return {"message": ("c1", (self.name, self.body))}


class Notes(Counter[str]):
    """Counts by sentence, each with a place for its count."""

    def add(self, sentence: str, count: int = 1) -> None:
        if count:
            self[sentence] += count

    def sentences(self) -> list[str]:
        return [sentence.format(count) for sentence, count in self.items()]


def as_json(value: Any) -> Any:
    """A value of pycrate's, in the form of a gNB's log."""
    kind = type(value)
    if kind is dict:
        return {key: each if type(each) is int else as_json(each) for key, each in value.items()}
    if kind is list:
        return [as_json(each) for each in value]
    if kind is tuple and isinstance(value[0], str):
        return {value[0]: as_json(value[1])}
    return value.hex() if kind is bytes else value


def whole(value: Any, highest: int) -> int:
    """The value, if it is a whole number from 0 to `highest`."""
    if type(value) is not int or not 0 <= value <= highest:
        raise ValueError(f"expected 0 to {highest}")
    return value
