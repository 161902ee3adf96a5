// The latest steps in a scope's life, in words.

import { spoken } from "./scores.js";
import { capital, clock, element, fill } from "./text.js";

const SHOWN_EVENTS = 3;

// Any other is shown by its name.
const EVENTS = new Map([
  ["window_closed", "Training window closed"],
  ["window_reopened", "Training window reopened"],
  ["source_changed", "Now answering"],
  ["aps_added", "New APs"],
  ["restored", "Restored by a worker"],
  ["learner_failed", "Learner failed, and was put back"],
  ["state_unusable", "Quarantined"],
]);

export function showEvents(list, marks, names) {
  const row = (burst) => {
    const [{ time, event, text }, ...others] = burst;
    const title = element("b", "", capital(spoken(event, EVENTS)));
    const more = others.length ? `, and ${others.length} more` : "";
    const made = element("li", "", clock(time), title, names.get(text) ?? text, more);
    made.title = burst.map((mark) => mark.text).join("\n");
    return made;
  };
  fill(list, bursts(marks).slice(-SHOWN_EVENTS).map(row));
}

// One change in the world may come as several events at once.
function bursts(marks) {
  const found = [];
  for (const mark of marks) {
    const first = found.at(-1)?.[0];
    if (first?.event === mark.event && mark.time - first.time < 0.5) found.at(-1).push(mark);
    else found.push([mark]);
  }
  return found;
}
