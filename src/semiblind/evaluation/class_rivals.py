"""Simple rules for decoupling that spend the learner's share of measurements in their own way."""

from collections import Counter, defaultdict

import pandas as pd


def rival_classes(rows: pd.DataFrame, share: float) -> dict[str, list[int]]:
    """Each row's class by the UE's last measured class, and by its cluster's commonest.

    They see the whole training window, as the learner did, and then each UE's first report and
    an evenly spaced `share` of the rest. A row is answered before it is measured.
    """
    last: dict[tuple[str, str], int] = {}
    credit: dict[tuple[str, str], float] = defaultdict(lambda: 1.0)
    counts: dict[str, Counter[int]] = defaultdict(Counter)
    commonest: dict[str, int] = {}
    answers: dict[str, list[int]] = {"last_class": [], "commonest_class": []}
    columns = (rows[name].tolist() for name in ("cluster", "ue", "true_class", "after_window"))
    for cluster, name, truth, after_window in zip(*columns, strict=True):
        ue, usual = (cluster, name), commonest.get(cluster, 1)
        answers["last_class"].append(last.get(ue, usual))
        answers["commonest_class"].append(usual)
        credit[ue] = credit[ue] + share if after_window else 1.0
        if truth and credit[ue] >= 1:
            credit[ue] -= 1
            last[ue] = truth
            counts[cluster][truth] += 1
            if counts[cluster][truth] > counts[cluster][usual]:
                commonest[cluster] = truth
    return answers
