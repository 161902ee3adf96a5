"""Array types, and the plain-array form in which models travel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating[Any]]
IntArray = NDArray[np.integer[Any]]
BoolArray = NDArray[np.bool_]

Arrays = dict[str, NDArray[Any]]
"""A model as named arrays of numbers or text, never of objects."""


def padded(array: NDArray[Any], length: int) -> NDArray[Any]:
    """The array with rows of zeros added, up to this length."""
    longer = np.zeros((length, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer
