// Asks the server for the whole view each second, so there is no connection to lose.

import { APPS } from "./apps.js";
import { Panel } from "./panel.js";
import { clock, counted, duration, element, fill } from "./text.js";

const PERIOD_MS = 1000;
const TIMEOUT_MS = 5000;

const panels = Object.keys(APPS).map((name) => [name, new Panel(name, choose, refresh)]);
let timer;
let latestRequest = 0;

// The choice lives in the address, so that it can be reloaded and shared.
function choose(key, value) {
  const address = new URL(location);
  if (value) address.searchParams.set(key, value);
  else address.searchParams.delete(key);
  history.replaceState(null, "", address);
  refresh();
}

async function refresh() {
  clearTimeout(timer);
  const request = ++latestRequest;
  const state = await fetch(`api/state${location.search}`, {
    signal: AbortSignal.timeout(TIMEOUT_MS),
  })
    .then((response) => response.json())
    .catch(() => null);
  if (request !== latestRequest) return;
  if (!document.hidden) timer = setTimeout(refresh, PERIOD_MS);
  document.body.classList.toggle("disconnected", !state);
  const [className, text] = status(state);
  const pill = document.getElementById("status");
  pill.className = className;
  // A screen reader speaks at every change.
  if (pill.textContent !== text) pill.textContent = text;
  if (!state) return;
  showDeadLetters(state.dead_letters);
  document.getElementById("skipped").textContent = state.skipped
    ? `Skipped on the metrics topic: ${counted(state.skipped, "record")} of an unknown form.`
    : "";
  for (const [name, panel] of panels) panel.show(state[name]);
}

function status(state) {
  if (!state) return ["down", "Stale: the dashboard's server does not answer. Reconnecting."];
  if (state.problem) return ["down", state.problem];
  const views = Object.keys(APPS)
    .map((name) => state[name])
    .filter(Boolean);
  if (!views.length) return ["", "Waiting for the first metrics"];
  const silent = views.filter((view) => view.stale_scopes === view.scopes);
  if (!silent.length) return ["live", "Live"];
  if (silent.length < views.length) return ["", "Live, but one app is stale"];
  return ["", `Stale for ${duration(Math.min(...views.map((view) => view.silent_s)))}`];
}

function showDeadLetters({ total, latest }) {
  const section = document.getElementById("dead-letters");
  section.querySelector(".about").textContent = total
    ? `${counted(total, "record")} could not be used. The latest come first.`
    : "None. A record that a worker cannot use appears here, with the reason.";
  const row = ({ time, topic, partition, offset, reason, value }) =>
    element(
      "li",
      "",
      clock(time),
      element("span", "place", `${topic} [${partition}] at ${offset}`),
      element("span", "", reason),
      element("code", "", value ?? "(no value)"),
    );
  fill(section.querySelector("ol"), latest.map(row));
}

document.addEventListener("visibilitychange", refresh);
refresh();
