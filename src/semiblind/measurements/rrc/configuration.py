"""A UE's measurement configuration, which alone says on what frequency a report was measured."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from semiblind.measurements.rrc import asn1
from semiblind.measurements.rrc.messages import whole
from semiblind.measurements.rrc.standard import FIRST_FR2_ARFCN, INDEX_OF_0_DBM, MAX_ARFCN

UNKNOWN = 0
"""In place of an NR-ARFCN."""
SILENCE_DBM = -120
"""A UE that must keep reporting any cell above this level, and reports none, hears nothing."""

_MAX_ID = 64
_UNITS_S = {"ms": 0.001, "min": 60}


class Trigger(NamedTuple):
    """When a UE sends the reports of one report configuration."""

    periodic: bool
    silence_s: float | None = None
    """After so long without a report nothing is heard. None: silence says nothing."""


class Task(NamedTuple):
    """What one measurement id stands for."""

    arfcn: int
    trigger: Trigger = Trigger(periodic=True)


@dataclass(frozen=True)
class Configuration:
    """What the UE keeps as VarMeasConfig (TS 38.331, 5.5.2)."""

    objects: dict[int, int | None] = field(default_factory=dict)
    """The SSB frequency of each measurement object; None for LTE and other radios."""
    triggers: dict[int, Trigger] = field(default_factory=dict)
    links: dict[int, tuple[int, int]] = field(default_factory=dict)
    """By measurement id: its object and its report configuration."""
    serving_objects: dict[int, int] = field(default_factory=dict)
    """By serving cell index, of which 0 is the primary cell."""

    def changed(self, fields: Any) -> "Configuration":
        """After the fields of an RRCReconfiguration or an RRCResume."""
        extension = fields.get("nonCriticalExtension", {})
        old = Configuration() if "fullConfig" in fields or "fullConfig" in extension else self
        given = fields.get("measConfig", {})
        objects = _without(old.objects, given.get("measObjectToRemoveList", ()))
        triggers = _without(old.triggers, given.get("reportConfigToRemoveList", ()))
        links = {
            id_: link
            for id_, link in _without(old.links, given.get("measIdToRemoveList", ())).items()
            if link[0] in objects and link[1] not in given.get("reportConfigToRemoveList", ())
        }
        for each in given.get("measObjectToAddModList", ()):
            id_, nr = whole(each["measObjectId"], _MAX_ID), each["measObject"].get("measObjectNR")
            arfcn = None if nr is None else nr.get("ssbFrequency", objects.get(id_))
            objects[id_] = arfcn and whole(arfcn, MAX_ARFCN)
        for each in given.get("reportConfigToAddModList", ()):
            triggers[whole(each["reportConfigId"], _MAX_ID)] = _trigger(each["reportConfig"])
        for each in given.get("measIdToAddModList", ()):
            link = whole(each["measObjectId"], _MAX_ID), whole(each["reportConfigId"], _MAX_ID)
            links[whole(each["measId"], _MAX_ID)] = link
        return Configuration(objects, triggers, links, _serving(old.serving_objects, fields))

    @cached_property
    def tasks(self) -> dict[int, Task]:
        """By measurement id, for those on NR."""
        return {
            id_: Task(arfcn, self.triggers.get(report_id, Trigger(periodic=True)))
            for id_, (object_id, report_id) in self.links.items()
            if (arfcn := self.objects.get(object_id))
        }

    @cached_property
    def frequencies(self) -> frozenset[int]:
        """Of all NR measurement objects."""
        return frozenset(filter(None, self.objects.values()))

    @cached_property
    def reported_frequencies(self) -> frozenset[int]:
        """Those for which reports are due."""
        return frozenset(task.arfcn for task in self.tasks.values())

    @cached_property
    def periodic_frequencies(self) -> frozenset[int]:
        """Those that are reported whatever is heard."""
        return frozenset(task.arfcn for task in self.tasks.values() if task.trigger.periodic)

    @cached_property
    def mmwave_silence_s(self) -> float | None:
        """After so long without a report from FR2, nothing is heard there."""
        mmwave = (task for task in self.tasks.values() if task.arfcn >= FIRST_FR2_ARFCN)
        return max(filter(None, (task.trigger.silence_s for task in mmwave)), default=None)

    def serving_frequency(self, index: int) -> tuple[int, bool]:
        """A serving cell's frequency, and whether it had to be guessed.

        OCUDU allows periodic reports only for the serving cell, so there the guess is right.
        """
        if arfcn := self.objects.get(self.serving_objects.get(index, -1)):
            return arfcn, False
        if index == 0:
            likely = self.periodic_frequencies or self.frequencies
            return min(likely, default=UNKNOWN), len(self.frequencies) > 1
        others = self.frequencies - {self.serving_frequency(0)[0]}
        return (min(others), True) if len(others) == 1 else (UNKNOWN, False)


def cell_group(fields: Any) -> Any:
    """The master cell group among a message's fields, decoded or not; None if there is none."""
    extension = fields.get("nonCriticalExtension", {})
    return fields.get("masterCellGroup") or extension.get("masterCellGroup")


def _without(entries: dict[int, Any], removed: Any) -> dict[int, Any]:
    return {id_: entry for id_, entry in entries.items() if id_ not in removed}


def _serving(before: dict[int, int], fields: Any) -> dict[int, int]:
    given = cell_group(fields) or {}
    if isinstance(given, str):
        group = asn1.decode_octets("CellGroupConfig", given) if asn1.installed() else {}
    else:
        group = given.get("CellGroupConfig", {})
    cells = {0: group.get("spCellConfig", {}).get("spCellConfigDedicated", {})}
    for cell in group.get("sCellToAddModList", ()):
        cells[cell["sCellIndex"]] = cell.get("sCellConfigDedicated", {})
    return _without(before, group.get("sCellToReleaseList", ())) | {
        index: cell["servingCellMO"] for index, cell in cells.items() if "servingCellMO" in cell
    }


def _trigger(config: Any) -> Trigger:
    kind = config.get("reportConfigNR", {}).get("reportType", {})
    event = kind.get("eventTriggered", {})
    a4 = event.get("eventId", {}).get("eventA4", {})
    threshold = a4.get("a4-Threshold", {}).get("rsrp", INDEX_OF_0_DBM)
    if threshold - INDEX_OF_0_DBM > SILENCE_DBM or event["reportAmount"] != "infinity":
        return Trigger(periodic="periodical" in kind)
    return Trigger(False, 2 * _seconds(event["reportInterval"]) + _seconds(a4["timeToTrigger"]))


def _seconds(duration: str) -> float:
    """As in `ms1024` and `min6`."""
    unit = duration.rstrip("0123456789")
    return int(duration.removeprefix(unit)) * _UNITS_S[unit]
