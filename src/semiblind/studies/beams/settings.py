"""Settings of the beam study."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from semiblind.models.beams.settings import BeamSettings

MIN_ROWS = 100


class StudySettings(BaseModel):
    """Ekman's forests, baselines and features, compared on rows split by time."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    seed: int = Field(default=0, ge=0, description="Seed for the emulator and the forests.")
    rows: int = Field(
        default=12_000,
        ge=MIN_ROWS,
        le=1_000_000,
        description="Rows that the emulator makes, and the most that are taken from a file.",
    )
    test_share: float = Field(
        default=0.3, ge=0.1, le=0.7, description="Share of the rows, the latest, that is scored."
    )
    trees: int = Field(
        default=BeamSettings().trees, ge=1, le=500, description="Trees in each forest."
    )

    def learner(self, **changes: Any) -> BeamSettings:
        """The default learner, with this seed and this many trees."""
        return BeamSettings(seed=self.seed, trees=self.trees).model_copy(update=changes)
