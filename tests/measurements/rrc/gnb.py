"""Builds a gNB's log by hand, without the project's own writer."""

import json
from datetime import datetime, timedelta

import numpy as np

LOW, OTHER_LOW, FR2 = 632628, 520110, 2079167
PERIODIC = {"periodical": {"reportInterval": "ms1024", "reportAmount": "infinity"}}
A3 = {"eventTriggered": {"eventId": {"eventA3": {}}, "reportAmount": "infinity"}}
NOISE = "2026-05-04T08:59:59.000000 [PHY     ] [I] [  10.1] PUCCH: rnti=0x4601 sinr=21.0dB\n"


def a4(threshold_dbm):
    event = {"a4-Threshold": {"rsrp": threshold_dbm + 156}, "timeToTrigger": "ms100"}
    repeats = {"reportInterval": "ms1024", "reportAmount": "infinity"}
    return {"eventTriggered": {"eventId": {"eventA4": event}, **repeats}}


def line(time_s, text, content=None):
    stamp = (datetime(2026, 5, 4, 9) + timedelta(seconds=time_s)).isoformat(timespec="microseconds")
    ending = "" if content is None else f": {json.dumps(content, indent=2)}"
    return f"{stamp} [RRC     ] [D] {text}{ending}\n"


def sender(ue):
    return f"ue={ue} c-rnti={0x4601 + ue:#x}:"


def message(time_s, ue, channel, name, body):
    content = [{f"{channel}-Message": {"message": {"c1": {name: body}}}}]
    start = line(time_s, f"{sender(ue)} Rx SRB1 {channel} {name} (9 B)")
    return start + line(time_s, f"{sender(ue)} Containerized {name}", content) + NOISE


def as_released(log):
    return log.replace('"setup": ', "")


def arrive(time_s, ue, arfcns):
    """The target's log of a hand-over between gNBs. Measurement id N is on the Nth frequency."""
    from pycrate_asn1dir.RRCNR import NR_RRC_Definitions

    config = measure(arfcns)
    del config["reportConfigToAddModList"]
    for each in config["measObjectToAddModList"]:
        rest = {"referenceSignalConfig": {}, "quantityConfigIndex": 1, "offsetMO": {}}
        each["measObject"] = "measObjectNR", each["measObject"]["measObjectNR"] | rest
    fields = "rrcReconfiguration", {"measConfig": config}
    value = {"rrc-TransactionIdentifier": 0, "criticalExtensions": fields}
    command = {"handoverCommandMessage": NR_RRC_Definitions.RRCReconfiguration.to_uper(value).hex()}
    content = {"criticalExtensions": {"c1": {"handoverCommand": command}}}
    return line(time_s, f"{sender(ue)} Containerized RRCHandoverCommand", content)


def cell(pci, index, beams=None):
    result = {"cellResults": {"resultsSSB-Cell": {"rsrp": index, "rsrq": 60}}}
    if beams:
        listed = [{"ssb-Index": ssb, "ssb-Results": {"rsrp": v}} for ssb, v in beams.items()]
        result["rsIndexResults"] = {"resultsSSB-Indexes": listed}
    return {"measResult": result} | ({} if pci is None else {"physCellId": pci})


def report(time_s, ue, meas_id, serving, *neighbours, secondary=None):
    cells = enumerate(filter(None, [serving, secondary]))
    listed = [{"servCellId": index, "measResultServingCell": each} for index, each in cells]
    results = {"measId": meas_id, "measResultServingMOList": listed}
    if neighbours:
        results["measResultNeighCells"] = {"measResultListNR": neighbours}
    body = {"criticalExtensions": {"measurementReport": {"measResults": results}}}
    return message(time_s, ue, "UL-DCCH", "measurementReport", body)


def measure(arfcns, triggers=None):
    """Measurement id N is on the Nth frequency."""
    ids = range(1, len(arfcns) + 1)
    kinds = triggers or [PERIODIC] * len(arfcns)
    return {
        "measObjectToAddModList": [
            {"measObjectId": n + 10, "measObject": {"measObjectNR": {"ssbFrequency": arfcn}}}
            for n, arfcn in zip(ids, arfcns, strict=True)
        ],
        "reportConfigToAddModList": [
            {"reportConfigId": n + 20, "reportConfig": {"reportConfigNR": {"reportType": kind}}}
            for n, kind in zip(ids, kinds, strict=True)
        ],
        "measIdToAddModList": [
            {"measId": n, "measObjectId": n + 10, "reportConfigId": n + 20} for n in ids
        ],
    }


def transaction(time_s, ue, channel, name, number, fields):
    body = {"rrc-TransactionIdentifier": number, "criticalExtensions": {name: fields}}
    return message(time_s, ue, channel, name, body)


def configure(time_s, ue, config, number=0, **extension):
    fields = {"measConfig": config, "nonCriticalExtension": extension}
    return transaction(time_s, ue, "DL-DCCH", "rrcReconfiguration", number, fields)


def hand_over(time_s, ue, number=0):
    return configure(time_s, ue, {}, number, masterCellGroup="0000")


def confirm(time_s, ue, number=0):
    return transaction(time_s, ue, "UL-DCCH", "rrcReconfigurationComplete", number, {})


def set_up(time_s, ue):
    return transaction(time_s, ue, "DL-CCCH", "rrcSetup", 0, {})


def by_name(names, rows):
    return [{n: v for n, v in zip(names, row, strict=True) if not np.isnan(v)} for row in rows]


def beams_of(recording):
    return by_name(recording.beams, recording.rsrp_dbm)


def aps_of(levels):
    """None for a row in which the band was not measured."""
    rows = by_name(levels.aps, levels.rsrp_dbm)
    measured = map(bool, rows) if levels.measured is None else levels.measured
    return [row if was else None for row, was in zip(rows, measured, strict=True)]
