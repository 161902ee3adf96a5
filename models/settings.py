"""Settings that both learners have."""

from pydantic import BaseModel, ConfigDict, Field


class LearnerSettings(BaseModel):
    """A field `some_name` is the flag `--some-name` and the variable `SEMIBLIND_SOME_NAME`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    accuracy_window: int = Field(
        default=200, ge=10, le=2000, description="Latest audits that the published accuracy covers."
    )
    max_ues: int = Field(
        default=2000,
        ge=1,
        le=1_000_000,
        description="Most UEs whose latest measurements a cluster or site remembers.",
    )
    seed: int = Field(default=0, ge=0, description="Seed for audit draws and model fitting.")
