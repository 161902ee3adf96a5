"""Candidate requests, their answers, and the feedback that follows."""

from collections.abc import Collection, Mapping
from operator import itemgetter
from typing import Annotated, Literal, NotRequired

from pydantic import AfterValidator, Field, TypeAdapter, with_config
from typing_extensions import TypedDict

from semiblind.contracts.fields import (
    MESSAGE,
    Decibels,
    Metres,
    Name,
    Purpose,
    Share,
    UnixSeconds,
    Version,
)
from semiblind.contracts.limits import (
    MAX_BEAMS,
    MAX_CANDIDATES,
    MAX_ID_CHARS,
    MAX_METRES,
    MAX_SECONDS,
)
from semiblind.contracts.metrics import Figures, Traffic
from semiblind.contracts.topics import Channel, Contract

BEAM_PATTERN = r"[^/]+/.+"
"""`<site>/<beam>`."""

CARRIED_LEVELS = 8

BeamId = Annotated[str, Field(max_length=MAX_ID_CHARS, pattern=f"^{BEAM_PATTERN}$")]
Ranking = Annotated[list[BeamId], Field(max_length=MAX_CANDIDATES)]
Scores = Annotated[list[float], Field(max_length=MAX_CANDIDATES)]
Levels = Annotated[dict[BeamId, Decibels | None], Field(max_length=MAX_BEAMS)]
CandidateCount = Annotated[int, Field(ge=1, le=MAX_CANDIDATES)]
Confidence = Annotated[float, Field(gt=0, le=1)]
Reported = Literal["all", "strongest", "offered"]


@with_config(MESSAGE)
class Request(TypedDict):
    """Asks which beams a UE should measure before it hands over."""

    id: Name
    """Unique across the sender's runs: learning counts an id once."""
    time: UnixSeconds
    site: Name
    """The serving site."""
    ue: Name
    serving_beam: BeamId
    """`<site>/<beam>`."""
    serving_rsrp_dbm: Decibels
    max_candidates: NotRequired[CandidateCount | None]
    confidence: NotRequired[Confidence | None]
    """Offer as few beams as hold the best one with this probability."""
    distance_m: NotRequired[Annotated[float, Field(ge=0, le=MAX_METRES)] | None]
    """To the serving site."""
    x_m: NotRequired[Metres | None]
    """Metres east of any origin that is fixed for the site."""
    y_m: NotRequired[Metres | None]
    """Metres north of that origin."""
    speed_mps: NotRequired[Annotated[float, Field(ge=0, le=1e4)] | None]
    cqi: NotRequired[Annotated[float, Field(ge=0, le=1e3)] | None]
    previous_beam: NotRequired[BeamId | None]
    time_in_beam_s: NotRequired[Annotated[float, Field(ge=0, le=MAX_SECONDS)] | None]
    rsrp_change_db: NotRequired[Decibels | None]
    """Since this UE's last measurement, like the three changes below."""
    distance_change_m: NotRequired[Metres | None]
    x_change_m: NotRequired[Metres | None]
    y_change_m: NotRequired[Metres | None]
    rsrp_dbm: NotRequired[Levels | None]
    """Beams that this UE has measured lately, such as the neighbours in its latest report."""


@with_config(MESSAGE)
class Candidates(TypedDict):
    """The answer to one request."""

    id: Name
    time: UnixSeconds
    """The request's time."""
    decided_at: NotRequired[UnixSeconds]
    site: Name
    ue: Name
    beams: Ranking
    """Most promising first. Never the serving beam."""
    scores: Scores
    """From 0 to 1, one for each beam. They order the beams, and are not probabilities."""
    model_version: Version
    """0 until the first forest."""
    sweep: Purpose | None
    """If set, the UE should measure every beam that it can hear."""
    source: Name
    """`forest`, `memory` until there is one, a simple rule that does clearly better, or `none`."""
    stale: NotRequired[bool]
    """True if the request had waited too long in Kafka. It then asks for no sweep."""
    rankings: NotRequired[Annotated[dict[Name, Ranking], Field(max_length=8)]]
    """On sweeps: every contender's ranking, so that all are scored on what they knew then."""
    ranking_scores: NotRequired[Annotated[dict[Name, Scores], Field(max_length=8)]]
    """On sweeps: the scores of those rankings, which calibrate `confidence`."""


@with_config(MESSAGE)
class Feedback(TypedDict):
    """What the UE measured, with the request and its answer repeated."""

    request: Request
    candidates: NotRequired[Candidates]
    """May be left out if it asked for no sweep, and `rsrp_dbm` has just its beams, in order."""
    rsrp_dbm: Levels
    """By beam. Null means measured but not heard."""
    reported: NotRequired[Reported | None]
    """What an absent beam means. `all`: it was not heard. `strongest`: it is weaker than those
    that are there. `offered`: only the offered beams were measured. Needed to tell a sweep that
    names no other beam from a client that did not sweep."""
    time: NotRequired[UnixSeconds | None]
    """When the UE measured, on the request's clock. If not given, a sweep is late once feedback on
    a much later request has overtaken it."""


