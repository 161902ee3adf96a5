"""How the UEs of a recording behave, and what they may add to each of their questions."""

import re
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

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


class LoopSettings(BaseModel):
    """What stands in for a worker's pace."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    refit_every: int = Field(
        default=200,
        ge=1,
        description="Fewest rows of a scope between two fits. A worker manages about 200.",
    )


class PlaySettings(LoopSettings):
    """How a recording is played to learners in this process."""

    act: bool = Field(
        default=False, description="Let the answers take effect, and score what follows from them."
    )
    visit_reports: str | None = Field(
        default=None,
        description="Cut each UE's rows into visits of this many, each under a new name.",
        json_schema_extra={"metavar": "5-60"},
    )
    load_model: Path | None = Field(
        default=None, description="Start every cluster or site with this saved model."
    )
    pin: bool = Field(default=False, description="Keep the loaded model, and fit no other.")

    @property
    def visit_range(self) -> tuple[int, int] | None:
        """The fewest and the most reports of a visit."""
        if self.visit_reports is None:
            return None
        fewest, most = map(int, self.visit_reports.split("-"))
        return fewest, most

    @field_validator("visit_reports", mode="before")
    @classmethod
    def _as_range(cls, given: Any) -> str | None:
        if given is None:
            return None
        text = "-".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
        match = re.fullmatch(r"\s*(\d{1,9})\s*(?:[-\u2013]\s*(\d{1,9})\s*)?", text)
        if not match or not 0 < int(match[1]) <= int(match[2] or match[1]):
            raise ValueError("expected a number of reports, or a range such as 5-60")
        return f"{match[1]}-{match[2] or match[1]}"

    @model_validator(mode="after")
    def _pins_a_model(self) -> Self:
        if self.pin and self.load_model is None:
            raise ValueError("pin keeps the model that load_model names; give that too")
        return self


class BeamPlaySettings(PlaySettings):
    """With 3GPP's case of beam prediction (TR 38.843, BM-Case1)."""

    set_b: int | None = Field(
        default=None,
        ge=1,
        description="Each request brings the level of every Nth beam of its serving site.",
        json_schema_extra={"metavar": "N"},
    )
