// What the charts over time share. `times` is in Unix seconds, and a row is a place in it.

const SHORTEST_GAP_S = 5;
const SHORTEST_SPAN_S = 30;
const LONGEST_SILENCE_S = 600;

// Plotly shows milliseconds as UTC, and visitors expect their own clock.
export const local = (seconds) => 1000 * (seconds - 60 * new Date().getTimezoneOffset());

// It runs on after the last row, so that silence shows as empty space.
export function timeAxis(times, now, nticks) {
  const end = Math.min(now, (times.at(-1) ?? now) + LONGEST_SILENCE_S);
  return {
    type: "date",
    range: [Math.min(times[0] ?? end, end - SHORTEST_SPAN_S), end].map(local),
    nticks,
    tickangle: 0,
    tickformat: "%H:%M:%S",
    hoverformat: "%H:%M:%S",
  };
}

// Splits `rows` wherever one fails the test, or the pause is long for this scope.
export function runs(times, rows, passes) {
  const pauses = rows.slice(1).map((row, at) => times[row] - times[rows[at]]);
  const usual = pauses.toSorted((a, b) => a - b)[Math.floor((pauses.length - 1) / 2)] ?? 0;
  const found = [];
  rows.forEach((row, at) => {
    if (!passes(row)) return;
    const run = found.at(-1);
    const joins = at && run?.at(-1) === rows[at - 1];
    if (joins && pauses[at - 1] <= Math.max(SHORTEST_GAP_S, 6 * usual)) run.push(row);
    else found.push([row]);
  });
  return found;
}

export function line(times, rows, values, { name, colour, width }) {
  const stretches = runs(times, rows, (row) => values[row] != null);
  const drawn = stretches.flatMap((run) => [...run, null]);
  const alone = new Set(stretches.filter((run) => run.length === 1).flat());
  return {
    x: drawn.map((row) => (row == null ? null : local(times[row]))),
    y: drawn.map((row) => values[row] ?? null),
    name,
    mode: alone.size ? "lines+markers" : "lines",
    line: { color: colour, width },
    marker: { size: drawn.map((row) => (alone.has(row) ? 2 * width : 0)), line: { width: 0 } },
  };
}

export function band(times, stretches, low, high, fillcolor) {
  const outline = (run, forth, back) => [...run.map(forth), ...run.map(back).reverse(), null];
  const at = (row) => local(times[row]);
  return {
    x: stretches.flatMap((run) => outline(run, at, at)),
    y: stretches.flatMap((run) => outline(run, low, high)),
    mode: "none",
    fill: "toself",
    fillcolor,
    hoverinfo: "skip",
  };
}
