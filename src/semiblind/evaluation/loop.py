"""Going: import `refit` from producers.loop."""

from semiblind.producers.loop import refit as refit
