"""Valid messages to start from."""

import itertools

import numpy as np

_numbers = itertools.count()


def report(cluster="centre", **fields):
    sub6 = {"k_db": [28.4, 21.4, None], "rsrp_dbm": [-86.0, -108.7, None]}
    basics = {"id": f"r{next(_numbers)}", "time": 1.5, "cluster": cluster, "ue": "ue-7"}
    return basics | {"sub6": sub6} | fields


def request(site="s0", **fields):
    basics = {"id": f"q{next(_numbers)}", "time": 1.5, "site": site, "ue": "ue-3"}
    return basics | {"serving_beam": f"{site}/5", "serving_rsrp_dbm": -97.0} | fields


def feedback(site="s0", rsrp_dbm=None, **fields):
    asked = request(site, **fields)
    answer = {key: asked[key] for key in ("id", "time", "site", "ue")}
    answer |= {"beams": [], "scores": [], "model_version": 0, "sweep": "training", "source": "none"}
    measured = {"s1/4": -91.0, "s0/6": -95.5} if rsrp_dbm is None else rsrp_dbm
    return {"request": asked, "candidates": answer, "rsrp_dbm": measured}


def dual_band_reports(count, cluster="centre", aps=3, seed=0, **fields):
    """All four classes, where 28 GHz is 2.6 GHz shifted by offsets unlike the paper's."""
    rng = np.random.default_rng(seed)
    k_db, rsrp_dbm = rng.normal(0, 12, (count, aps)), rng.normal(-105, 8, (count, aps))
    return [
        report(
            cluster,
            sub6={"k_db": k.tolist(), "rsrp_dbm": rsrp.tolist()},
            mmwave={"k_db": (k - 6).tolist(), "rsrp_dbm": (rsrp - 16).tolist()},
            **fields,
        )
        for k, rsrp in zip(k_db, rsrp_dbm, strict=True)
    ]


def sweeps(count, site="s0", seed=0):
    """Feedback on 12 beams along a street, the best being the one nearest to the UE."""
    positions = np.random.default_rng(seed).uniform(0, 120, count).tolist()
    return [
        feedback(site, {f"s1/{n}": -80 - abs(x - 10 * n) / 2 for n in range(12)}, x_m=x, y_m=0.0)
        for x in positions
    ]
