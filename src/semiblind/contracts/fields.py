"""Field types that the messages share."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, TypeAdapter

from semiblind.contracts.limits import MAX_DECIBELS, MAX_ID_CHARS, MAX_METRES, MAX_SECONDS

MESSAGE = ConfigDict(strict=True, allow_inf_nan=False, use_attribute_docstrings=True)

AppName = Literal["decoupling", "beams"]
Purpose = Literal["training", "audit", "probe"]
Name = Annotated[str, Field(min_length=1, max_length=MAX_ID_CHARS)]
UnixSeconds = Annotated[float, Field(ge=0, le=MAX_SECONDS)]
Decibels = Annotated[float, Field(ge=-MAX_DECIBELS, le=MAX_DECIBELS)]
Metres = Annotated[float, Field(ge=-MAX_METRES, le=MAX_METRES)]
Share = Annotated[float, Field(ge=0, le=1)]
Version = Annotated[int, Field(ge=0, lt=2**53)]


def number_bounds(message: TypeAdapter[Any]) -> dict[str, tuple[float, float]]:
    """The lowest and highest value of each field of a message that is a bounded real number."""
    return {
        name: (kind["minimum"], kind["maximum"])
        for name, field in message.json_schema()["properties"].items()
        for kind in field.get("anyOf", [field])
        if kind.get("type") == "number" and {"minimum", "maximum"} <= kind.keys()
    }
