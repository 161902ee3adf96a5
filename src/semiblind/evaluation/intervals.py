"""Our lead over a rival, with an interval that allows for how alike a UE's rows are."""

from collections.abc import Sequence
from math import ceil

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import BaseModel

_BLOCKS = 20
_FEWEST_ROWS = 30


class Lead(BaseModel):
    """Above 0 where semiblind is better."""

    rival: str
    mean: float
    interval: list[float] | None
    """95%. None with under 30 rows."""

    def sentence(self, unit: str, scale: float = 1.0) -> str:
        """In words, with the figures times `scale`."""
        side = "ahead of" if self.mean >= 0 else "behind"
        told = f"semiblind is {abs(scale * self.mean):.2f} {unit} {side} {self.rival}"
        if self.interval is None:
            return f"{told}, on too few rows to tell."
        low, high = (scale * end for end in self.interval)
        doubt = ", so it may be chance" if low < 0 < high else ""
        return f"{told} (95% interval of the lead: {low:+.2f} to {high:+.2f}{doubt})."


def lead_of(rival: str, gains: ArrayLike, ues: Sequence[str]) -> Lead:
    """From each row's gain over the rival, in time order.

    A UE's rows are one block, or several long ones where it has over a twentieth of all rows. Only
    the blocks are taken to be independent.
    """
    from scipy.special import stdtrit

    rows = pd.DataFrame({"gain": np.asarray(gains, float), "ue": ues})
    mean = float(rows["gain"].mean())
    if len(rows) < _FEWEST_ROWS:
        return Lead(rival=rival, mean=mean, interval=None)
    stretch = rows.groupby("ue").cumcount() // ceil(len(rows) / _BLOCKS)
    sums = (rows["gain"] - mean).groupby([rows["ue"], stretch]).sum().to_numpy()
    error = np.sqrt((sums**2).sum() * len(sums) / (len(sums) - 1)) / len(rows)
    half = float(stdtrit(len(sums) - 1, 0.975) * error)
    return Lead(rival=rival, mean=mean, interval=[mean - half, mean + half])
