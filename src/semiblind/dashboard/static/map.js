// Sites and UEs from above, north up.

import { INK, notice } from "./plot.js";
import { plain } from "./text.js";

const LABELLED_SITES = 10;
const LABEL_CHARS = 12;

const label = (name) =>
  plain([...name].length > LABEL_CHARS ? `${[...name].slice(0, LABEL_CHARS).join("")}…` : name);

// Plotly's own ticks run into each other on a narrow map. Both axes have one scale, so the longer
// of the two ranges is about what is seen from west to east.
function twoTicks([west, east], [south, north]) {
  const span = Math.max(east - west, north - south);
  const step = 10 ** Math.floor(Math.log10(0.3 * span)) / 2;
  return [-0.3, 0.3].map((side) => step * Math.round(((west + east) / 2 + side * span) / step));
}

// Remembers its frame, which only grows, so that the UEs move and the ground does not.
export class AreaMap {
  #scope;
  #frame;

  // `colouringOf(scopes)` has the colour of a `site` and of a `ue`, what a decision `says`, and a
  // `legend`.
  chart({ map: scopes, latest }, colouringOf) {
    const colouring = colouringOf(scopes);
    const sites = scopes.flatMap(({ sites }) => sites);
    // A UE that has just been handed over is in two sites' snapshots.
    const ues = [...new Map(scopes.flatMap(({ ues }) => ues).map((ue) => [ue.ue, ue])).values()];
    const [x, y] = this.#widen(scopes[0].scope, [...sites, ...ues]);
    const at = (points) => ({ x: points.map((p) => p.x_m), y: points.map((p) => p.y_m) });
    const labelled = [sites, scopes[0].sites, []].find(({ length }) => length <= LABELLED_SITES);
    const empty = !sites.length && !ues.length;
    // A snapshot has only the UEs that were answered since the one before.
    const why = latest.answers_per_s ? "No positions: send x_m and y_m" : "No traffic lately";
    const axis = { ticksuffix: " m", tickformat: ",~f", tickangle: 0, visible: !empty };
    return {
      traces: [
        {
          ...at(ues),
          mode: "markers",
          hoverinfo: "text",
          hovertext: ues.map(({ ue, decision }) => plain(`${ue}: ${colouring.says(decision)}`)),
          marker: {
            size: 9,
            color: ues.map(({ decision }) => colouring.ue(decision)),
            line: { color: "#fff", width: 1 },
          },
        },
        {
          ...at(sites),
          mode: "markers+text",
          text: sites.map((site) => (labelled.includes(site) ? label(site.name) : "")),
          textposition: "top center",
          hoverinfo: "text",
          hovertext: sites.map(({ name }) => plain(name)),
          textfont: { color: INK, size: 10 },
          marker: {
            symbol: "triangle-up",
            size: 12,
            color: sites.map(({ name }) => colouring.site(name)),
            line: { color: INK, width: 1 },
          },
        },
      ],
      layout: {
        hovermode: "closest",
        margin: { l: 52, r: 6, t: 6, b: 24 },
        xaxis: { ...axis, range: x, tickvals: twoTicks(x, y) },
        yaxis: { ...axis, range: y, nticks: 5, scaleanchor: "x", automargin: true },
        annotations: empty ? [notice(why)] : [],
      },
      legend: empty ? [] : colouring.legend,
    };
  }

  #widen(scope, points) {
    if (scope !== this.#scope) [this.#scope, this.#frame] = [scope, { x_m: [], y_m: [] }];
    return ["x_m", "y_m"].map((axis) => {
      const values = [...this.#frame[axis], ...points.map((point) => point[axis])];
      if (!values.length) return [-1, 1];
      const [low, high] = (this.#frame[axis] = [Math.min(...values), Math.max(...values)]);
      const margin = Math.max(0.1 * (high - low), 5);
      return [low - margin, high + margin];
    });
  }
}
