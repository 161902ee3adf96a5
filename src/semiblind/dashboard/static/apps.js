// What differs between the two apps' panels. A tile is [label, value, note, class name].

import { againstCount, classMix } from "./charts.js";
import { byCandidateSite, byClass } from "./map.js";
import { counted, number, percent } from "./text.js";

export const APPS = {
  decoupling: {
    scope: "cluster",
    answers: "Decisions",
    accuracy: "Accuracy",
    baseline: "Fixed thresholds",
    whileTraining: "UEs measure both bands",
    saving: ({ mmwave_share: share }) => [
      "28 GHz measurements saved",
      percent(share == null ? null : 1 - share),
      "since the first window",
    ],
    overTime: "Accuracy over time",
    counts: [],
    second: { title: "Mix of classes: links on 28 GHz", chart: classMix },
    map: { title: "UEs and their bands", colouring: byClass },
  },
  beams: {
    scope: "site",
    answers: "Answers",
    accuracy: "Hit rate, as offered",
    baseline: "Better baseline",
    whileTraining: "UEs sweep every beam",
    saving: (latest) => [
      "Beams measured per request",
      number(latest.beams_measured, 1),
      `of ${counted(latest.beams_known, "known beam")}`,
    ],
    overTime: "Hit rate over time",
    counts: [
      ["3", "3 candidates"],
      ["1", "1 candidate"],
      ["8", "8 candidates"],
      ["", "as offered"],
    ],
    second: { title: "Hit rate with K candidates", chart: againstCount },
    map: { title: "UEs and their candidates", colouring: byCandidateSite },
  },
};
