"""The beam study, and the words of its report."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from semiblind.measurements.recordings import BeamRecording
from semiblind.models.beams.settings import BeamSettings
from semiblind.studies.beams import strategies
from semiblind.studies.beams.features import SMALLER_TREES, Finding
from semiblind.studies.beams.pictures import correlation_picture, curves_picture, importance_picture
from semiblind.studies.beams.results import Results, run_experiments
from semiblind.studies.beams.scoring import BLOCKS, MEAN_UP_TO, Score
from semiblind.studies.beams.settings import StudySettings
from semiblind.studies.beams.subject import Subject, choose_subject
from semiblind.studies.report import Block, Exhibit, Report, counted

_THESIS = (
    "Ekman, Machine Learning for Beam Based Mobility Optimization in NR, 2017. Every figure here "
    "is ours; only its abstract's finding is compared"
)
_NAMES = {
    "overlap": "Beam overlap",
    "average_rsrp": "Average RSRP",
    "extra_trees": "Extra trees",
    "random_forest": "Random forest",
    "multi_target": "One multi-target forest",
    "single_target": "A forest for each beam",
    "virtualised": "Feature vector virtualisation",
    "network": "One for the network",
    "site": "One for each site",
    "serving_beam": "One for each serving beam",
    "sweeps_only": "Left out: sweeps only",
    "weak": "As not heard",
    "beam_mean": "The beam's mean",
    "similar_sweeps": "From similar sweeps",
    "primary": "Primary",
    "distance": "Plus distance",
    "position": "Plus distance and position",
    "all": "All features",
    "thesis": "Random forest, class",
    "default": "Default forest",
}


class Study:
    def __init__(self, recording: BeamRecording, settings: StudySettings, scenario: object) -> None:
        self._subject, self._settings = choose_subject(recording, settings), settings

    def run(self) -> tuple[Results, Report]:
        subject, learner = self._subject, self._settings.learner()
        results = run_experiments(subject, self._settings)
        sections: dict[str, list[Block]] = {
            "Summary": [_summary(results), *_verdict(results)],
            "Forests against the baselines": _baselines(results),
            "Forests and targets": _forests(results),
            "Ways to regress many beams": _strategies(results, learner),
            "How many models": _groupings(results),
            "Unmeasured beams": _imputation(results, learner),
            "Features": _features(results, learner),
            "Beam correlation": [correlation_picture(subject)],
        }
        facts = _facts(subject, results, self._settings)
        return results, Report("beams", "Beam study", facts, sections, _notes(subject))


def _summary(results: Results) -> Exhibit:
    scores = _headline(results) | _named(results.baselines)
    caption = (
        f"On {results.test_rows:,} later rows. Top K is the hit rate: how often the first K "
        "candidates hold the best beam. The loss is by how much the best of them is weaker."
    )
    return _table("summary", caption, scores)


def _verdict(results: Results) -> list[str]:
    """Whether the abstract's finding holds on these rows, for each of the two forests."""
    parts = [
        "The thesis's abstract finds that with the serving beam and its RSRP alone a forest does "
        "no better than the baselines, and that with distance it beats them."
    ]
    parts += [f"{_NAMES[name]}: {_judged(finding)}." for name, finding in results.finding.items()]
    return parts


def _judged(finding: Finding) -> str:
    overall = {
        True: "it holds here",
        False: "it does not hold here",
        None: "only half can be checked",
    }
    primary = "do no better" if finding.primary_no_better else "already beat the baselines"
    distance = {
        True: "with distance the forest beats them",
        False: "with distance the forest does not clearly beat them",
        None: "the rows give no distance",
    }
    return (
        f"{overall[finding.holds]}. Those two features {primary}, "
        f"and {distance[finding.distance_beats_baselines]}"
    )


def _facts(subject: Subject, results: Results, settings: StudySettings) -> dict[str, str]:
    rows = (
        f"the first {results.training_rows:,} train, and the next {results.test_rows:,} are scored"
    )
    if silent := subject.rows_taken - results.training_rows - results.test_rows:
        rows += f". {silent:,} have no value for a beam other than the serving one"
    if subject.partial_rows:
        rows += f". {subject.partial_rows:,} measured only a few beams, and are left out"
    if later := results.rows - subject.partial_rows - subject.rows_taken:
        rows += f". The last {later:,} are not studied (--rows, or too many rows for so many beams)"
    return {
        "Data": subject.recording.source or "The emulator",
        "Rows": f"{results.rows:,}: {rows}",
        "Network": f"{counted(results.beams, 'beam')}, {counted(results.sites, 'serving site')}",
        "Seed": str(settings.seed),
        "Thesis": _THESIS,
    }


def _notes(subject: Subject) -> list[str]:
    recording, notes = subject.recording, list(subject.recording.notes)
    if not recording.has_serving:
        notes.append(
            "In this study every row is a sweep, so the serving beam is the best of the UE's row "
            "before. Only a UE that sweeps knows that; `semiblind evaluate` has no such help."
        )
    if recording.reported == "strongest":
        notes.append(
            "Rows hold only the strongest beams. Any other counts as just below the weakest of "
            "them, so the RSRP loss is an estimate."
        )
    choices = len(subject.split.test.beams) - 1
    if choices <= MEAN_UP_TO:
        notes.append(
            f"Beside the serving beam there {'is' if choices == 1 else 'are'} only "
            f"{counted(choices, 'beam')} to choose from, so offering {choices} or more cannot miss."
        )
    return notes


def _named(scores: Mapping[Any, Score]) -> dict[str, Score]:
    return {_NAMES[key]: score for key, score in scores.items()}


