"""What the UEs of a recording may add to each of their questions."""

from pydantic import BaseModel, ConfigDict, Field

from semiblind.contracts.limits import MAX_CANDIDATES


class Wishes(BaseModel):
    """Each field is one of the question's, and is left out if it is unset."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class BeamWishes(Wishes):
    """How many beams to offer."""

    max_candidates: int | None = Field(
        default=None, ge=1, le=MAX_CANDIDATES, description="Unset: the worker's default."
    )
    confidence: float | None = Field(
        default=None,
        gt=0,
        le=1,
        description="Ask for as few beams as hold the best one this often, such as 0.95.",
    )
