"""Stands in for the radio in the two short base stations: 20 UEs that walk round a square."""

import math
import random
from collections.abc import Iterator

APS = {"pci-12": (0, 0), "pci-40": (200, 0), "pci-71": (0, 200), "pci-93": (200, 200)}
BEARINGS_DEG = {f"square/{beam}": 3 * beam for beam in range(32)}
MARGIN_DB = 1


class Ue:
    def __init__(self, number: int) -> None:
        self.name, self.beam = f"ue-{number}", "square/16"
        self.on_mmwave = False
        self._angle, self._radius_m = random.uniform(0, math.tau), random.uniform(30, 95)

    def walk(self) -> None:
        self._angle += 2 / self._radius_m
        self.x_m = 100 + self._radius_m * math.cos(self._angle)
        self.y_m = 100 + self._radius_m * math.sin(self._angle)

    def measure(self, ghz: float) -> dict[str, dict[str, float]]:
        """The three strongest cells of a band, by name."""
        levels = {ap: self._rsrp_dbm(place, ghz) for ap, place in APS.items()}
        return {"rsrp_dbm": dict(sorted(levels.items(), key=lambda each: -each[1])[:3])}

    def measure_beams(self, beams: list[str] | None = None) -> dict[str, float]:
        """These beams of the site in the corner, or else all of them."""
        bearing_deg = math.degrees(math.atan2(self.x_m, self.y_m))
        level = self._rsrp_dbm((0, 0), 2.6)
        return {b: level - abs(bearing_deg - BEARINGS_DEG[b]) for b in beams or BEARINGS_DEG}

    def hand_over(self, levels: dict[str, float]) -> None:
        """To the best of these, which hold the serving beam, if that is clearly better."""
        best = max(levels, key=levels.__getitem__)
        if levels[best] > levels[self.beam] + MARGIN_DB:
            self.beam = best

    def _rsrp_dbm(self, place: tuple[float, float], ghz: float) -> float:
        metres = math.dist((self.x_m, self.y_m), place)
        return round(-21 - 20 * math.log10(ghz) - 32 * math.log10(metres) + random.gauss(0, 0.5), 1)


def walk(steps: int = 300) -> Iterator[Ue]:
    """Each UE in turn, two metres further each time."""
    for ue in [Ue(number) for number in range(20)] * steps:
        ue.walk()
        yield ue
