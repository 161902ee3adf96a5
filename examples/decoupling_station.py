"""A base station that measures 28 GHz only when it is asked to."""

from toy_radio import walk

import semiblind

with semiblind.Client("decoupling") as client:
    for ue in walk():
        mmwave = ue.measure(ghz=28) if client.must_measure("square", ue.name) else None
        decision = client.ask(cluster="square", ue=ue.name, sub6=ue.measure(ghz=2.6), mmwave=mmwave)
        print(ue.name, decision["source"], "downlink:", decision["downlink"], flush=True)
