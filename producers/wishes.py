"""What the UEs of a recording may add to each of their questions."""

from pydantic import BaseModel, ConfigDict, Field

from semiblind.contracts.beams import CandidateCount, Confidence


class Wishes(BaseModel):
    """Each field is one of the question's, and is left out if it is unset."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class BeamWishes(Wishes):
    """How many beams to offer."""

    max_candidates: CandidateCount | None = Field(
        default=None, description="Unset: the worker's default."
    )
    confidence: Confidence | None = Field(
        default=None,
        description="Ask for as few beams as hold the best one this often, such as 0.95.",
    )
