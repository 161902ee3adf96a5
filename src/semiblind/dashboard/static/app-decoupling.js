// The decoupling app's part of the page. panel.js says what each export is.

import { AMBER, BLUE, GREY, INK, PINK, SHARE_AXIS, notice } from "./plot.js";
import { audited } from "./scores.js";
import { element, number, percent } from "./text.js";
import { band, local, runs, timeAxis } from "./timeline.js";

const MIX_WINDOW_ROWS = 3;

// Each is named for the links that take 28 GHz.
const CLASSES = new Map([
  ["1", { name: "Neither", short: "None", colour: "#aab4bf" }],
  ["2", { name: "Uplink", short: "Up", colour: AMBER }],
  ["3", { name: "Both", short: "Both", colour: BLUE }],
  ["4", { name: "Downlink", short: "Down", colour: PINK }],
]);

export const about =
  "Picks each UE's uplink and downlink band from 2.6 GHz alone. A few audits measure 28 GHz to check.";
export const questions = "reports";
export const answers = "decisions";
export const whileTraining = "UEs measure both bands";
export const names = new Map([
  ["last_class", "last measured class"],
  ["thresholds", "fixed thresholds"],
  ["commonest_class", "commonest class"],
  ["svm", "SVM"],
  ["memory", "UEs' last levels"],
]);
export const measures = [audited("Accuracy")];

export function tiles({ asked_share, gaps_per_100, switches_per_100, wrong_switch_rate }) {
  const saved = asked_share == null ? null : 1 - asked_share;
  const wrong = wrong_switch_rate == null ? "" : `\n${percent(wrong_switch_rate)} wrong on 28 GHz`;
  return [
    ["Measuring saved", percent(saved), "of reports were not asked for 28 GHz"],
    ["Measurement gaps", number(gaps_per_100, 1), "per 100 reports"],
    ["Class switches", number(switches_per_100, 1), `per 100 reports${wrong}`],
  ];
}

export const figures = [
  { name: "mix", title: "Links on 28 GHz", chart: classMix },
  { name: "confusion", title: "Audits: true and predicted", chart: confusion },
];

export const map = {
  title: "UEs and their bands",
  colouring: () => ({
    site: () => INK,
    ue: (decision) => CLASSES.get(decision)?.colour ?? GREY,
    says: (decision) => `class ${decision}`,
    legend: [
      ["▲", INK, "AP"],
      ["●", BLUE, "UE, coloured by class"],
    ],
  }),
};

function classMix({ history }, now) {
  const { time } = history;
  const totals = [...CLASSES.keys()].map((key) => history[`class_counts.${key}`] ?? []);
  // One second holds too few decisions to be read, so each point has those of the latest few.
  const counts = totals.map((total) =>
    time.map((_, row) => (total[row] ?? 0) - (total[Math.max(row - MIX_WINDOW_ROWS, 0)] ?? 0)),
  );
  const upTo = (end, row) => counts.slice(0, end).reduce((sum, column) => sum + column[row], 0);
  const share = (end) => (row) => upTo(end, row) / upTo(CLASSES.size, row);
  // Totals step back when a worker takes over.
  const usable = (row) => upTo(CLASSES.size, row) > 0 && counts.every((c) => c[row] >= 0);
  const stretches = runs(time, [...time.keys()], usable);
  const rows = stretches.flat();
  const classes = [...CLASSES.values()];
  return {
    traces: classes.flatMap(({ name, colour }, at) => [
      band(time, stretches, share(at), share(at + 1), colour),
      {
        x: rows.map((row) => local(time[row])),
        y: rows.map(share(at + 1)),
        customdata: rows.map((row) => share(at + 1)(row) - share(at)(row)),
        name,
        mode: "lines",
        line: { color: colour, width: 0 },
        hovertemplate: "%{customdata:.0%}",
      },
    ]),
    layout: {
      hovermode: "x unified",
      xaxis: timeAxis(time, now, 3),
      yaxis: SHARE_AXIS,
      annotations: rows.length ? [] : [notice("No decisions lately")],
    },
    legend: classes.map(({ name, colour }) => ["■", colour, name]),
  };
}

function confusion({ latest }) {
  const keys = [...CLASSES.keys()];
  const count = (truth, predicted) => latest.confusion?.[truth]?.[predicted] ?? 0;
  const total = (truth) => keys.reduce((sum, predicted) => sum + count(truth, predicted), 0);
  if (!keys.some(total)) {
    const none = latest.labels ? "Score withheld" : "No audits yet";
    const why = latest.confusion ? none : "Not reported";
    return { table: element("p", "nothing", why), legend: [] };
  }
  const cell = (truth, predicted) => {
    const audits = count(truth, predicted);
    const made = element("td", audits ? "" : "none", number(audits));
    const rgb = truth === predicted ? "0 114 178" : "213 94 0";
    if (audits) made.style.background = `rgb(${rgb} / ${0.08 + (0.42 * audits) / total(truth)})`;
    made.title = `${CLASSES.get(truth).name}, predicted as ${CLASSES.get(predicted).name}`;
    return made;
  };
  const head = (key) => element("th", "", CLASSES.get(key).short);
  const row = (first, cells) => element("tr", "", first, ...cells);
  const rows = keys.map((truth) =>
    row(
      head(truth),
      keys.map((predicted) => cell(truth, predicted)),
    ),
  );
  return {
    table: element("table", "", row(element("td", "", ""), keys.map(head)), ...rows),
    legend: [
      ["↓", INK, "True"],
      ["→", INK, "Predicted"],
    ],
  };
}
