"""What a user can choose about a site's beam learner."""

from typing import Literal

from pydantic import Field

from semiblind.contracts.beams import CandidateCount
from semiblind.models.settings import LearnerSettings

ForestKind = Literal["extra_trees", "random_forest"]
Target = Literal["soft", "class", "rsrp"]

MAX_FOREST_LEAVES = 16_000
"""Over all trees. It keeps a forest within one Kafka record."""


class BeamSettings(LearnerSettings):
    """The defaults are those that docs/beams.md measures."""

    forest: ForestKind = Field(
        default="extra_trees", description="Extremely randomised trees, or a random forest."
    )
    target: Target = Field(
        default="soft",
        description="What the forest learns: a softmax of the RSRPs, the best beam, or every RSRP.",
    )
    trees: int = Field(default=30, ge=1, le=500, description="Trees in a forest.")
    max_leaves: int = Field(
        default=512,
        ge=2,
        le=MAX_FOREST_LEAVES,
        description=f"Most leaves in a tree. All trees together get at most {MAX_FOREST_LEAVES}.",
    )
    max_candidates: CandidateCount = Field(
        default=8,
        description="Beams offered to a request that gives neither max_candidates nor confidence.",
    )
    warmup_sweeps: int = Field(
        default=200, ge=1, le=10_000, description="Sweeps that a site collects in a window."
    )
    sweep_share: float = Field(
        default=0.04, ge=0, le=1, description="Share of later requests that are audited by a sweep."
    )
    probe_share: float = Field(
        default=0.1,
        ge=0,
        le=1,
        description="Most of later requests, as a share, that sweep because the site is in doubt.",
    )
    max_audit_delay_s: float = Field(
        default=1.0,
        gt=0,
        description="An audit measured this long after its request is not scored.",
    )
    sweep_samples: int = Field(
        default=1000, ge=50, le=10_000, description="Latest sweeps that a site trains on."
    )
    partial_samples: int = Field(
        default=1000,
        ge=50,
        le=50_000,
        description="Latest feedback on offered beams alone that a site trains on.",
    )
