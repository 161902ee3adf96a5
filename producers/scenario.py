"""A deployment for an emulator: its sites, bands, UEs and timed changes."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import (
    Field,
    Strict,
    StrictBool,
    StrictFloat,
    StrictInt,
    ValidationError,
    model_validator,
)

from semiblind.contracts.beams import CandidateCount, Confidence
from semiblind.contracts.limits import MAX_APS, MAX_BEAMS
from semiblind.producers.scenario_file import explain, overlay, read_scenario
from semiblind.producers.scenario_parts import (
    AccessPoint,
    BeamChange,
    BeamHabits,
    Carrier,
    Change,
    DecouplingChange,
    DecouplingHabits,
    Failure,
    HandOver,
    Line,
    Radio,
    Retilt,
    Scatter,
    Share,
    Site,
    SpeedRange,
    Streets,
    Table,
    TiltDeg,
    Track,
    VisitRange,
)

MAX_UES = 100_000
MAX_SITES = 10_000
MAX_TRACKS = 10_000
MAX_CHANGES = 100
MAX_AP_LINKS = 1_000_000
"""UEs times the APs of the largest cluster."""
MAX_BEAM_LINKS = 10_000_000
"""UEs times beams."""

Ues = Annotated[StrictInt, Field(ge=1, le=MAX_UES)]
StepSeconds = Annotated[StrictFloat, Field(ge=0.001, le=60)]


def _entries(fewest: int, most: int) -> Any:
    """Stops at a list's first faulty entry, so that a huge faulty list is refused quickly."""
    return Field(min_length=fewest, max_length=most, fail_fast=True)


class Scenario(Table):
    """What both kinds of scenario have."""

    seed: Annotated[StrictInt, Field(ge=0)] = 0
    measurement: Scatter = Scatter()
    act: StrictBool = False
    """The answers take effect, as with `evaluate --act`."""
    visit_reports: VisitRange | None = None
    """After so many reports, a UE leaves and comes back under a new name."""

    def with_overrides(self, seed: int | None = None, ues: int | None = None) -> Self:
        """A validated copy with another seed or number of UEs."""
        given = {key: value for key, value in (("seed", seed), ("ues", ues)) if value is not None}
        return self.checked("scenario", self.model_dump() | given)

    @classmethod
    def checked(cls, source: str, document: dict[str, Any]) -> Self:
        """Raises a UserError that names `source` and each faulty field."""
        try:
            return cls.model_validate(document)
        except ValidationError as error:
            raise explain(source, error) from error


class DecouplingScenario(Scenario):
    """Clusters of dual-band APs, and pedestrians on tracks among them."""

    ues: Ues = 60
    speed_mps: SpeedRange = (1.0, 1.0)
    step_s: StepSeconds = 1.0
    rsrp_only_share: Share = 0.0
    shadowing_correlation: Share = 0.5
    tilt_deg: TiltDeg = 6.0
    sub6: Carrier = Carrier(carrier_ghz=2.6, antennas=8, power_dbm=-11.0)
    mmwave: Carrier = Carrier(carrier_ghz=28.0, antennas=64, power_dbm=-23.7, k_gain_db=5.0)
    habits: DecouplingHabits = DecouplingHabits()
    sites: Annotated[tuple[AccessPoint, ...], _entries(1, MAX_SITES)]
    tracks: Annotated[tuple[Track, ...], _entries(1, MAX_TRACKS)]
    changes: Annotated[tuple[DecouplingChange, ...], _entries(0, MAX_CHANGES)] = ()

    @property
    def clusters(self) -> dict[str, list[int]]:
        """Each cluster's APs, as positions in `sites`."""
        clusters: dict[str, list[int]] = {}
        for index, site in enumerate(self.sites):
            clusters.setdefault(site.cluster, []).append(index)
        return clusters

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        _check_site_names(self.sites, self.changes)
        clusters = self.clusters
        for number, track in enumerate(self.tracks, 1):
            if track.cluster not in clusters:
                raise ValueError(f"tracks[{number}].cluster is {track.cluster!r}, which has no AP")
            if isinstance(track, Line) and math.dist(track.from_m, track.to_m) < 1:
                raise ValueError(f"tracks[{number}].to_m should be at least 1 m from from_m")
        walked = {track.cluster for track in self.tracks}
        for name, aps in clusters.items():
            if name not in walked:
                raise ValueError(f"tracks has none with cluster = {name!r}; each cluster needs one")
            if len(aps) > MAX_APS:
                raise ValueError(f"sites has {len(aps)} APs in {name!r}; the limit is {MAX_APS}")
        if self.ues < len(clusters):
            raise ValueError(f"ues is {self.ues}; each of the {len(clusters)} clusters needs one")
        _check_links(self.ues, max(map(len, clusters.values())), "APs", MAX_AP_LINKS)
        return self


