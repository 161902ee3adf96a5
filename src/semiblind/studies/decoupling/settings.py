"""Settings of the decoupling study."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from semiblind.models.decoupling.settings import DecouplingSettings

MIN_ROWS = 50


def _as_in_the_learner(name: str) -> Any:
    field = DecouplingSettings.model_fields[name]
    return Field(default=field.default, description=field.description)


class StudySettings(BaseModel):
    """Chergui et al.'s two algorithms and figures, and our learner in stream order."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    seed: int = Field(default=0, ge=0, description="Seed for the emulator, shuffles and audits.")
    shuffles: int = Field(
        default=20, ge=1, le=1000, description="Shuffles of Algorithm 1's training rows."
    )
    runs: int = Field(
        default=3, ge=1, le=100, description="Runs of each way to measure, with other audit draws."
    )
    rows: int = Field(
        default=4000,
        ge=MIN_ROWS,
        le=1_000_000,
        description="Rows that the emulator makes, and the most that are played in stream order.",
    )
    cluster: str | None = Field(
        default=None, description="The cluster to study. By default, the largest."
    )
    uplink_k_db: float = _as_in_the_learner("uplink_k_db")
    uplink_rsrp_dbm: float = _as_in_the_learner("uplink_rsrp_dbm")
    downlink_rsrp_dbm: float = _as_in_the_learner("downlink_rsrp_dbm")

    def learner(self, **changes: Any) -> DecouplingSettings:
        """The default learner, with these class thresholds and this seed."""
        own = self.model_dump(include=set(DecouplingSettings.model_fields))
        return DecouplingSettings(**own | changes)
