// One app's section of the page.

import { APPS } from "./apps.js";
import { overTime } from "./charts.js";
import { AreaMap } from "./map.js";
import { draw } from "./plot.js";
import { clock, counted, duration, element, fill, latency, number, percent } from "./text.js";

const SHOWN_EVENTS = 3;

const SOURCES = new Map([
  ["svm", "SVM"],
  ["thresholds", "fixed thresholds"],
  ["forest", "forest"],
  ["overlap", "beam overlap"],
  ["average_rsrp", "average RSRP"],
  ["none", "nothing yet"],
]);

const EVENTS = new Map([
  ["window_closed", "Training window closed"],
  ["window_reopened", "Training window reopened"],
  ["world_changed", "World changed"],
  ["source_changed", "Now answering"],
  ["model_imported", "Model imported"],
  ["restored", "Restored by a worker"],
  ["state_unusable", "Saved state unusable"],
  ["fit_failed", "Fit failed"],
  ["command_refused", "Command refused"],
]);

export class Panel {
  #map = new AreaMap();

  // `choose(key, value)` changes what the server is asked for; `refresh()` asks again.
  constructor(name, choose, refresh) {
    this.app = APPS[name];
    this.section = document.getElementById(name);
    this.section.append(document.getElementById("app").content.cloneNode(true));
    const { app } = this;
    this.#part(".absent").append(
      "Nothing from this app yet. Start a worker with ",
      element("code", "", `semiblind run ${name}`),
      " and send it traffic with ",
      element("code", "", `semiblind emulate ${name}`),
      ".",
    );
    this.#part(".over-time span").textContent = app.overTime;
    this.#part(".second figcaption").textContent = app.second.title;
    this.#part(".map figcaption").textContent = app.map.title;

    const counts = this.#part("select");
    counts.append(...app.counts.map(([value, text]) => new Option(text, value)));
    counts.hidden = !app.counts.length;
    counts.onchange = refresh;

    const search = this.#part("input");
    search.placeholder = search.ariaLabel = `Find a ${app.scope}`;
    search.value = new URLSearchParams(location.search).get(`${name}_search`) ?? "";
    search.oninput = () => choose(`${name}_search`, search.value);
    this.#part(".scopes").onclick = ({ target }) => {
      const button = target.closest("button");
      if (button) choose(name, button.value);
    };
  }

  show(view) {
    this.#part(".absent").hidden = Boolean(view);
    this.#part(".present").hidden = !view;
    if (!view) return;
    const { app } = this;
    const { chosen } = view;
    this.#showScopes(view);
    this.section.classList.toggle("stale", chosen.stale);
    this.#part(".silence").hidden = !chosen.stale;
    this.#part(".silence").textContent = chosen.stale
      ? `Stale: nothing from ${app.scope} ${chosen.latest.scope} for ${duration(chosen.silent_s)}.`
      : "";
    fill(this.#part(".tiles"), this.#tiles(chosen.latest).map(tile));
    fill(this.#part(".events"), bursts(chosen.marks).slice(-SHOWN_EVENTS).map(happening));
    draw(this.#part(".over-time"), overTime(chosen, app.baseline, this.#part("select").value));
    draw(this.#part(".second"), app.second.chart(chosen));
    draw(this.#part(".map"), this.#map.chart(view.map, app.map.colouring(view.map)));
  }

  #part(selector) {
    return this.section.querySelector(selector);
  }

  #showScopes({ listed, found, scopes, stale_scopes, answers_per_s, chosen }) {
    const search = this.#part("input");
    search.hidden = listed.length === scopes && !search.value;
    const buttons = listed.map(({ scope, phase, accuracy, stale }) => {
      const state = stale ? "stale" : phase;
      const figure = state === "blind" && accuracy != null ? percent(accuracy, 0) : state;
      const button = element("button", state, element("b", "", scope), element("span", "", figure));
      button.value = button.title = scope;
      button.ariaPressed = String(scope === chosen.latest.scope);
      return button;
    });
    const list = this.#part(".scopes");
    const focused = list.contains(document.activeElement) ? document.activeElement.value : null;
    fill(list, buttons);
    [...list.children].find(({ value }) => value === focused)?.focus({ preventScroll: true });
    this.#part(".totals").textContent = [
      !found && "No name matches",
      found > listed.length && `The ${listed.length} least accurate are listed`,
      counted(scopes, this.app.scope),
      stale_scopes && `${number(stale_scopes)} stale`,
      `${number(answers_per_s)} ${this.app.answers.toLowerCase()}/s in all`,
    ]
      .filter(Boolean)
      .join(" · ");
  }

  #tiles(latest) {
    const { app } = this;
    const training = latest.phase === "training";
    const source = SOURCES.get(latest.source) ?? latest.source;
    const audits = counted(latest.labels, "audit");
    const interval = latest.accuracy_interval?.map((end) => percent(end, 0)).join(" to ");
    return [
      [
        `Phase of ${latest.scope}`,
        training ? "Training" : "Blind",
        training ? app.whileTraining : `${source} · model ${number(latest.model_version)}`,
        latest.phase,
      ],
      [
        app.accuracy,
        percent(latest.accuracy),
        interval ? `${interval} · ${audits}` : audits,
        "main",
      ],
      [app.baseline, percent(latest.baseline_accuracy), "on the same audits"],
      app.saving(latest),
      [app.answers, `${number(latest.answers_per_s)}/s`, `in this ${app.scope}`],
      [
        "Latency, median",
        latency(latest.latency_p50_ms),
        `99th percentile ${latency(latest.latency_p99_ms)}`,
      ],
    ];
  }
}

const tile = ([label, value, note, className = ""]) =>
  element(
    "div",
    className,
    element("dt", "", label),
    element("dd", "value", value),
    element("dd", "note", note),
  );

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

function happening(burst) {
  const [{ time, event, text }, ...others] = burst;
  const title = element("b", "", EVENTS.get(event) ?? event);
  const more = others.length ? `, and ${others.length} more` : "";
  const row = element("li", "", clock(time), title, SOURCES.get(text) ?? text, more);
  row.title = burst.map((mark) => mark.text).join("\n");
  return row;
}
