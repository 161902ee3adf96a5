"""Putting models into plain arrays, and checking arrays that come back."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydantic import Field, TypeAdapter

from semiblind.arrays import Arrays
from semiblind.contracts.beams import BeamId
from semiblind.contracts.limits import MAX_BEAMS

_BEAMS = TypeAdapter(Annotated[list[BeamId], Field(min_length=1, max_length=MAX_BEAMS)])


def pack_beams(beams: list[str]) -> NDArray[np.uint8]:
    """Ids as the bytes of a JSON list: a text array would pad each id to the longest."""
    return np.frombuffer(_BEAMS.dump_json(beams), dtype=np.uint8)


def unpack_beams(packed: NDArray[Any]) -> list[str]:
    """The ids that `pack_beams` was given. ValueError if these are not distinct beam ids."""
    beams = _BEAMS.validate_json(packed.tobytes())
    require(len(set(beams)) == len(beams), "a beam is listed twice")
    return beams


def check_layout(arrays: Arrays, layout: Mapping[str, tuple[DTypeLike, int]]) -> None:
    """ValueError unless the arrays have exactly these names, types and dimensions."""
    require(set(arrays) == set(layout), f"it has {sorted(arrays)}; expected {sorted(layout)}")
    for name, (dtype, dimensions) in layout.items():
        array = arrays[name]
        require(
            array.dtype == dtype and array.ndim == dimensions and array.size > 0,
            f"{name} is {array.dtype}{list(array.shape)}; "
            f"expected {np.dtype(dtype)} in {dimensions} dimensions, not empty",
        )


def require(condition: object, fault: str) -> None:
    """ValueError naming the fault unless the condition holds."""
    if not condition:
        raise ValueError(f"not a usable beam model: {fault}")
