"""A base station that measures only the beams that it is offered, and hands over to the best."""

from toy_radio import walk

import semiblind

with semiblind.Client("beams") as client:
    for ue in walk():
        own = ue.measure_beams([ue.beam])
        serving = {"serving_beam": ue.beam, "serving_rsrp_dbm": own[ue.beam]}
        answer = client.ask(site="square", ue=ue.name, x_m=ue.x_m, y_m=ue.y_m, **serving)
        levels = ue.measure_beams(None if answer["sweep"] else answer["beams"])
        # This also sends the time, and carries the strongest levels into the UE's next request.
        client.feed_back(answer, levels, reported="all" if answer["sweep"] else "offered")
        ue.hand_over(own | levels)
        print(ue.name, answer["source"], len(levels), "beams measured, now on", ue.beam, flush=True)
