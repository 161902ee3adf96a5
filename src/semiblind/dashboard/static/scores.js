// A scope's score beside the simple rules', now and over time.

import { AMBER, BLUE, GREEN, GREY, PINK, RED, SHARE_AXIS, SKY, notice } from "./plot.js";
import { capital, percent, plain } from "./text.js";
import { band, line, local, runs, timeAxis } from "./timeline.js";

export const OURS = { name: "semiblind", colour: BLUE, width: 2.4 };

const RIVAL_COLOURS = [AMBER, GREY, PINK, SKY];

const RULES = new Map([
  ["world_changed", { name: "world changed", colour: RED, side: "right", height: 1 }],
  ["window_reopened", { name: "reopened", colour: "#8a5a00", side: "left", height: 0.16 }],
]);

export const spoken = (name, names) => names.get(name) ?? name.replaceAll("_", " ");

// The score on the audits. A tile and the chart over time always show the same measure:
// `read` takes it from a snapshot, and `own` and `rival` name its columns in the history.
export const audited = (label, option) => ({
  label,
  option,
  read: (latest) => ({
    own: latest.accuracy,
    interval: latest.accuracy_interval,
    audits: latest.labels,
    rivals: latest.rivals ?? {},
  }),
  own: "accuracy",
  rival: (name) => `rivals.${name}`,
});

// A rule has the same colour in every chart: that of its place among the app's names.
export function rivalStyle(key, names) {
  const label = capital(spoken(key, names));
  const colour = RIVAL_COLOURS[[...names.keys()].indexOf(key)] ?? GREY;
  return { key, label, name: plain(label), colour, width: 1.4 };
}

export const rivalsOf = (latest, measure, { names }) =>
  Object.entries(measure.read(latest).rivals).map(([key, score]) => ({
    ...rivalStyle(key, names),
    score,
  }));

const upright = (type, from, to) => ({
  type,
  x0: local(from),
  x1: local(to),
  yref: "paper",
  y0: 0,
  y1: 1,
  layer: "below",
});

// A score is news only when an audit has come, so the lines end at the last one.
export function overTime({ latest, history, retrained, marks }, now, measure, app) {
  const { time, audited: news = [], training = [] } = history;
  const { low = [], high = [] } = measure.own === "accuracy" ? history : {};
  const rows = [...time.keys()];
  const audits = rows.filter((row) => news[row]);
  const lines = [
    [history[measure.own] ?? [], { ...OURS, label: OURS.name, score: measure.read(latest).own }],
    ...rivalsOf(latest, measure, app).map((rival) => [
      history[measure.rival(rival.key)] ?? [],
      rival,
    ]),
  ];
  const known = [...lines.map(([values]) => values), low]
    .flatMap((values) => audits.map((row) => values[row]))
    .filter((value) => value != null);
  const floor = known.length ? Math.min(0.5, Math.floor(10 * Math.min(...known) - 0.3) / 10) : 0;
  const [bottom, top] = [Math.max(floor, 0), 1 + 0.1 * (1 - floor)];
  const rules = marks.filter(({ event, time: at }) => RULES.has(event) && at >= time[0]);
  const interval = runs(time, audits, (row) => low[row] != null);
  const windows = runs(time, rows, (row) => training[row]);
  const labelled = rules.filter((mark) => mark === rules.find(({ event }) => event === mark.event));
  return {
    traces: [
      band(
        time,
        interval,
        (row) => low[row],
        (row) => high[row],
        "rgba(0,114,178,0.16)",
      ),
      ...lines.map(([values, style]) => line(time, audits, values, style)).reverse(),
      {
        x: retrained.map(local),
        y: retrained.map(() => bottom + 0.025 * (top - bottom)),
        mode: "markers",
        hoverinfo: "skip",
        marker: { symbol: "line-ns-open", size: 6, color: GREEN, line: { width: 1 } },
      },
    ],
    layout: {
      hovermode: "x unified",
      xaxis: timeAxis(time, now, 5),
      yaxis: { ...SHARE_AXIS, range: [bottom, top], dtick: bottom < 0.4 ? 0.2 : 0.1 },
      shapes: [
        ...windows.map((run) => ({
          ...upright("rect", time[run[0]] - 0.5, time[run.at(-1)] + 0.5),
          fillcolor: "rgba(230,159,0,0.16)",
          line: { width: 0 },
        })),
        ...rules.map(({ event, time: at }) => ({
          ...upright("line", at, at),
          line: { color: RULES.get(event).colour, width: 1.4, dash: "dot" },
        })),
      ],
      annotations: [
        ...labelled.map(({ event, time: at }) => ({
          text: RULES.get(event).name,
          font: { color: RULES.get(event).colour },
          showarrow: false,
          x: local(at),
          xanchor: RULES.get(event).side,
          yref: "paper",
          y: RULES.get(event).height,
          yanchor: "top",
          yshift: 3,
        })),
        ...(known.length ? [] : [notice("No score from audits to draw")]),
      ],
    },
    legend: [
      ...lines.map(([, { label, colour, score }]) => ["━", colour, `${label} ${percent(score, 0)}`]),
      ...(interval.length ? [["■", "#c4deed", "95% interval"]] : []),
      ...(windows.length ? [["■", "#f8e3b5", "Training window"]] : []),
      ...(retrained.length ? [["ııı", GREEN, "Retrained"]] : []),
    ],
  };
}