def _headline(results: Results) -> dict[str, Score]:
    thesis = results.forests["random_forest"]
    return {
        _NAMES["default"]: results.groupings["site"],
        "Random forest, class": thesis["class"],
        "Random forest, rsrp": thesis["rsrp"],
    }


def _table(name: str, caption: str, scores: Mapping[str, Score]) -> Exhibit:
    rows = [
        {"Model": label}
        | {f"Top {k}": score["hit_rate"][k] for k in ("1", "3", "8")}
        | {f"Top {k} loss (dB)": score["rsrp_loss_db"][k] for k in ("1", "8")}
        | {"Top 8 between sites": score["between_sites"]["hit_rate"].get("8")}
        for label, score in scores.items()
    ]
    return Exhibit(name, caption, pd.DataFrame(rows))


def _compared(
    name: str, caption: str, scores: Mapping[str, Score], references: Mapping[str, Score]
) -> list[Block]:
    return [
        curves_picture(name, caption, scores, references),
        _table(f"{name}-table", "The same at a few values of K.", scores),
    ]


def _baselines(results: Results) -> list[Block]:
    between = results.groupings["site"]["between_sites"]["sweeps"]
    return [
        "Models are fitted once, on whole sweeps of the earlier rows, with one for each serving "
        "site unless a section says otherwise. A hit is when one of the K candidates is as strong "
        "as the best beam other than the serving one. The RSRP loss is that beam's RSRP minus the "
        f"best of the K. In {between:,} test rows the best beam belongs to another site; the "
        "tables give their hit rate apart.",
        "These are the forests alone, as in the thesis. The live app also remembers what each UE "
        "measured before, which `semiblind evaluate` scores.",
        "The baselines are reconstructed from their names. Given the serving beam, beam overlap "
        "ranks beams by how often they were the best, and average RSRP by their mean. A site or "
        "serving beam with no training row is answered by the whole network's beam overlap.",
        curves_picture(
            "baselines", "With all features.", _headline(results), _named(results.baselines)
        ),
    ]


def _forests(results: Results) -> list[Block]:
    scores = {
        f"{_NAMES[kind]}, {target}": score
        for kind, targets in results.forests.items()
        for target, score in targets.items()
    }
    return [
        "The class target is the thesis's multi-class classification: which beam is best. The rsrp "
        "target is its multi-target regression: every beam's level. The soft target is ours: a "
        "softmax of the levels, so that a near miss counts. All are pruned as in the live app.",
        *_compared("forests", "Two kinds of forest, three targets.", scores, {}),
    ]


def _strategies(results: Results, learner: BeamSettings) -> list[Block]:
    ways, baselines = _named(results.strategies), _named(results.baselines)
    return [
        "RSRP can be regressed by one forest with many outputs, by a single-target forest for each "
        "beam, or by one forest that takes the beam's number as a feature, on a copy of each row "
        f"for each beam. Each forest has {min(learner.trees, strategies.TREES)} unpruned extra "
        f"trees, and ranks the beams that were most often best, {strategies.DESTINATIONS} at most.",
        *_compared("strategies", "The thesis's section 4.3.2.", ways, baselines),
    ]


def _groupings(results: Results) -> list[Block]:
    return [
        "The live app keeps a model for each site. The network's one forest is allowed as many "
        "leaves as those have together, although it may then outgrow a Kafka record.",
        *_compared(
            "models", "The default forest.", _named(results.groupings), _named(results.baselines)
        ),
    ]


def _imputation(results: Results, learner: BeamSettings) -> list[Block]:
    blocks: list[Block] = [
        f"A live site does not see whole sweeps. Here a site's first {learner.warmup_sweeps} "
        f"training rows (at most a third) and a random {learner.sweep_share:.0%} of the rest stay "
        f"whole. The others keep only the {learner.max_candidates} beams that a forest of those "
        "first rows offers, and the rest is filled in. The live app takes it from similar sweeps."
    ]
    for target, ways in results.imputation.items():
        whole = {"Every beam measured": results.forests[learner.forest][target]}
        blocks += _compared(f"imputation-{target}", f"The {target} target.", _named(ways), whole)
    return blocks


def _features(results: Results, learner: BeamSettings) -> list[Block]:
    sizes = ", ".join(map(str, SMALLER_TREES))
    blocks: list[Block] = [
        "The primary features are the serving beam and its RSRP. Large trees overfit so few, so "
        f"each set gets {sizes} or {learner.max_leaves} leaves a tree, whichever does best on the "
        "latest quarter of the training rows. A set is left out if the rows lack what it adds."
    ]
    rows, baselines = [], _named(results.baselines)
    for name, sets in results.feature_sets.items():
        caption = f"{_NAMES[name]}, by feature set."
        blocks.append(curves_picture(f"features-{name}", caption, _named(sets), baselines))
        for key, each in sets.items():
            figures = each["max_leaves"], each["hit_rate"]["3"], *dict(each["lead"]).values()
            rows.append([_NAMES[name], _NAMES[key], *figures])
    caption = (
        f"The lead in hit rate over the better baseline, averaged over K = 1 to {MEAN_UP_TO}, with "
        f"a 95% interval from {BLOCKS} consecutive blocks of test rows. A forest beats the "
        "baselines if the whole interval lies above zero."
    )
    columns = ["Forest", "Features", "Leaves", "Top 3", "Lead", "Lead, at least", "Lead, at most"]
    blocks += [Exhibit("finding", caption, pd.DataFrame(rows, columns=columns)), *_verdict(results)]
    return blocks + ([importance_picture(results.importance)] if results.importance else [])
