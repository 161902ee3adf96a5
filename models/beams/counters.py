"""What the rings and the models cannot tell a restored learner."""

from dataclasses import dataclass

from pydantic import ConfigDict, NonNegativeInt, TypeAdapter, with_config

from semiblind.contracts.beams import Source
from semiblind.contracts.fields import Version


@with_config(ConfigDict(extra="forbid", strict=True))
@dataclass(slots=True, kw_only=True)
class Counters:
    """A site's phase, version and counters."""

    version: Version = 0
    source: Source = "none"
    sweeps_wanted: NonNegativeInt
    """Until the window closes."""
    reopened: bool = False
    fitted: NonNegativeInt = 0
    """Samples that had come when the latest fit began."""
    imported_at: NonNegativeInt | None = None
    """Samples that had come when the forest in force was imported, if it was."""
    audits_at_import: NonNegativeInt = 0
    """Audits before the latest import, which say nothing about that forest."""
    requests: NonNegativeInt = 0
    """With feedback, since the first window."""
    beams_measured: NonNegativeInt = 0
    """For those requests."""


COUNTERS = TypeAdapter(Counters)
