"""The names and numbers of TS 38.331 that bear on measurements."""

REPORT = "measurementReport"
CONFIGURING = ("rrcReconfiguration", "rrcResume")
CONFIRMING = ("rrcReconfigurationComplete", "rrcResumeComplete")
STARTING = ("rrcSetup", "rrcReestablishmentRequest", "rrcResumeRequest")
RELEASE = "rrcRelease"
ARRIVAL = "RRCHandoverCommand"
"""All that the target of a hand-over between gNBs logs of the UE's configuration."""
OTHER_NODE = "ulInformationTransferMRDC"
"""Under dual connectivity, this carries the reports that are meant for the secondary node."""
NEEDED = frozenset({REPORT, *CONFIGURING, *CONFIRMING, *STARTING, RELEASE, ARRIVAL, OTHER_NODE})

MAX_ARFCN, FIRST_FR2_ARFCN = 3_279_165, 2_016_667
"""TS 38.104, table 5.4.2.1-1."""
INDEX_OF_0_DBM = 156
MAX_PCI, MAX_SSB, NO_VALUE = 1007, 63, 127
