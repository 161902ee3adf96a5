// The beam app's part of the page. panel.js says what each export is.

import { AMBER, BLUE, GREEN, GREY, INK, PINK, RED, SHARE_AXIS, SKY, notice } from "./plot.js";
import { OURS, audited, rivalStyle } from "./scores.js";
import { counted, number, percent } from "./text.js";

const SITE_COLOURS = [BLUE, AMBER, GREEN, PINK, SKY, RED, "#6f54a8"];

export const about =
  "Names the few beams worth measuring before a hand-over. A few audits sweep every beam to check.";
export const questions = "requests";
export const answers = "answers";
export const whileTraining = "UEs sweep every beam";
export const names = new Map([
  ["last_heard", "last heard"],
  ["overlap", "beam overlap"],
  ["average_rsrp", "average RSRP"],
  ["memory", "UEs' last beams"],
  ["none", "nothing yet"],
]);

const withCandidates = (count) => ({
  count,
  label: `Hit rate, top ${count}`,
  option: counted(count, "candidate"),
  read: ({ hit_rate, sweeps, baselines }) => ({
    own: hit_rate[count],
    audits: sweeps,
    rivals: Object.fromEntries(Object.entries(baselines).map(([k, v]) => [k, v.hit_rate[count]])),
  }),
  own: `hit_rate.${count}`,
  rival: (name) => `baselines.${name}.hit_rate.${count}`,
});

export const measures = [
  audited("Hit rate as offered", "As many candidates as offered"),
  ...[1, 3, 8].map(withCandidates),
];

// Needed hand-overs are scored only for fixed numbers of candidates.
export function tiles({ beams_measured, beams_known, asked_share, needed }, { count = 3 }) {
  // A sweep may name beams that the site cannot offer yet.
  const known = beams_measured != null && beams_known;
  const saved = known ? Math.max(1 - beams_measured / beams_known, 0) : null;
  const cost = `${number(beams_measured, 1)} of ${counted(beams_known, "beam")} per request`;
  return [
    ["Measuring saved", percent(saved), cost],
    ["Sweeps asked", percent(asked_share), "of requests since training"],
    [
      "Needed hand-overs",
      percent(needed?.hit_rate[count]),
      `hit rate, top ${count}\n${counted(needed?.sweeps ?? 0, "audit")}`,
    ],
  ];
}

export const figures = [{ name: "by-count", title: "Hit rate with K candidates", chart: byCount }];

export const map = { title: "UEs and their candidates", colouring: byCandidateSite };

function byCount({ latest }) {
  const curves = [
    [latest, { ...OURS, label: OURS.name }],
    ...Object.entries(latest.baselines).map(([key, kpis]) => [kpis, rivalStyle(key, names)]),
  ];
  const traces = curves.map(([{ hit_rate }, { name, colour, width }]) => ({
    x: Object.keys(hit_rate).map(Number),
    y: Object.values(hit_rate),
    name,
    mode: "lines+markers",
    line: { color: colour, width },
    marker: { size: 4 },
  }));
  return {
    layout: {
      hovermode: "x unified",
      xaxis: {
        type: "log",
        range: [-0.06, 1.62],
        tickvals: [1, 2, 4, 8, 16, 32],
        tickprefix: "K=",
      },
      yaxis: SHARE_AXIS,
      annotations: traces[0].x.length ? [] : [notice("No score from audits to draw")],
    },
    traces: traces.toReversed(),
    legend: curves.map(([, { label, colour }]) => ["━", colour, label]),
  };
}

function byCandidateSite(scopes) {
  const siteOf = (beam) => beam.split("/")[0];
  const announced = scopes.flatMap(({ sites }) => sites.map(({ name }) => name)).sort();
  const offered = scopes.flatMap(({ ues }) => ues.map(({ decision }) => siteOf(decision))).sort();
  const known = [...new Set([...announced, ...offered])];
  const site = (name) => (name ? SITE_COLOURS[known.indexOf(name) % SITE_COLOURS.length] : GREY);
  return {
    site,
    ue: (decision) => site(siteOf(decision)),
    says: (decision) => (decision ? `first candidate ${decision}` : "no candidate yet"),
    legend: [
      ["▲", INK, "Site"],
      ["●", BLUE, "UE, by first candidate's site"],
    ],
  };
}
