// One app's section of the page. What is its own stands in app-NAME.js, which exports:
//   about, questions, answers, whileTraining   words
//   names      a Map of its sources' and rivals' names in words
//   measures   the ways to score it; see `audited` in scores.js
//   tiles      (snapshot, measure) => its own tiles, each [label, value, note]
//   figures    its own, each {name, title, chart(chosen, now)}
//   map        {title, colouring(scopes)}

import { address, choose, remember } from "./address.js";
import { showEvents } from "./events.js";
import { AreaMap } from "./map.js";
import { Picker } from "./picker.js";
import { draw } from "./plot.js";
import { overTime, rivalsOf, spoken } from "./scores.js";
import {
  capital,
  counted,
  duration,
  element,
  fill,
  fromTemplate,
  latency,
  number,
  percent,
  say,
} from "./text.js";

const CHANGE_IS_NEWS_S = 45;

export class Panel {
  // `noun` is what the app calls a scope.
  constructor(name, noun, app) {
    Object.assign(this, { name, noun, app, section: fromTemplate("app") });
    this.section.id = name;
    document.getElementById("dead-letters").before(this.section);
    say(this.#part("h2"), capital(name));
    say(this.#part(".about"), app.about);
    this.#part(".absent").append(
      "Nothing from this app yet. Start a worker with ",
      element("code", "", `semiblind run ${name}`),
      " and send it traffic with ",
      element("code", "", `semiblind emulate ${name}`),
      ".",
    );
    this.picker = new Picker(this.#part(".picker"), name, noun, app.answers);

    const select = this.#part("select");
    select.append(...app.measures.map(({ option }, at) => new Option(option, at || "")));
    select.hidden = app.measures.length < 2;
    select.selectedIndex = Math.max(app.measures.findIndex(this.#isAsked), 0);
    select.onchange = () => choose(`${name}_measure`, select.value);

    const area = new AreaMap();
    this.figures = [
      { name: "over-time", chart: (chosen, now) => overTime(chosen, now, this.#measure, app) },
      ...app.figures,
      { name: "map", ...app.map, chart: (chosen) => area.chart(chosen, app.map.colouring) },
    ];
    for (const { name: className, title = "" } of this.figures) {
      const figure = Object.assign(fromTemplate("figure"), { className });
      say(figure.querySelector("figcaption"), title);
      this.#part(".charts").append(figure);
    }
    this.#part(".charts").style.setProperty("--beside", this.figures.length - 1);
  }

  // `problem` says why the server has not read all that the workers wrote.
  show(view, now, problem) {
    const chosen = view?.chosen;
    const wanted = address().get(this.name);
    // The scope that the page opens on stays, also for a reload or a copy of the address.
    if (chosen && !wanted && !problem) remember(this.name, chosen.latest.scope);
    this.#part(".absent").hidden = Boolean(view || wanted || problem);
    this.#part(".picker").hidden = !view;
    this.#part(".present").hidden = !chosen;
    this.#part(".missing").hidden = Boolean(chosen || !wanted || problem);
    say(
      this.#part(".missing"),
      `There is no ${this.noun} “${wanted}”. The name may be mistyped, or it has been forgotten ` +
        "or has sent nothing lately.",
    );
    if (view) this.picker.show(view);
    if (!chosen) return;
    this.section.classList.toggle("stale", Boolean(problem) || chosen.state === "stale");
    say(this.#part("h3"), `${capital(this.noun)} ${chosen.latest.scope}`);
    say(this.#part(".over-time figcaption"), `${this.#measure.label} over time`);
    const notices = problem
      ? [`These figures are not current. ${problem}`]
      : this.#notices(chosen, now).filter(Boolean);
    fill(
      this.#part(".notices"),
      notices.map((text) => element("li", "", text)),
    );
    fill(this.#part(".tiles"), this.#tiles(chosen, now).map(tile));
    showEvents(this.#part(".events"), chosen.marks, this.app.names);
    for (const { name, chart } of this.figures) draw(this.#part(`.${name}`), chart(chosen, now));
  }

  #isAsked = (_, at) => String(at) === address().get(`${this.name}_measure`);

  get #measure() {
    return this.app.measures[this.#part("select").selectedIndex];
  }

  #part(selector) {
    return this.section.querySelector(selector);
  }

  #notices({ state, latest, heard_at, answered_at, lag_s, marks }, now) {
    const worker = latest.worker ? `worker, ${latest.worker},` : "worker";
    // A quarantined scope sends no more snapshots, though its worker runs.
    const quarantine = marks.findLast((mark) => mark.event === "state_unusable");
    if (quarantine?.time >= heard_at) {
      return [`Quarantined, so its input goes to the dead letters: ${quarantine.text}`];
    }
    const change = marks.findLast((mark) => mark.event === "world_changed");
    return [
      now - change?.time < CHANGE_IS_NEWS_S &&
        `The world changed ${duration(now - change.time)} ago: see the dotted line below.`,
      state === "stale" &&
        `Stale: nothing from this ${this.noun} for ${duration(now - heard_at)}. ` +
          `Its ${worker} may have stopped. These are its last figures.`,
      state === "behind" &&
        `Behind: input waits ${duration(lag_s)} in Kafka before its ${worker} answers.`,
      latest.held_up && `${capital(latest.held_up)}. That sender must commit or abort it.`,
      state === "idle" && `No traffic for ${duration(now - answered_at)}.`,
      latest.withheld && state !== "training" && `Score withheld: ${latest.withheld}`,
    ];
  }

  #tiles({ latest, audited_at }, now) {
    const { app } = this;
    const training = latest.phase === "training";
    const { own, interval, audits } = this.#measure.read(latest);
    const range = interval?.map((end) => percent(end, 0)).join(" to ");
    const [best] = rivalsOf(latest, this.#measure, app)
      .filter(({ score }) => score != null)
      .sort((a, b) => b.score - a.score);
    const model = `${latest.pinned ? "pinned " : ""}model ${number(latest.model_version)}`;
    const ahead = own != null && best?.score > own;
    const { audits_asked: asked, audits_received: received } = latest;
    const lastAudit = audited_at ? `last ${duration(now - audited_at)} ago` : "none yet";
    return [
      [
        "Phase",
        training ? "Training" : "Blind",
        training
          ? app.whileTraining
          : `${capital(spoken(latest.source, app.names))}\n${model}`,
        latest.phase,
      ],
      [
        this.#measure.label,
        percent(own),
        [range, counted(audits, "audit")].filter(Boolean).join("\n"),
        "main",
      ],
      [
        "Best simple rule",
        percent(best?.score),
        best ? `${best.label}${ahead ? "\nis ahead" : ""}` : "on the same audits",
        ahead ? "rival warning" : "rival",
      ],
      ["Model alone", percent(latest.parts?.model), "as for a new UE"],
      ["Memory alone", percent(latest.parts?.memory), "without the model"],
      [
        "Audits received",
        number(received),
        asked == null ? "not reported" : `of ${number(asked)} asked\n${lastAudit}`,
        asked >= 20 && received < asked / 2 ? "audits warning" : "audits",
      ],
      ...app.tiles(latest, this.#measure),
      ["Ping-pongs", number(latest.ping_pongs_per_100, 1), `per 100 ${app.questions}`],
      [capital(app.answers), `${number(latest.answers_per_s)}/s`, `in this ${this.noun}`],
      [
        "Latency, median",
        latency(latest.latency_p50_ms),
        `99% within ${latency(latest.latency_p99_ms)}`,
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
