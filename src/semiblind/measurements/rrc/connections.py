"""Follows each UE through set-up, reconfiguration and hand-over, and so reads its reports."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cachetools import LRUCache

from semiblind.measurements.rrc import asn1, standard
from semiblind.measurements.rrc.configuration import UNKNOWN, Configuration, Task, cell_group
from semiblind.measurements.rrc.messages import DAMAGED, MALFORMED, Message, Notes, whole

MAX_CONNECTIONS = 100_000
CONFIRMED_WITHIN_S = 2.0
"""The longest that a gNB usually allows for a hand-over (timer T304)."""

_MAX_UNCONFIRMED = 1000
_NO_VALUE = "Left out {:,} RSRP value(s) of index 127, which is no valid measurement."
_NO_PCI = "Left out {:,} cell result(s) without a physCellId."
_NO_FREQUENCY = "Left out {:,} result(s) of secondary cells whose frequency is not known."
_OTHER_RADIO = "Left out {:,} report(s) on LTE or another radio."
_DUAL = "Left out the secondary node's part of {:,} message(s): dual connectivity is not read."
_NO_DECODER = "To read the set-up of {:,} UE(s) from another gNB, pip install 'semiblind[rrc]'."
_GUESSED = (
    "For {:,} report(s) no servingCellMO could be read, so the primary cell was taken to be on the "
    "lowest frequency with periodic reports; see docs/testbed.md."
)


class Cell(NamedTuple):
    """One cell of a report."""

    arfcn: int
    pci: int
    serving: bool
    rsrp_dbm: int
    """The cell's own value, or else its strongest beam's."""
    beams_dbm: dict[int, int]
    """By SSB index."""


class UeReport(NamedTuple):
    """A measurement report, with what the messages before it say about it."""

    time_s: float
    ue: str
    """The same across hand-overs, and never that of another UE."""
    task: Task
    cells: list[Cell]
    """Serving cells first. They are in every report, whatever frequency it is about."""
    complete: bool
    """Whether every cell that it lists had a frequency, a PCI and a valid level."""
    configuration: Configuration
    mmwave_quiet_s: float
    """How long the UE has had this configuration and cell without a report on FR2."""


@dataclass
class _Connection:
    ue: str
    configuration: Configuration = field(default_factory=Configuration)
    quiet_since_s: float = 0.0
    serving_pcis: dict[int, int] = field(default_factory=dict)


class _Unconfirmed(NamedTuple):
    time_s: float
    transaction: int | None
    before: Configuration
    may_hand_over: bool


class Connections:
    """The UEs of one gNB."""

    def __init__(self, notes: Notes) -> None:
        self.frequencies: set[int] = set()
        """All that any UE was told to measure."""
        self.reports_seen = 0
        self._notes = notes
        self._open: LRUCache[str, _Connection] = LRUCache(MAX_CONNECTIONS)
        self._uses: LRUCache[str, int] = LRUCache(MAX_CONNECTIONS)
        self._unconfirmed: LRUCache[str, _Unconfirmed] = LRUCache(_MAX_UNCONFIRMED)
        self._has_confirmations = False

    def reports(self, messages: Iterable[Message]) -> Iterator[UeReport]:
        """Takes in further messages, and yields the reports among them."""
        for message in messages:
            try:
                if report := self._take(message):
                    yield report
            except MALFORMED:
                self._notes.add(DAMAGED)

    def restart(self) -> None:
        """The gNB has started again, and knows none of its UEs."""
        self._open.clear()
        self._unconfirmed.clear()

    def _take(self, message: Message) -> UeReport | None:
        if message.name == standard.REPORT:
            return self._report(message)
        if message.name in standard.CONFIGURING:
            self._configure(message)
        elif message.name in standard.CONFIRMING:
            self._confirm(message)
        elif message.name == standard.OTHER_NODE:
            self._notes.add(_DUAL)
        else:
            self._open.pop(message.context, None)
            self._unconfirmed.pop(message.context, None)
        if message.name == standard.ARRIVAL:
            self._arrive(message)
        return None

    def _arrive(self, message: Message) -> None:
        if not asn1.installed():
            return self._notes.add(_NO_DECODER)
        command = message.body["criticalExtensions"]["c1"]["handoverCommand"]
        body = asn1.decode_octets("RRCReconfiguration", command["handoverCommandMessage"])
        return self._configure(message._replace(name=standard.CONFIGURING[0], body=body))

    def _connection(self, context: str) -> _Connection:
        if context not in self._open:
            uses = self._uses[context] = self._uses.get(context, 0) + 1
            self._open[context] = _Connection(context if uses == 1 else f"{context}#{uses}")
        return self._open[context]

    def _configure(self, message: Message) -> None:
        fields = message.body["criticalExtensions"][message.name]
        connection = self._connection(message.context)
        before, after = connection.configuration, connection.configuration.changed(fields)
        connection.configuration = after
        if after.tasks != before.tasks:
            connection.quiet_since_s = message.time_s
        self.frequencies |= after.frequencies
        transaction = message.body.get("rrc-TransactionIdentifier")
        sent = _Unconfirmed(message.time_s, transaction, before, bool(cell_group(fields)))
        self._unconfirmed[message.context] = sent

    def _confirm(self, message: Message) -> None:
        """A hand-over is a reconfiguration that is confirmed under another context."""
        self._has_confirmations = True
        if self._waiting(message.context, message.time_s):
            del self._unconfirmed[message.context]
            return
        sources = [
            context
            for context, sent in self._unconfirmed.items()
            if sent.may_hand_over
            and sent.transaction == message.body["rrc-TransactionIdentifier"]
            and self._waiting(context, message.time_s)
            and context in self._open
        ]
        if not sources:
            return
        configurations = [self._open[context].configuration for context in sources]
        self._open.pop(message.context, None)
        if len(sources) == 1:
            del self._unconfirmed[sources[0]]
            connection = self._open[message.context] = self._open.pop(sources[0])
            connection.serving_pcis.clear()
            connection.quiet_since_s = message.time_s
        elif all(each == configurations[0] for each in configurations):
            # It could be any of them, so it goes on as a new UE.
            connection = self._connection(message.context)
            connection.configuration, connection.quiet_since_s = configurations[0], message.time_s

    def _waiting(self, context: str, time_s: float) -> _Unconfirmed | None:
        sent = self._unconfirmed.get(context)
        return sent if sent and 0 <= time_s - sent.time_s <= CONFIRMED_WITHIN_S else None

    def _report(self, message: Message) -> UeReport | None:
        results = message.body["criticalExtensions"][standard.REPORT]["measResults"]
        connection = self._connection(message.context)
        configuration, id_ = connection.configuration, results["measId"]
        # A report that crosses a reconfiguration was made under the configuration before it.
        sent = self._has_confirmations and self._waiting(message.context, message.time_s)
        if sent and id_ in sent.before.tasks:
            configuration = sent.before
        task = configuration.tasks.get(id_, Task(UNKNOWN))
        self.reports_seen += 1
        self._notes.add(_DUAL, "measResultServFreqListNR-SCG" in results)
        neighbours = results.get("measResultNeighCells", {"measResultListNR": ()})
        if "measResultListNR" not in neighbours:
            self._notes.add(_OTHER_RADIO)
            return None

        cells, guessed = [], False
        for entry in results["measResultServingMOList"]:
            index, result = whole(entry["servCellId"], 31), entry["measResultServingCell"]
            arfcn, guess = configuration.serving_frequency(index)
            guessed |= guess
            if "physCellId" in result:
                connection.serving_pcis[index] = result["physCellId"]
            if arfcn != UNKNOWN or index == 0:
                arfcn = UNKNOWN if task.arfcn == UNKNOWN else arfcn
                cells.append(self._cell(result, arfcn, connection.serving_pcis.get(index), True))
            else:
                self._notes.add(_NO_FREQUENCY)
                cells.append(None)
        for result in neighbours["measResultListNR"]:
            cells.append(self._cell(result, task.arfcn, result.get("physCellId"), False))
        self._notes.add(_GUESSED, guessed)
        valid = [cell for cell in cells if cell is not None]
        complete = len(valid) == len(cells)
        if task.arfcn >= standard.FIRST_FR2_ARFCN:
            connection.quiet_since_s = message.time_s
        time_s, quiet_s = message.time_s, message.time_s - connection.quiet_since_s
        return UeReport(time_s, connection.ue, task, valid, complete, configuration, quiet_s)

    def _cell(self, result: Any, arfcn: int, pci: int | None, serving: bool) -> Cell | None:
        if pci is None:
            self._notes.add(_NO_PCI)
            return None
        measured = result["measResult"]
        beams_dbm = {}
        for beam in measured.get("rsIndexResults", {}).get("resultsSSB-Indexes", ()):
            if (level_dbm := self._dbm(beam.get("ssb-Results", {}))) is not None:
                beams_dbm[whole(beam["ssb-Index"], standard.MAX_SSB)] = level_dbm
        level_dbm = self._dbm(measured.get("cellResults", {}).get("resultsSSB-Cell", {}))
        if level_dbm is None:
            level_dbm = max(beams_dbm.values(), default=None)
        if level_dbm is None:
            return None
        return Cell(arfcn, whole(pci, standard.MAX_PCI), serving, level_dbm, beams_dbm)

    def _dbm(self, quantities: Any) -> int | None:
        """Index 0 is any level under -156 dBm, and is taken as that."""
        index = quantities.get("rsrp")
        if index == standard.NO_VALUE:
            self._notes.add(_NO_VALUE)
            return None
        return None if index is None else whole(index, standard.NO_VALUE) - standard.INDEX_OF_0_DBM
