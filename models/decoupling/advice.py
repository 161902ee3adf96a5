"""Names the AP for each link of a decision."""

from collections.abc import Collection

from semiblind.contracts.decoupling import Link, Measurement
from semiblind.contracts.limits import MAX_APS
from semiblind.models.decoupling.features import NO_AP, Batch
from semiblind.models.decoupling.samples import Ap, strongest

# Decisions share these objects. The last entry serves NO_AP.
_POSITIONS = [*range(MAX_APS), None]
_SUB6 = [Link(band="sub6", ap=ap) for ap in _POSITIONS]
_MMWAVE = [Link(band="mmwave", ap=ap) for ap in _POSITIONS]


class Partners:
    """The 28 GHz AP to advise for a named 2.6 GHz one, as the bands may have different names."""

    def __init__(self) -> None:
        self.by_name: dict[str, Ap] = {}
        self._known: set[Ap] = set()
        """At 28 GHz."""
        self.names_differ = False
        """True while no name has been seen in both bands."""

    def learn(self, sub6: Measurement, mmwave: Measurement, best: Ap | None) -> None:
        """A name known at 28 GHz stands for itself. Any other, for the AP that was best there
        when it last was the best at 2.6 GHz."""
        rsrp_dbm, by_name = sub6["rsrp_dbm"], self.by_name
        if not isinstance(rsrp_dbm, dict) or best is None:
            return
        names = mmwave["rsrp_dbm"]
        aps: Collection[Ap] = range(len(names)) if isinstance(names, list) else names
        if not self._known:
            self.names_differ = True
        self.names_differ = self.names_differ and rsrp_dbm.keys().isdisjoint(aps)
        if not self._known.issuperset(aps):
            if len(self._known) > MAX_APS:
                self._known.clear()
            self._known.update(aps)
            by_name |= {ap: ap for ap in aps if isinstance(ap, str)}
        if self._known.issuperset(rsrp_dbm):
            return
        if isinstance(name := strongest(rsrp_dbm)[1], str) and name not in self._known:
            by_name[name] = best
        while len(by_name) > 2 * MAX_APS:
            del by_name[next(iter(by_name))]

    def advice(self, batch: Batch, best: int) -> Ap | None:
        """For an entry of `batch.best`."""
        if best < MAX_APS:
            return None if best == NO_AP else best
        name = batch.names[best - MAX_APS]
        return self.by_name.get(name, None if self.names_differ else name)

    def mmwave_link(self, batch: Batch, best: int) -> Link:
        """A blind link on 28 GHz, for an entry of `batch.best`."""
        if best < MAX_APS:
            return _MMWAVE[best]
        return {"band": "mmwave", "ap": self.advice(batch, best)}


def sub6_link(batch: Batch, best: int) -> Link:
    """For an entry of `batch.best`."""
    return _SUB6[best] if best < MAX_APS else {"band": "sub6", "ap": batch.names[best - MAX_APS]}
