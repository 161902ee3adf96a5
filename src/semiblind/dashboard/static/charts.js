// The charts of one scope: its accuracy over time, its mix of classes, its hit rate against K.

import { AMBER, BLUE, GREEN, GREY, PINK, RED, SHARE_AXIS, notice } from "./plot.js";

const GAP_S = 5;
const SHORTEST_SPAN_S = 30;
const MIX_WINDOW_S = 3;

// Each is named for the links that take 28 GHz.
export const CLASSES = new Map([
  ["1", { name: "Neither", colour: "#aab4bf" }],
  ["2", { name: "Uplink", colour: AMBER }],
  ["3", { name: "Both", colour: BLUE }],
  ["4", { name: "Downlink", colour: PINK }],
]);

const RANKINGS = [
  { key: "answer", name: "semiblind", colour: BLUE, width: 2.4 },
  { key: "overlap", name: "Beam overlap", colour: GREY, width: 1.6 },
  { key: "average_rsrp", name: "Average RSRP", colour: PINK, width: 1.6 },
];

const RULES = new Map([
  ["world_changed", { name: "world changed", colour: RED, side: "right", height: 1 }],
  ["window_reopened", { name: "reopened", colour: "#8a5a00", side: "left", height: 0.16 }],
]);

// Plotly shows milliseconds as UTC, and visitors expect their own clock.
const local = (seconds) => 1000 * (seconds - 60 * new Date().getTimezoneOffset());

function timeAxis(times, nticks) {
  const end = times.at(-1);
  const range = [Math.min(times[0], end - SHORTEST_SPAN_S), end].map(local);
  return {
    type: "date",
    range,
    nticks,
    tickangle: 0,
    tickformat: "%H:%M:%S",
    hoverformat: "%H:%M:%S",
  };
}

// The stretches of rows that pass a test and have no silence inside, as lists of row numbers.
function runs(times, passes) {
  const found = [];
  times.forEach((time, row) => {
    if (!passes(row)) return;
    const run = found.at(-1);
    if (run?.at(-1) === row - 1 && time - times[row - 1] <= GAP_S) run.push(row);
    else found.push([row]);
  });
  return found;
}

function line(times, values, { name, colour, width }) {
  const rows = runs(times, (row) => values[row] != null).flatMap((run) => [...run, null]);
  return {
    x: rows.map((row) => (row == null ? null : local(times[row]))),
    y: rows.map((row) => values[row] ?? null),
    name,
    mode: "lines",
    line: { color: colour, width },
  };
}

function band(times, rows, low, high, fillcolor) {
  const outline = (run, forth, back) => [...run.map(forth), ...run.map(back).reverse(), null];
  const at = (row) => local(times[row]);
  return {
    x: rows.flatMap((run) => outline(run, at, at)),
    y: rows.flatMap((run) => outline(run, low, high)),
    mode: "none",
    fill: "toself",
    fillcolor,
    hoverinfo: "skip",
  };
}

const upright = (type, from, to) => ({
  type,
  x0: local(from),
  x1: local(to),
  yref: "paper",
  y0: 0,
  y1: 1,
  layer: "below",
});

// With `count`, the hit rates of that many candidates; without, the audited accuracy.
export function overTime({ history, retrained, marks }, baselineName, count) {
  const { time, low, high, training } = history;
  const lines = count
    ? RANKINGS.map((ranking) => [history[`${ranking.key}_${count}`], ranking])
    : [
        [history.accuracy, RANKINGS[0]],
        [history.baseline, { ...RANKINGS[1], name: baselineName }],
      ];
  const known = [...lines.flatMap(([values]) => values), ...(count ? [] : low)].filter(
    (v) => v != null,
  );
  const floor = known.length ? Math.min(0.5, Math.floor(10 * Math.min(...known) - 0.3) / 10) : 0;
  const [bottom, top] = [Math.max(floor, 0), 1 + 0.1 * (1 - floor)];
  const rules = marks.filter(({ event, time: at }) => RULES.has(event) && at >= time[0]);
  const interval = count ? [] : runs(time, (row) => low[row] != null);
  const windows = runs(time, (row) => training[row]);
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
      ...lines.map(([values, style]) => line(time, values, style)).reverse(),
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
      xaxis: timeAxis(time, 6),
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
        ...(known.length ? [] : [notice("Unknown until there are audits")]),
      ],
    },
    legend: [
      ...lines.map(([, { name, colour }]) => ["━", colour, name]),
      ...(count ? [] : [["■", "#c4deed", "95% interval"]]),
      ["■", "#f8e3b5", "Training window"],
      ["ııı", GREEN, "Retrained"],
    ],
  };
}

export function classMix({ history }) {
  const { time } = history;
  // One second holds too few decisions to be read, so each point sums the latest few.
  const recent = (column, row) =>
    column.slice(Math.max(row + 1 - MIX_WINDOW_S, 0), row + 1).reduce((sum, n) => sum + n, 0);
  const counts = [...CLASSES.keys()].map((key) =>
    time.map((_, row) => recent(history[`class_${key}`], row)),
  );
  const upTo = (end, row) => counts.slice(0, end).reduce((sum, column) => sum + column[row], 0);
  const share = (end) => (row) => upTo(end, row) / upTo(CLASSES.size, row);
  const stretches = runs(time, (row) => upTo(CLASSES.size, row) > 0);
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
    layout: { hovermode: "x unified", xaxis: timeAxis(time, 3), yaxis: SHARE_AXIS },
    legend: classes.map(({ name, colour }) => ["■", colour, name]),
  };
}

export function againstCount({ latest }) {
  const curves = { ...latest.baselines, answer: latest };
  const traces = RANKINGS.map(({ key, name, colour, width }) => {
    const points = Object.entries(curves[key]?.hit_rate ?? {});
    return {
      x: points.map(([count]) => Number(count)),
      y: points.map(([, rate]) => rate),
      name,
      mode: "lines+markers",
      line: { color: colour, width },
      marker: { size: 4 },
    };
  });
  return {
    traces: traces.reverse(),
    layout: {
      hovermode: "x unified",
      xaxis: {
        type: "log",
        range: [-0.06, 1.62],
        tickvals: [1, 2, 4, 8, 16, 32],
        tickprefix: "K=",
      },
      yaxis: SHARE_AXIS,
      annotations: latest.sweeps ? [] : [notice("No audits yet")],
    },
    legend: RANKINGS.map(({ name, colour }) => ["━", colour, name]),
  };
}
