"""What a user can choose about a worker, whichever app it runs."""

from pydantic import BaseModel, ConfigDict, Field


class WorkerSettings(BaseModel):
    """HTTP, limits and the fitting process."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    http_host: str = Field(
        default="127.0.0.1", min_length=1, description="Where the probes and /metrics listen."
    )
    http_port: int | None = Field(
        default=None,
        ge=0,
        le=65535,
        description="Unset: the app's usual port, or a free one if that is taken. 0: a free port.",
    )
    max_scopes: int = Field(
        default=1000, ge=1, description="Most clusters or sites that one worker takes on."
    )
    max_age_s: float = Field(
        default=10,
        gt=0,
        description="Input that has waited longer in Kafka gets an answer marked stale.",
    )
    fit_cpu_share: float = Field(
        default=0.25, gt=0, le=1, description="Share of one core that refitting may use."
    )
    fit_timeout_s: float = Field(
        default=60, gt=0, le=86_400, description="A fit that takes longer is given up."
    )
    stall_timeout_s: float = Field(
        default=60,
        ge=2,
        le=86_400,
        description="A worker that is stuck for this long exits. Waiting for Kafka does not count.",
    )
