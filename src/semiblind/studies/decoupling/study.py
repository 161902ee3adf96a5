"""The decoupling study, and the words of its report."""

from operator import itemgetter

import pandas as pd

from semiblind.measurements.recordings import DecouplingRecording
from semiblind.models.decoupling.paper import PAPER_C, PAPER_GAMMA
from semiblind.producers.scenario import DecouplingScenario
from semiblind.studies.decoupling.algorithm_1 import (
    CLAIMED_ACCURACY,
    CLAIMED_TRAINING_ROWS,
    KERNELS,
    SUCCESS_ACCURACY,
)
from semiblind.studies.decoupling.curve_pictures import curve_picture, stream_picture
from semiblind.studies.decoupling.data_pictures import (
    CLASS_NAMES,
    layout_picture,
    pca_picture,
    regions_picture,
)
from semiblind.studies.decoupling.results import Results, run_experiments
from semiblind.studies.decoupling.settings import StudySettings
from semiblind.studies.decoupling.stream import POLICIES, RIVALS
from semiblind.studies.decoupling.subject import Subject, choose_subject
from semiblind.studies.report import Block, Exhibit, Report, counted

MOSTLY = 0.9

_PAPER = (
    "Chergui et al., Classification Algorithms for Semi-Blind Uplink/Downlink Decoupling in "
    "Sub-6 GHz/mmWave 5G Networks, 2018"
)


class Study:
    """`scenario` is the one that was emulated, if any."""

    def __init__(
        self,
        recording: DecouplingRecording,
        settings: StudySettings,
        scenario: DecouplingScenario | None,
    ) -> None:
        self._subject = choose_subject(recording, settings.cluster, settings.learner())
        self._settings, self._scenario = settings, scenario

    def run(self) -> tuple[Results, Report]:
        subject, settings = self._subject, self._settings
        results = run_experiments(subject, settings)
        layout = [layout_picture(self._scenario, subject.cluster)] if self._scenario else []
        sections: dict[str, list[Block]] = {
            "Summary": [_summary(results), *_doubts(results)],
            "The data": [*layout, *_data(subject, results, settings)],
            "Algorithm 1: the SVM": _algorithm_1(results),
            "Algorithm 2: fixed thresholds": _algorithm_2(subject, results),
            "Ours: stream order": _stream(results, settings),
        }
        facts, notes = _facts(subject, settings), subject.recording.notes
        return results, Report("decoupling", "Decoupling study", facts, sections, notes)


def _facts(subject: Subject, settings: StudySettings) -> dict[str, str]:
    recording, unlabelled = subject.recording, len(subject.recording) - len(subject.classes)
    rows = f"{len(recording):,}, from {counted(len(set(recording.ue)), 'UE')}"
    if unlabelled:
        rows += f". {unlabelled:,} have no class, so they are neither learned from nor scored"
    found = {"Data": recording.source or "The emulator", "Rows": rows}
    if subject.rows_elsewhere:
        found["Cluster"] = (
            f"{subject.cluster}. The {subject.rows_elsewhere:,} rows of other clusters are not "
            "studied; choose one with --cluster"
        )
    return found | {"Seed": str(settings.seed), "Paper": _PAPER}


def _summary(results: Results) -> Exhibit:
    claim, protocol = results.claim, results.protocol

    def svm(kernel: str, size: int, shuffles: int, accuracy: float) -> list[object]:
        name = f"{KERNELS[kernel]} kernel, {size:,} rows, {counted(shuffles, 'shuffle')}"
        return [f"Algorithm 1, {name}", accuracy]

    rows = [
        svm(kernel, size, protocol.shuffles, curve[size].accuracy)
        for kernel, curve in results.curves.items()
        for size in dict.fromkeys([claim.training_rows, protocol.training_rows])
    ]
    rows.insert(1, svm("rbf", claim.training_rows, claim.shuffles, claim.accuracy))
    rows += [
        ["Algorithm 1's test rows, fixed thresholds", protocol.baseline_accuracy],
        ["Algorithm 1's test rows, commonest class", protocol.commonest_class_accuracy],
        ["Algorithm 2, fixed thresholds on all rows", results.thresholds.accuracy],
    ]
    default = ("probes", StudySettings().learner().mmwave_budget)
    for point in results.stream.points:
        if point.policy == "paper" or (point.policy, point.budget) == default:
            name = f"{POLICIES[point.policy].lower()}, measuring {point.mmwave_share:.1%}"
            rows.append([f"Stream order, {name}", point.accuracy])
        if (point.policy, point.budget) == default:
            rival = max(RIVALS, key=point.rivals.__getitem__)
            name = f"Stream order, best simple rule at that cost: {RIVALS[rival].lower()}"
            rows.append([name, point.rivals[rival]])
    caption = "Accuracy of the class from 2.6 GHz alone. Each section says which rows it scores."
    return Exhibit("summary", caption, pd.DataFrame(rows, columns=["Experiment", "Accuracy"]))


def _doubts(results: Results) -> list[str]:
    usual, count = max(results.class_counts.items(), key=itemgetter(1))
    share, found = count / results.labelled_rows, []
    if share >= MOSTLY:
        found.append(f"Always answering class {usual} scores {share:.3f}, so these mean little.")
    return found if results.stream.points else [*found, _too_few(results, "Stream order")]


def _too_few(results: Results, what: str) -> str:
    stream = results.stream
    return (
        f"{what} is left out, because the rows are too few: {stream.scored_rows:,} of the "
        f"{stream.rows:,} played could be scored, and it takes {stream.scored_rows_needed:,} or "
        "more to outweigh chance and the training window. --rows sets the most that are played."
    )


