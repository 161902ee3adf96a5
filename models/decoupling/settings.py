"""Settings of the decoupling learner."""

from typing import Literal, Self

from pydantic import Field, model_validator

from semiblind.models.settings import LearnerSettings


class DecouplingSettings(LearnerSettings):
    """Labelling, the training window, the measuring budget and the SVM."""

    profile: Literal["default", "paper"] = Field(
        default="default",
        description="'paper' is Chergui et al. to the letter: one window, then no measuring.",
    )
    uplink_k_db: float = Field(
        default=3.0, description="The uplink takes mmWave when the highest 28 GHz K exceeds this."
    )
    uplink_rsrp_dbm: float = Field(
        default=-105.0,
        description="Without K, the uplink takes mmWave when the highest 28 GHz RSRP exceeds this.",
    )
    downlink_rsrp_dbm: float = Field(
        default=-115.0,
        description="The downlink takes mmWave when the highest 28 GHz RSRP exceeds this.",
    )
    training_samples: int = Field(
        default=350, ge=10, le=5000, description="Dual-band reports that close a training window."
    )
    max_samples: int = Field(
        default=2000, ge=10, le=10_000, description="Latest samples that the SVM is fitted on."
    )
    audit_share: float = Field(
        default=0.02, ge=0, le=1, description="Share of reports, drawn at random, that are audited."
    )
    mmwave_budget: float = Field(
        default=0.10,
        ge=0,
        le=1,
        description="Most that audits and probes may measure, as a share. 0: neither.",
    )
    probes: bool = Field(default=True, description="Measure where a decision is in doubt.")
    hysteresis_db: float = Field(
        default=1.0,
        ge=0,
        le=100,
        description="A link keeps its band until its level is this far past the limit. 0: off.",
    )
    wrong_switch_cost: float = Field(
        default=1.0,
        ge=0.01,
        le=100,
        description="What a wrong move to 28 GHz costs, where a missed one costs 1.",
    )
    svm_c: float | None = Field(
        default=None, gt=0, le=1e4, description="The SVM's C. Unset: 10, or the paper's 1."
    )
    svm_gamma: float | None = Field(
        default=None,
        gt=0,
        description="The SVM's gamma. Unset: by the size of a report, or the paper's 0.4.",
    )

    @property
    def limits(self) -> tuple[float, float, float]:
        """What defines the classes: the uplink's K, the uplink's RSRP and the downlink's RSRP."""
        return self.uplink_k_db, self.uplink_rsrp_dbm, self.downlink_rsrp_dbm

    @model_validator(mode="after")
    def _parts_fit_their_wholes(self) -> Self:
        if self.audit_share > self.mmwave_budget > 0:
            raise ValueError(
                f"audit_share ({self.audit_share}) exceeds mmwave_budget ({self.mmwave_budget})"
            )
        if self.training_samples > self.max_samples:
            raise ValueError(
                f"training_samples ({self.training_samples}) exceeds "
                f"max_samples ({self.max_samples})"
            )
        return self
