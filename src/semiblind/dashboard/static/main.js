// Asks the server for the whole view each second, so there is no connection to lose.

import { address, onChoice } from "./address.js";
import { showDeadLetters } from "./letters.js";
import { Panel } from "./panel.js";
import { status } from "./status.js";
import { counted, say } from "./text.js";

const PERIOD_MS = 1000;
const TIMEOUT_MS = 5000;
const LATE_S = 3;

let panels;
let shown;
let failed = false;
let timer;
let latestRequest = 0;

async function ask() {
  const askedAt = Date.now();
  const query = address();
  const response = await fetch(`api/state?${query}`, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  const state = await response.json();
  const apps = await Promise.all(Object.keys(state.apps).map((name) => import(`./app-${name}.js`)));
  panels ??= Object.entries(state.apps).map(([name, noun], at) => new Panel(name, noun, apps[at]));
  return { state, askedAt };
}

async function refresh() {
  clearTimeout(timer);
  const request = ++latestRequest;
  const answer = await ask().catch(() => null);
  if (request !== latestRequest) return;
  if (!document.hidden) timer = setTimeout(refresh, PERIOD_MS);
  failed = !answer;
  shown = answer ?? shown;
  show();
}

const age = () => (Date.now() - shown.askedAt) / 1000;

function show() {
  const lateBy = shown && (failed || document.hidden || age() > LATE_S) ? age() : null;
  const [className, text] = status(shown?.state, lateBy, failed);
  document.body.classList.toggle("disconnected", lateBy != null);
  document.getElementById("status").className = className;
  say(document.getElementById("status"), text);
  if (!shown) return;
  const { state } = shown;
  showDeadLetters(state.dead_letters);
  say(
    document.getElementById("skipped"),
    state.skipped
      ? `Skipped on the metrics topic: ${counted(state.skipped, "record")} of an unknown form.`
      : "",
  );
  const now = state.now + (lateBy ?? 0);
  for (const panel of panels) panel.show(state[panel.name], now, state.problem);
}

// What is on the screen grows old while an answer is awaited.
setInterval(() => shown && !document.hidden && age() > LATE_S && show(), PERIOD_MS);
document.addEventListener("visibilitychange", () => {
  show();
  refresh();
});
onChoice(refresh);
refresh();