def _data(subject: Subject, results: Results, settings: StudySettings) -> list[Block]:
    rule = (
        f"The uplink takes 28 GHz when the highest K there exceeds {settings.uplink_k_db:g} dB "
        f"(without K, when the highest RSRP exceeds {settings.uplink_rsrp_dbm:g} dBm), and the "
        f"downlink when the highest RSRP exceeds {settings.downlink_rsrp_dbm:g} dBm."
    )
    if subject.mmwave is None:
        rule += " This file has no 28 GHz values, so the classes are those of its Class column."
    elif subject.relabelled_rows:
        rule += (
            f" The file's Class column differs from this rule in {subject.relabelled_rows:,} rows; "
            "the rule decides."
        )
    counts = pd.DataFrame(
        {"Class": f"{n}: {CLASS_NAMES[n]}", "Rows": count, "Share": count / results.labelled_rows}
        for n, count in results.class_counts.items()
    )
    return [
        rule,
        Exhibit("classes", "Rows by class.", counts),
        regions_picture(subject, results.thresholds, settings.learner()),
        pca_picture(subject),
    ]


def _algorithm_1(results: Results) -> list[Block]:
    claim, protocol = results.claim, results.protocol
    later = results.labelled_rows - protocol.training_rows
    tested = f"the {later:,} later rows"
    if protocol.test_rows < later:
        tested = f"{protocol.test_rows:,} of {tested}, in evenly spaced windows"
    return [
        f"This is the paper's own protocol. The first {protocol.training_rows:,} labelled rows are "
        f"shuffled, an SVM (C = {PAPER_C:g}, gamma = {PAPER_GAMMA:g}) is fitted on a growing part "
        f"of them, and it is tested on {tested}. Shuffling draws even a small training set from "
        "all along the route, which a live system cannot do.",
        curve_picture(results, "accuracy", "Accuracy", paper_figure=7),
        f"The paper reports {CLAIMED_ACCURACY:.0%} for the RBF kernel at {CLAIMED_TRAINING_ROWS} "
        f"rows. A few shuffles can mislead, so {claim.shuffles:,} were run at "
        f"{claim.training_rows} rows. Their mean is {claim.accuracy:.3f}, their median "
        f"{claim.accuracy_median:.3f} and their lowest {claim.accuracy_lowest:.3f}; "
        f"{claim.share_reaching_claim:.0%} of them reach {CLAIMED_ACCURACY:.0%}.",
        f"The success rate is the share of the {protocol.windows} decision windows, of "
        f"{protocol.window_rows} test rows each, whose accuracy exceeds {SUCCESS_ACCURACY:.0%}. "
        "In both pictures the fixed thresholds are scored on the same test rows.",
        curve_picture(results, "success_rate", "Decoupling success rate", paper_figure=6),
    ]


def _algorithm_2(subject: Subject, results: Results) -> list[Block]:
    score = results.thresholds
    origins = {"data": "estimated from these rows", "paper": "the paper's, for lack of data"}
    rows = [
        ["K offset (dB)", score.k_offset_db, origins[score.k_offset_from]],
        ["RSRP offset (dB)", score.rsrp_offset_db, origins[score.rsrp_offset_from]],
        ["Accuracy", score.accuracy, f"on all {results.labelled_rows:,} labelled rows"],
    ]
    columns = ["Quantity", "Value", "Source"]
    unpaired = " Here the bands have different APs, so each band's highest value is compared."
    return [
        "The class rule is applied to the 2.6 GHz values, with each threshold moved by the mean of "
        "2.6 GHz minus 28 GHz. This too is the paper's protocol: it takes the offsets from the "
        "rows that it scores." + ("" if subject.bands_share_aps else unpaired),
        Exhibit("thresholds", "Fixed thresholds.", pd.DataFrame(rows, columns=columns)),
    ]


def _stream(results: Results, settings: StudySettings) -> list[Block]:
    stream = results.stream
    played = f"All {stream.rows:,} rows"
    if stream.rows < results.rows:
        played = f"The first {stream.rows:,} of {results.rows:,} rows (--rows)"
    if not stream.points:
        return [_too_few(results, "This experiment")]
    rows = [
        [POLICIES[p.policy], p.budget, p.mmwave_share, p.accuracy, *map(p.rivals.get, RIVALS)]
        for p in stream.points
    ]
    columns = ["Measuring", "Budget", "Measured share", "Accuracy", *RIVALS.values()]
    caption = f"The learner's accuracy and the simple rules', over {counted(settings.runs, 'run')}."
    return [
        f"{played} are played in order through the learner that the Kafka app runs. After a "
        f"training window of {stream.training_samples} rows, each row is scored on the answer "
        "given before its class was known, and is learned from only if the learner had asked for "
        "28 GHz.",
        "The paper's profile never measures again. Random audits measure a fixed share of reports "
        f"and refit. The default learner audits {settings.learner().audit_share:.0%}, and spends "
        "the rest of its budget on probes: reports whose decision is in doubt. The measured share "
        "also counts the end of the first window and any later one, so it can exceed the budget.",
        "Three simple rules are scored on the same rows, with as many measurements: repeat the "
        "class that the UE last measured, answer the commonest measured class, and apply the "
        "fixed thresholds.",
        stream_picture(stream),
        Exhibit("policies", caption, pd.DataFrame(rows, columns=columns)),
    ]
