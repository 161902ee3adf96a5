"""A deployment for an emulator: its sites, bands, UEs and timed changes. See docs/scenarios.md."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, model_validator

from semiblind.contracts.decoupling import Band
from semiblind.contracts.fields import Share
from semiblind.contracts.limits import MAX_APS, MAX_BEAMS
from semiblind.producers.scenario_file import overlay, read_scenario, validated
from semiblind.producers.wishes import BeamWishes

MAX_COORDINATE_M = 100_000
MAX_VISIT_REPORTS = 1_000_000
MAX_UES = 100_000
MAX_SITES = 10_000
MAX_TRACKS = 10_000
MAX_CHANGES = 100
MAX_AP_LINKS = 1_000_000
"""UEs times the APs of the largest cluster."""
MAX_BEAM_LINKS = 10_000_000
"""UEs times beams."""

# A name becomes part of beam ids and message keys, so it is short and has no slash.
ShortName = Annotated[str, Field(min_length=1, max_length=40, pattern=r"^[^/]*$")]
Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE_M, le=MAX_COORDINATE_M)]
Point = Annotated[tuple[Coordinate, Coordinate], Field(strict=False)]
Length = Annotated[float, Field(ge=1, le=MAX_COORDINATE_M)]
CarrierGhz = Annotated[float, Field(ge=0.5, le=100)]
PowerDbm = Annotated[float, Field(ge=-60, le=60)]
LevelDbm = Annotated[float, Field(ge=-300, le=0)]
GapDb = Annotated[float, Field(ge=0, le=100)]
TiltDeg = Annotated[float, Field(ge=-60, le=60)]
Ues = Annotated[int, Field(ge=1, le=MAX_UES)]
StepSeconds = Annotated[float, Field(ge=0.001, le=60)]

_SPEED = TypeAdapter[float](Annotated[float, Field(ge=0, le=150)])


def _speeds(given: object) -> tuple[float, ...]:
    pair = given if isinstance(given, list | tuple) else (given, given)
    speeds = tuple(_SPEED.validate_python(each, strict=True) for each in pair)
    if len(speeds) != 2 or speeds[0] > speeds[1]:
        raise ValueError(f"expected [slowest, fastest], not {given}")
    return speeds


def _visits(given: object) -> object:
    pair = given if isinstance(given, list | tuple) else (given, given)
    whole = len(pair) == 2 and all(type(each) is int for each in pair)
    if not (whole and 1 <= pair[0] <= pair[1] <= MAX_VISIT_REPORTS):
        raise ValueError(
            f"expected a number of reports from 1 to {MAX_VISIT_REPORTS:,}, "
            "or [fewest, most] such as [5, 60]"
        )
    return tuple(pair)


def _entries(fewest: int, most: int) -> Any:
    """Stops at a list's first faulty entry, so that a huge faulty list is refused quickly."""
    return Field(min_length=fewest, max_length=most, fail_fast=True, strict=False)


SpeedRange = Annotated[tuple[float, float], BeforeValidator(_speeds)]


class Table(BaseModel):
    """Refuses unknown keys, since a misspelt one would silently leave a default in force."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


class Site(Table):
    """A mast. Its first or only panel faces `azimuth_deg`, clockwise from north."""

    name: ShortName
    x_m: Coordinate
    y_m: Coordinate
    height_m: Annotated[float, Field(ge=10, le=150)] = 25.0
    azimuth_deg: Annotated[float, Field(ge=-360, le=360)] = 0.0


class AccessPoint(Site):
    """A site with a panel for each band. Reports list a cluster's APs in the file's order."""

    cluster: ShortName = "centre"


class Carrier(Table):
    """One of a decoupling cluster's two carriers."""

    carrier_ghz: CarrierGhz
    antennas: Annotated[int, Field(ge=1, le=4096)]
    power_dbm: PowerDbm
    """Of one resource element, before antenna gain."""
    k_gain_db: Annotated[float, Field(ge=-30, le=30)] = 0.0
    """What a narrow beam adds to the K-factor."""
    sensitivity_dbm: LevelDbm = -180.0


class Radio(Table):
    """The carrier and the sector antennas that all sites of a beam network have."""

    carrier_ghz: CarrierGhz = 3.5
    power_dbm: PowerDbm = 11.0
    """Of one resource element, before antenna gain."""
    noise_dbm: LevelDbm = -122.0
    """In one resource element."""
    sensitivity_dbm: LevelDbm = -128.0
    sectors: Annotated[int, Field(ge=1, le=12)] = 3
    beams_per_sector: Annotated[int, Field(ge=1, le=128)] = 8
    columns: Annotated[int, Field(ge=1, le=64)] = 8
    rows: Annotated[int, Field(ge=1, le=32)] = 8
    tilt_deg: TiltDeg = 10.0
    reflections: Annotated[int, Field(ge=1, le=20)] = 4


