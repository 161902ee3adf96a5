"""The tables of a scenario file. docs/scenarios.md explains each field."""

from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    Strict,
    StrictBool,
    StrictFloat,
    StrictInt,
    TypeAdapter,
)

from semiblind.contracts import fields
from semiblind.contracts.decoupling import Band
from semiblind.contracts.limits import MAX_BEAMS

MAX_COORDINATE_M = 100_000
MAX_VISIT_REPORTS = 1_000_000

# A name becomes part of beam ids and message keys, so it is short and has no slash.
ShortName = Annotated[str, Field(min_length=1, max_length=40, pattern=r"^[^/]*$")]
Coordinate = Annotated[StrictFloat, Field(ge=-MAX_COORDINATE_M, le=MAX_COORDINATE_M)]
Length = Annotated[StrictFloat, Field(ge=1, le=MAX_COORDINATE_M)]
CarrierGhz = Annotated[StrictFloat, Field(ge=0.5, le=100)]
PowerDbm = Annotated[StrictFloat, Field(ge=-60, le=60)]
LevelDbm = Annotated[StrictFloat, Field(ge=-300, le=0)]
GapDb = Annotated[StrictFloat, Field(ge=0, le=100)]
Share = Annotated[fields.Share, Strict()]
TiltDeg = Annotated[StrictFloat, Field(ge=-60, le=60)]
Speed = Annotated[StrictFloat, Field(ge=0, le=150)]


def _ascending(speeds: tuple[float, float]) -> tuple[float, float]:
    if speeds[0] > speeds[1]:
        raise ValueError(f"expected [slowest, fastest], not {list(speeds)}")
    return speeds


def _as_range(speeds: object) -> object:
    return speeds if isinstance(speeds, list | tuple) else (_SPEED.validate_python(speeds),) * 2


def _fewest_first(reports: object) -> object:
    pair = reports if isinstance(reports, list | tuple) else (reports, reports)
    whole = len(pair) == 2 and all(type(each) is int for each in pair)
    if not (whole and 1 <= pair[0] <= pair[1] <= MAX_VISIT_REPORTS):
        raise ValueError(
            f"expected a number of reports from 1 to {MAX_VISIT_REPORTS:,}, "
            "or [fewest, most] such as [5, 60]"
        )
    return pair


_SPEED = TypeAdapter[float](Speed)
SpeedRange = Annotated[tuple[Speed, Speed], BeforeValidator(_as_range), AfterValidator(_ascending)]
VisitRange = Annotated[tuple[int, int], BeforeValidator(_fewest_first)]


class Table(BaseModel):
    """Refuses unknown keys, since a misspelt one would silently leave a default in force."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Site(Table):
    """A mast. Its first or only panel faces `azimuth_deg`, clockwise from north."""

    name: ShortName
    x_m: Coordinate
    y_m: Coordinate
    height_m: Annotated[StrictFloat, Field(ge=10, le=150)] = 25.0
    azimuth_deg: Annotated[StrictFloat, Field(ge=-360, le=360)] = 0.0


class AccessPoint(Site):
    """A site with a panel for each band. Reports list a cluster's APs in the file's order."""

    cluster: ShortName = "centre"


class Carrier(Table):
    """One of a decoupling cluster's two carriers."""

    carrier_ghz: CarrierGhz
    antennas: Annotated[StrictInt, Field(ge=1, le=4096)]
    power_dbm: PowerDbm
    """Of one resource element, before antenna gain."""
    k_gain_db: Annotated[StrictFloat, Field(ge=-30, le=30)] = 0.0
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
    sectors: Annotated[StrictInt, Field(ge=1, le=12)] = 3
    beams_per_sector: Annotated[StrictInt, Field(ge=1, le=128)] = 8
    columns: Annotated[StrictInt, Field(ge=1, le=64)] = 8
    rows: Annotated[StrictInt, Field(ge=1, le=32)] = 8
    tilt_deg: TiltDeg = 10.0
    reflections: Annotated[StrictInt, Field(ge=1, le=20)] = 4


class Scatter(Table):
    """How much one reported value scatters around the mean of its place."""

    fading_samples: Annotated[StrictInt, Field(ge=4, le=10_000)] = 16
    """Independent fades, over frequency and time, that a UE averages."""
    error_db: Annotated[StrictFloat, Field(ge=0, le=10)] = 1.0


class Habits(Table):
    """What real UEs and base stations do. By default they report all, and obey at once."""

    strongest: Annotated[StrictInt, Field(ge=1, le=MAX_BEAMS)] | None = None
    whole_db: StrictBool = False
    position: StrictBool = True
    late_s: Annotated[StrictFloat, Field(ge=0, le=600)] = 0.0
    late_share: Share = 1.0
    ignored_share: Share = 0.0
    ignored_below_dbm: LevelDbm | None = None


class DecouplingHabits(Habits):
    """With `strongest`, reports name their APs."""

    k_factor: StrictBool = True
    free_share: Share = 0.0
    free_on_mmwave: StrictBool = False


class BeamHabits(Habits):
    """Only sweeps are late or ignored: a hand-over cannot wait."""

    sweeps: Literal["always", "training", "never"] = "always"
    says_reported: StrictBool = True
    says_time: StrictBool = True
    recent_levels: Annotated[StrictInt, Field(ge=0, le=64)] = 0


class HandOver(Table):
    """When a UE asks for candidates, and when it takes one."""

    drop_db: GapDb = 3.0
    weak_dbm: LevelDbm = -100.0
    hysteresis_db: GapDb = 2.0


class Streets(Table):
    """A square grid that covers the sites and a margin around them."""

    spacing_m: Annotated[StrictFloat, Field(ge=10, le=10_000)] = 100.0
    margin_m: Annotated[StrictFloat, Field(ge=0, le=10_000)] = 50.0


class Line(Table):
    """A straight track, walked there and back."""

    kind: Literal["line"]
    cluster: ShortName = "centre"
    from_m: tuple[Coordinate, Coordinate]
    to_m: tuple[Coordinate, Coordinate]


class Circle(Table):
    """A round track."""

    kind: Literal["circle"]
    cluster: ShortName = "centre"
    centre_m: tuple[Coordinate, Coordinate]
    radius_m: Length


class Change(Table):
    """Something that happens to the world, for good, at a simulated time."""

    at_s: Annotated[StrictFloat, Field(ge=0)]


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
    sector: Annotated[StrictInt, Field(ge=0)] | None = None
    tilt_deg: TiltDeg

    def __str__(self) -> str:
        which = "every sector" if self.sector is None else f"sector {self.sector}"
        return f"{which} of {self.site} is re-tilted to {self.tilt_deg:g} degrees"


Track = Annotated[Line | Circle, Field(discriminator="kind")]
DecouplingChange = Annotated[DualBandBlockage | ApFailure, Field(discriminator="kind")]
BeamChange = Annotated[Blockage | Failure | Retilt, Field(discriminator="kind")]
