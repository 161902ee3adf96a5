"""Field types that the messages share."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from semiblind.contracts.limits import MAX_DECIBELS, MAX_ID_CHARS, MAX_METRES

MESSAGE = ConfigDict(strict=True, allow_inf_nan=False, use_attribute_docstrings=True)

AppName = Literal["decoupling", "beams"]
Name = Annotated[str, Field(min_length=1, max_length=MAX_ID_CHARS)]
UnixSeconds = Annotated[float, Field(ge=0, le=1e11)]
Decibels = Annotated[float, Field(ge=-MAX_DECIBELS, le=MAX_DECIBELS)]
Metres = Annotated[float, Field(ge=-MAX_METRES, le=MAX_METRES)]
Share = Annotated[float, Field(ge=0, le=1)]
Version = Annotated[int, Field(ge=0, lt=2**53)]
