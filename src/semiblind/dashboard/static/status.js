// The verdict at the top of the page, as [class name, text]. It is green only if all is well.

import { capital, counted, duration, number } from "./text.js";

// `lateBy` is the age of `state` in seconds, if that is worth saying.
export function status(state, lateBy, failed) {
  const old = lateBy == null ? "" : `These figures are ${duration(lateBy)} old. `;
  if (failed) return ["down", `${old}The dashboard's server does not answer. Reconnecting.`];
  if (!state) return ["", "Loading"];
  if (old) return ["", document.hidden ? "Paused while hidden" : `${old}Updating.`];
  if (state.problem) return ["down", state.problem];
  const names = Object.keys(state.apps);
  const views = names.map((name) => state[name]).filter(Boolean);
  const faults = names.map((name) => fault(state.troubles[name], name, state.now)).filter(Boolean);
  if (!faults.length && !views.length) return ["", "Waiting for the first metrics"];
  if (!faults.length && views.every(({ states, scopes }) => states.stale === scopes)) {
    return ["down", `Stale for ${duration(state.now - Math.max(...views.map((v) => v.heard_at)))}`];
  }
  const found = names.flatMap(
    (name) =>
      fault(state.troubles[name], name, state.now) ??
      (state[name] ? warnings(state[name], name, state.apps[name], state.now) : []),
  );
  return found.length ? [faults.length ? "down" : "", capital(found.join("; "))] : ["live", "Live"];
}

// Input comes, and none of it is answered.
function fault(trouble, name, now) {
  if (trouble?.kind === "refused") return `all ${name} input is refused: see the dead letters`;
  if (trouble?.kind !== "unanswered") return null;
  return `the ${name} worker has stopped: input has waited for ${duration(now - trouble.since)}`;
}

function warnings({ states, scopes, lag_s, answered_at }, name, noun, now) {
  const { stale = 0, behind = 0, idle = 0 } = states;
  const some = (count) => `${number(count)} of ${counted(scopes, noun)}`;
  const quiet = idle && idle + stale === scopes;
  return [
    stale && `${some(stale)} stale`,
    behind && `${some(behind)} behind, by up to ${duration(lag_s)}`,
    quiet && `no ${name} traffic for ${duration(now - answered_at)}`,
  ].filter(Boolean);
}
