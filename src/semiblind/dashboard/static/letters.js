// Dead letters: a row for each reason, with the newest letter and the place of its fault.

import { address, bindSearch } from "./address.js";
import { clock, counted, element, fill, number, say } from "./text.js";

const section = document.getElementById("dead-letters");
const search = section.querySelector("input");
// Each search reads the whole topic.
bindSearch(search, "letters", 400);

export function showDeadLetters({ total, read, found, latest, searching }) {
  say(
    section.querySelector(".about"),
    total
      ? `${counted(total, "record")} could not be used. Each reason shows its newest.`
      : "None. A record that a worker cannot use appears here, with the reason.",
  );
  search.hidden = !total && !search.value;
  fill(section.querySelector("ol"), latest.map(row));
  const remarks = [
    searching && "Searching the topic…",
    address().get("letters") && !searching && !found && "No letter on the topic matches.",
    found > latest.length && `${counted(found - latest.length, "more reason")} can be searched.`,
    total > read && `${number(total - read)} are not counted by reason: they were not read.`,
  ];
  say(section.querySelector(".totals"), remarks.filter(Boolean).join(" "));
}

function row({ time, topic, partition, offset, key, count, reason, excerpt }) {
  const [before, fault, after] = excerpt ?? ["", "", "(no value)"];
  return element(
    "li",
    "",
    element(
      "div",
      "place",
      element("b", "count", counted(count, "letter")),
      element("span", "", "newest at ", clock(time)),
      element("span", "", `${topic}, partition ${partition}, offset ${offset}`),
      key == null ? "" : element("span", "", `key ${key}`),
    ),
    element(
      "div",
      "",
      element("p", "reason", reason),
      element("code", "", before, fault && element("mark", "", fault), after),
    ),
  );
}
