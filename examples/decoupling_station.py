"""A base station that measures 28 GHz only when it is asked to, or when a UE is on that band."""

from toy_radio import walk

import semiblind

with semiblind.Client("decoupling") as client:
    for ue in walk():
        measures = ue.on_mmwave or client.must_measure("square", ue.name)
        bands = {"sub6": ue.measure(ghz=2.6), "mmwave": ue.measure(ghz=28) if measures else None}
        decision = client.ask(cluster="square", ue=ue.name, on_mmwave=ue.on_mmwave, **bands)
        ue.on_mmwave = "mmwave" in (decision["uplink"]["band"], decision["downlink"]["band"])
        print(ue.name, decision["source"], "downlink:", decision["downlink"], flush=True)