class Scatter(Table):
    """How much one reported value scatters around the mean of its place."""

    fading_samples: Annotated[int, Field(ge=4, le=10_000)] = 16
    """Independent fades, over frequency and time, that a UE averages."""
    error_db: Annotated[float, Field(ge=0, le=10)] = 1.0


class Habits(Table):
    """What real UEs and base stations do. By default they report all, and obey at once."""

    strongest: Annotated[int, Field(ge=1, le=MAX_BEAMS)] | None = None
    whole_db: bool = False
    position: bool = True
    late_s: Annotated[float, Field(ge=0, le=600)] = 0.0
    late_share: Share = 1.0
    ignored_share: Share = 0.0
    ignored_below_dbm: LevelDbm | None = None


class DecouplingHabits(Habits):
    """With `strongest`, reports name their APs."""

    k_factor: bool = True
    free_share: Share = 0.0
    free_on_mmwave: bool = False


class BeamHabits(Habits):
    """Only sweeps are late or ignored: a hand-over cannot wait."""

    sweeps: Literal["always", "training", "never"] = "always"
    says_reported: bool = True
    says_time: bool = True
    recent_levels: Annotated[int, Field(ge=0, le=64)] = 0


class HandOver(Table):
    """When a UE asks for candidates, and when it takes one."""

    drop_db: GapDb = 3.0
    weak_dbm: LevelDbm = -100.0
    hysteresis_db: GapDb = 2.0


class Streets(Table):
    """A square grid that covers the sites and a margin around them."""

    spacing_m: Annotated[float, Field(ge=10, le=10_000)] = 100.0
    margin_m: Annotated[float, Field(ge=0, le=10_000)] = 50.0


class Line(Table):
    """A straight track, walked there and back."""

    kind: Literal["line"]
    cluster: ShortName = "centre"
    from_m: Point
    to_m: Point


class Circle(Table):
    """A round track."""

    kind: Literal["circle"]
    cluster: ShortName = "centre"
    centre_m: Point
    radius_m: Length


class Change(Table):
    """Something that happens to the world, for good, at a simulated time."""

    at_s: Annotated[float, Field(ge=0)]


class Blockage(Change):
    """A round obstacle that weakens every direct path through it."""

    kind: Literal["blockage"]
    x_m: Coordinate
    y_m: Coordinate
    radius_m: Length
    loss_db: GapDb = 30.0

    def __str__(self) -> str:
        return (
            f"an obstacle of radius {self.radius_m:g} m at ({self.x_m:g}, {self.y_m:g}) "
            f"takes {self.loss_db:g} dB from direct paths"
        )


class DualBandBlockage(Blockage):
    """`loss_db` is for mmWave; longer waves pass more easily."""

    sub6_loss_db: GapDb = 3.0


class Failure(Change):
    """A site goes off the air."""

    kind: Literal["failure"]
    site: ShortName

    def __str__(self) -> str:
        return f"{self.site} fails"


class ApFailure(Failure):
    """An AP goes off the air, in one band or in both."""

    band: Band | None = None

    def __str__(self) -> str:
        return f"the {self.band} radio of {self.site} fails" if self.band else super().__str__()


class Retilt(Change):
    """A sector, or every sector of a site, gets another electrical downtilt."""

    kind: Literal["retilt"]
    site: ShortName
    sector: Annotated[int, Field(ge=0)] | None = None
    tilt_deg: TiltDeg

    def __str__(self) -> str:
        which = "every sector" if self.sector is None else f"sector {self.sector}"
        return f"{which} of {self.site} is re-tilted to {self.tilt_deg:g} degrees"


Track = Annotated[Line | Circle, Field(discriminator="kind")]
DecouplingChange = Annotated[DualBandBlockage | ApFailure, Field(discriminator="kind")]
BeamChange = Annotated[Blockage | Failure | Retilt, Field(discriminator="kind")]


class Scenario(Table):
    """What both kinds of scenario have."""

    seed: Annotated[int, Field(ge=0)] = 0
    measurement: Scatter = Scatter()
    act: bool = False
    """The answers take effect, as with `evaluate --act`."""
    visit_reports: Annotated[tuple[int, int], BeforeValidator(_visits)] | None = None
    """After so many reports, a UE leaves and comes back under a new name."""

    def with_overrides(self, seed: int | None = None, ues: int | None = None) -> Self:
        """A validated copy with another seed or number of UEs."""
        given = {key: value for key, value in (("seed", seed), ("ues", ues)) if value is not None}
        return self.checked("scenario", self.model_dump() | given)

    @classmethod
    def checked(cls, source: str, document: dict[str, Any]) -> Self:
        """Raises a UserError that names `source` and each faulty field."""
        return validated(cls, source, document)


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


class BeamScenario(Scenario, BeamWishes):
    """Sectored sites with fixed beams, and vehicles on the streets among them."""

    ues: Ues = 40
    speed_mps: SpeedRange = (5.0, 14.0)
    step_s: StepSeconds = 0.4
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