@with_config(MESSAGE)
class RankingKpis(TypedDict):
    """One ranking's quality. Each object is keyed by the number of candidates, K."""

    hit_rate: dict[str, Share]
    rsrp_loss_db: dict[str, float]
    """Mean of the best beam's RSRP minus the best of the K."""
    rsrp_loss_p95_db: dict[str, float]
    within_1db: dict[str, Share]


@with_config(MESSAGE)
class BeamKpis(RankingKpis):
    """One ranking's quality on sweeps. An object is empty where the sweeps cannot tell."""

    sweeps: int


@with_config(MESSAGE)
class BeamFigures(Figures, BeamKpis):
    """A site's learner. The KPIs at the top level are those of the ranking that answered."""

    between_sites: BeamKpis
    """Only the sweeps whose best beam belongs to another site."""
    needed: NotRequired[BeamKpis]
    """Only the sweeps whose best beam was over 3 dB above the serving one."""
    baselines: dict[str, BeamKpis]
    beams_measured: float | None
    """That we asked for, per request, sweeps counted."""
    beams_known: int
    free_measurements: NotRequired[int]
    """Feedback with beams that we did not ask for. It is learned from, and never scored."""


@with_config(MESSAGE)
class BeamSnapshot(Traffic, BeamFigures):
    """Sent each second for each site."""

    app: Literal["beams"]


def sweep_asked(feedback: Feedback) -> Purpose | None:
    """By the answer behind it."""
    return feedback["candidates"]["sweep"] if "candidates" in feedback else None


def offered_in(feedback: Feedback) -> Collection[str]:
    """The beams of the answer behind it."""
    return feedback["candidates"]["beams"] if "candidates" in feedback else feedback["rsrp_dbm"]


def reported_in(feedback: Feedback) -> Reported | None:
    """What feedback holds, by the one rule of workers and recordings. None: there is no telling.

    A beam outside the offer proves a sweep. Without one, the UE may have heard nothing stronger, or
    tried nothing else.
    """
    if said := feedback.get("reported"):
        return said
    if not sweep_asked(feedback):
        return "offered"
    if not goes_beyond_offer(feedback):
        return None
    return "all" if None in feedback["rsrp_dbm"].values() else "strongest"


def goes_beyond_offer(feedback: Feedback) -> bool:
    """Whether it names a beam that neither serves nor was offered."""
    if "candidates" not in feedback:
        return feedback.get("reported") in ("all", "strongest")
    known = {feedback["request"]["serving_beam"], *feedback["candidates"]["beams"]}
    return not known.issuperset(feedback["rsrp_dbm"])


def with_serving(request: Request, rsrp_dbm: Mapping[str, float | None]) -> dict[str, float | None]:
    """What a UE measured after a request, and the serving beam's level in that request."""
    return {request["serving_beam"]: request["serving_rsrp_dbm"], **rsrp_dbm}


def strongest_levels(
    rsrp_dbm: Mapping[str, float | None], count: int = CARRIED_LEVELS + 1
) -> dict[str, float | None]:
    """What is worth carrying from a UE's feedback and serving beam into its next request."""
    if len(rsrp_dbm) <= count:
        return dict(rsrp_dbm)
    heard = [(beam, level) for beam, level in rsrp_dbm.items() if level is not None]
    return dict(sorted(heard, key=itemgetter(1), reverse=True)[:count])


def _answers_its_request(feedback: Feedback) -> Feedback:
    request, candidates = feedback["request"], feedback.get("candidates", feedback["request"])
    if candidates["site"] != request["site"]:
        raise ValueError(
            f"the candidates are for site {candidates['site']!r} "
            f"but the request is for site {request['site']!r}"
        )
    if candidates["id"] != request["id"]:
        raise ValueError(
            f"the candidates answer request {candidates['id']!r}, not {request['id']!r}"
        )
    return feedback


REQUEST = TypeAdapter(Request)
CANDIDATES = TypeAdapter(Candidates)
FEEDBACK: TypeAdapter[Feedback] = TypeAdapter(
    Annotated[Feedback, AfterValidator(_answers_its_request)]
)

CONTRACT = Contract(
    "beams",
    scope="site",
    questions=Channel(
        "beams.requests",
        "request",
        REQUEST,
        itemgetter("site"),
        "The site.",
        "Requests for hand-over candidates.",
    ),
    answers=Channel(
        "beams.candidates",
        "candidates",
        CANDIDATES,
        itemgetter("ue"),
        "The UE.",
        "An answer for each request.",
    ),
    feedback=Channel(
        "beams.feedback",
        "feedback",
        FEEDBACK,
        lambda feedback: feedback["request"]["site"],
        "The request's site.",
        "What UEs then measured. The request and the candidates have the same id and site.",
    ),
    snapshot=BeamSnapshot,
    snapshot_name="beam-snapshot",
)