class BeamScenario(Scenario):
    """Sectored sites with fixed beams, and vehicles on the streets among them."""

    ues: Ues = 40
    speed_mps: SpeedRange = (5.0, 14.0)
    step_s: StepSeconds = 0.4
    max_candidates: Annotated[CandidateCount, Strict()] | None = None
    confidence: Annotated[Confidence, Strict()] | None = None
    radio: Radio = Radio()
    hand_over: HandOver = HandOver()
    streets: Streets = Streets()
    habits: BeamHabits = BeamHabits()
    sites: Annotated[tuple[Site, ...], _entries(1, MAX_BEAMS)]
    changes: Annotated[tuple[BeamChange, ...], _entries(0, MAX_CHANGES)] = ()

    @property
    def beams(self) -> list[str]:
        """Every beam's id, site by site, sector by sector and clockwise."""
        per_site = self.radio.sectors * self.radio.beams_per_sector
        return [f"{site.name}/{beam}" for site in self.sites for beam in range(per_site)]

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        _check_site_names(self.sites, self.changes)
        if self.act and self.hand_over != HandOver():
            raise ValueError(
                "hand_over has no effect with act = true, where a UE asks at every step; "
                "leave one of them out"
            )
        sectors = self.radio.sectors
        for number, change in enumerate(self.changes, 1):
            if isinstance(change, Retilt) and (change.sector or 0) >= sectors:
                raise ValueError(
                    f"changes[{number}].sector is {change.sector}; expected 0 to {sectors - 1}"
                )
        beams = len(self.sites) * sectors * self.radio.beams_per_sector
        if not 2 <= beams <= MAX_BEAMS:
            raise ValueError(
                f"sites times radio.sectors times radio.beams_per_sector is {beams:,}; "
                f"expected 2 to {MAX_BEAMS:,} beams"
            )
        _check_links(self.ues, beams, "beams", MAX_BEAM_LINKS)
        return self


def load_decoupling_scenario(source: str | None = None) -> DecouplingScenario:
    """A built-in scenario by name or a TOML file by path; the paper's deployment by default."""
    source = "paper" if source is None else source
    # The two bands have different defaults, which a table that names only some keys must keep.
    fields = DecouplingScenario.model_fields
    bands = {band: fields[band].default.model_dump() for band in ("sub6", "mmwave")}
    return DecouplingScenario.checked(source, overlay(bands, read_scenario("decoupling", source)))


def load_beam_scenario(source: str | None = None) -> BeamScenario:
    """A built-in scenario by name or a TOML file by path; the thesis's deployment by default."""
    source = "paper" if source is None else source
    return BeamScenario.checked(source, read_scenario("beams", source))


def _check_site_names(sites: Sequence[Site], changes: Sequence[Change]) -> None:
    names = Counter(site.name for site in sites)
    [(name, uses)] = names.most_common(1)
    if uses > 1:
        raise ValueError(f"sites has {uses} entries with name = {name!r}; each needs its own")
    for number, change in enumerate(changes, 1):
        if isinstance(change, Failure | Retilt) and change.site not in names:
            raise ValueError(f"changes[{number}].site is {change.site!r}, which is not in sites")


def _check_links(ues: int, each: int, what: str, limit: int) -> None:
    if ues * each > limit:
        raise ValueError(f"ues is {ues:,}; with {each:,} {what} the limit is {limit // each:,}")
