// An app's list of scopes, with those that need attention first.

import { address, bindSearch, choose } from "./address.js";
import { counted, element, fill, number, percent, say, shortened } from "./text.js";

const STATES = ["stale", "behind", "unscored", "training", "idle"];

export class Picker {
  #order = [];

  constructor(root, name, noun, answers) {
    Object.assign(this, { root, name, noun, answers });
    this.search = root.querySelector("input");
    this.search.placeholder = this.search.ariaLabel = `Find a ${noun}`;
    bindSearch(this.search, `${name}_search`);
    this.list = root.querySelector(".scopes");
    this.filters = root.querySelector(".states");
    onButton(this.list, ({ value }) => choose(name, value));
    onButton(this.filters, ({ value, ariaPressed }) =>
      choose(`${name}_state`, ariaPressed === "true" ? null : value),
    );
  }

  show({ listed, found, scopes, states, answers_per_s, chosen }) {
    const only = address().get(`${this.name}_state`);
    this.search.hidden = scopes <= 12 && !this.search.value;
    const offered = [...new Set([...STATES.filter((s) => states[s] && scopes > 1), only])];
    const filter = (state) =>
      button(state, state === only, "", `${number(states[state] ?? 0)} ${state}`);
    refill(this.filters, offered.filter(Boolean).map(filter));

    const entries = this.#steady(listed);
    const names = shortened(entries.map(({ scope }) => scope));
    const entry = ({ scope, state, accuracy, worst }, at) => {
      const figure = state === "scored" ? percent(accuracy, 0) : state;
      const made = button(
        scope,
        scope === chosen?.latest.scope,
        worst ? `${state} worst` : state,
        element("b", "", names[at]),
        element("span", "", worst ? `${figure}, lowest` : figure),
      );
      made.title = scope;
      return made;
    };
    refill(this.list, entries.map(entry));
    const totals = [
      !found && "None matches",
      found > listed.length && `${listed.length} listed, worst first`,
      counted(scopes, this.noun),
      `${number(answers_per_s)} ${this.answers}/s in all`,
    ];
    say(this.root.querySelector(".totals"), totals.filter(Boolean).join(" · "));
  }

  // Buttons do not change places under the mouse.
  #steady(listed) {
    const held = this.list.matches(":hover") && matchMedia("(hover: hover)").matches;
    const place = ({ scope }) => [...this.#order, scope].indexOf(scope);
    const entries = held ? listed.toSorted((a, b) => place(a) - place(b)) : listed;
    this.#order = entries.map(({ scope }) => scope);
    return entries;
  }
}

function button(value, pressed, className, ...children) {
  const made = element("button", className, ...children);
  made.value = value;
  made.ariaPressed = String(pressed);
  return made;
}

function onButton(parent, act) {
  parent.onclick = ({ target }) => target.closest("button") && act(target.closest("button"));
}

function refill(parent, buttons) {
  const focused = parent.contains(document.activeElement) ? document.activeElement.value : null;
  fill(parent, buttons);
  [...parent.children].find(({ value }) => value === focused)?.focus({ preventScroll: true });
}
