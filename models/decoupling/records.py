"""The records that the compiled loops work on. A `level` is 0 for K and 1 for RSRP."""

from typing import Any

import numpy as np

from semiblind.models.decoupling.rivals import RULES

BASES, KINDS = 4, 4
FILTERS = BASES * KINDS
"""Each level of each UE has one for every base and kind of error."""
SLOTS = 2**20
"""A UE's ticket is its row in the arrays, plus this many for each UE that came before it. A row
that holds another ticket is left over from a UE that has been forgotten."""

SOURCES = ("thresholds", "memory", "svm", *RULES)
ASKS = (None, "training", "audit", "probe")

_PAIR, _BANK = (2,), (2, FILTERS)

UE = np.dtype(
    [
        ("error", "f4", _BANK),  # how far the level lies above each filter's base, in dB
        ("trend", "f4", _BANK),  # in dB a report
        # What measurements have taken off the variance of the error (1 for a new UE), off its
        # covariance with the trend, and off the trend's variance. The bases share these.
        ("known", "f4", (2, 3, KINDS)),
        ("anchor", "f4", _PAIR),  # the level at 2.6 GHz in the latest report
        ("modelled", "f4", _PAIR),  # the model's level for it
        ("odds", "f4", _PAIR),  # of 28 GHz for the uplink and downlink, before calibration
        ("ticket", "i8"),
        ("time", "f8"),
        ("version", "i8"),  # of the model behind `modelled`
        ("age", "f4"),  # reports since the last measurement
        ("remoteness", "f4"),
        ("by_k", "?"),
        ("held", "i1"),  # the class to hold on to; like the others, 0 for none
        ("decided", "i1"),  # in the latest decision
        ("last_class", "i1"),  # as measured
        ("answered", "i1"),  # the latest blind answer
        ("own", "i1"),  # what it would have been with no rival
        ("baseline", "i1"),  # and by the thresholds
    ],
    align=True,
)

LEARNED: list[Any] = [
    ("likelihood", "f8", _BANK),  # each filter's recent log-likelihood, less the best one's
    ("variance", "f8", _BANK),  # of its errors for a UE never measured, in dB squared
    ("offset", "f8", _PAIR),  # 28 GHz minus 2.6 GHz
    ("usual", "f8", _PAIR),  # the mean 28 GHz level
    ("seen", "f8", _PAIR),  # measurements behind those two
    ("slope", "f8", _PAIR),  # calibrates the odds
    ("evidence", "f8", _PAIR),  # behind the slope
    ("by_k", "f8", _PAIR),  # how often 28 GHz came with K, for reports without and with one
    ("classes", "f8", (4,)),  # recent shares among the unbiased samples
    ("gap_s", "f8"),  # the usual time between a UE's reports
    ("gaps", "f8"),
    ("has_levels", "?"),
    ("pairs", "f8"),  # recent decisions that followed one for the same UE
    ("switches", "f8"),  # those of another class than that one
    ("class_counts", "i8", (4,)),
]
CLUSTER = np.dtype(
    [
        *LEARNED,
        ("weight", "f8", _BANK),  # from `likelihood`
        ("persistence", "f8"),  # how much of a measurement outlasts a report, by those weights
        ("limits", "f8", (3,)),
        ("thresholds", "f8", _PAIR),  # the rival's offsets
        ("wrong_switch_cost", "f8"),
        ("budget", "f8"),
        ("version", "i8"),
        ("rival", "i8"),  # the place in SOURCES of one that has taken over, or -1
        ("has_model", "?"),
        ("training", "?"),
        ("paper", "?"),
    ],
    align=True,
)

WAIT = np.dtype(
    [
        ("ticket", "i8"),
        ("asked_at", "f8"),  # of the oldest audit that is owed, or else overdue
        ("waited", "i4"),  # reports since then
        ("owed", "i4"),  # audits on their way
        ("overdue", "i4"),  # audits that have been counted as missing
        ("probed", "i4"),  # reports for which a probe is still expected
    ],
    align=True,
)

SPENDING: list[Any] = [
    ("balance", "f8"),
    ("debt", "f8"),  # measurements by which a training window ran over
    ("lag", "f8"),  # reports by which UEs have lately been late
    ("draws", "i8"),
]
BUDGET = np.dtype(
    [
        *SPENDING,
        ("rate", "f8"),
        ("audit_share", "f8"),
        ("probes", "?"),
        ("seed", "u8"),
    ],
    align=True,
)
