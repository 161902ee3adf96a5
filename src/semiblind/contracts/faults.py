"""Says in words why a message is unusable."""

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from semiblind.contracts.beams import BEAM_PATTERN

_FORMS = {"list": "list_type", "object": "dict_type"}
"""Values for each AP come in either form. With each, the fault of being in the other."""
_FORM_AT = 2
_MOST_FAULTS = 3


def explain(error: ValidationError) -> str:
    """The first few faults, each with its field."""
    faults = error.errors(include_url=False, include_input=False, include_context=False)
    faults = [fault for fault in faults if not _is_of_the_other_form(fault)] or faults
    more = len(faults) - _MOST_FAULTS
    words = "; ".join(map(_in_words, faults[:_MOST_FAULTS]))
    return f"{words}; and {more} more" if more > 0 else words


def _is_of_the_other_form(fault: ErrorDetails) -> bool:
    place = fault["loc"]
    return len(place) == _FORM_AT + 1 and _FORMS.get(str(place[_FORM_AT])) == fault["type"]


def _in_words(fault: ErrorDetails) -> str:
    steps = (step for at, step in enumerate(fault["loc"]) if at != _FORM_AT or step not in _FORMS)
    where, what = ".".join(map(str, steps)), fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "string_pattern_mismatch" and BEAM_PATTERN in what:
        what = "expected <site>/<beam>, such as s0/12"
    return f"{where}: {what}" if where else what
