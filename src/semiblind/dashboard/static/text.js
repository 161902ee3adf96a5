// Numbers as words, and the only two ways by which a message's text reaches the page.

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

// Plotly reads tags and entities in every label.
export const plain = (text) =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

export const fromTemplate = (id) =>
  document.getElementById(id).content.firstElementChild.cloneNode(true);

// A screen reader speaks at every change, and a visitor loses what they have selected.
export function say(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

// Leaves unchanged content alone, so that a visitor's selection and focus survive an update.
export function fill(parent, children) {
  [...parent.children].slice(children.length).forEach((extra) => extra.remove());
  children.forEach((child, at) => {
    const old = parent.children[at];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
}

const UNKNOWN = "–";

export const number = (value, digits = 0) =>
  value == null
    ? UNKNOWN
    : value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });

export const percent = (share, digits = 1) =>
  share == null ? UNKNOWN : `${number(100 * share, digits)}%`;

export function latency(ms) {
  if (ms == null) return UNKNOWN;
  return ms < 1000 ? `${number(ms, ms < 10 ? 1 : 0)} ms` : `${number(ms / 1000, 1)} s`;
}

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export function duration(seconds) {
  seconds = Math.max(seconds, 0);
  if (seconds < 120) return `${number(seconds)} s`;
  if (seconds < 7200) return `${number(seconds / 60)} min`;
  return seconds < 172800 ? `${number(seconds / 3600)} h` : `${number(seconds / 86400)} days`;
}

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

const WHOLE_NAME_CHARS = 24;
const WORD_CHARS = 12;

// Of a long name, the first word stays, and the words where it parts from each of the others.
// With no others, its last words stay.
export function shortened(names) {
  const spelled = names.map((name) => [...name]);
  return spelled.map((name) => {
    if (name.length <= WHOLE_NAME_CHARS) return name.join("");
    const forks = spelled
      .filter((other) => other !== name)
      .map((other) => name.findIndex((letter, at) => letter !== other[at] || !name[at + 1]));
    const kept = new Set();
    const keep = (from, step, words) => {
      for (let at = from; name[at] && Math.abs(at - from) < WORD_CHARS; at += step) {
        if (at !== from && /[^\p{L}\p{N}]/u.test(name[at]) && --words === 0) break;
        kept.add(at);
      }
    };
    for (const fork of new Set([0, ...(forks.length ? forks : [name.length - 1])])) {
      keep(fork, 1, 1);
      keep(fork, -1, 2);
    }
    return name.map((letter, at) => (kept.has(at) ? letter : kept.has(at - 1) ? "…" : "")).join("");
  });
}

export function clock(unixSeconds) {
  const date = new Date(1000 * unixSeconds);
  const time = element("time", "", date.toLocaleTimeString("en-GB"));
  time.title = date.toString();
  return time;
}
