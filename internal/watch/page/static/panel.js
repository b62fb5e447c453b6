// A chart on the page. It holds still while it is read, with the pointer, the keyboard or as a table.

import { element, update } from "./dom.js";
import { dataOf, height, optionsOf } from "./plot.js";
import { legend, speller, spoken, valueTable } from "./readout.js";

/** @type {Record<string, number>} */
const moves = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -10, PageUp: 10, Home: -Infinity, End: Infinity };

class Panel {
  title = element("h2", {});
  box = element("div", { class: "plot", tabindex: "0", role: "slider", "aria-valuemin": "0" });
  readout = element("div", { class: "readout" });
  rows = element("div", { class: "rows", tabindex: "0", role: "group", "aria-label": "Values, newest first" });
  fold = element("details", {}, element("summary", {}, "Show as a table"), this.rows);
  root = element("section", { class: "chart" }, this.title, this.box, this.readout, this.fold);
  /** @type {uPlot | undefined} */
  plot;
  /** @type {number | null} */
  picked = null;
  kinds = "";
  drawn = "";

  /** @param {Chart} chart */
  constructor(chart) {
    this.shown = chart;
    this.newest = chart;
    this.spell = speller(chart);
    this.root.dataset.chart = chart.id;
    this.box.addEventListener("keydown", (event) => this.press(event));
    this.box.addEventListener("blur", () => this.box.matches(":hover") || this.pick(null));
    this.fold.addEventListener("toggle", () => this.list());
  }

  held() {
    return this.picked !== null || this.rows.matches(":hover, :focus");
  }

  /** @param {Chart} chart */
  show(chart) {
    this.newest = chart;
    const [width, content] = [this.box.clientWidth, JSON.stringify(chart)];
    if (this.plot && this.plot.width !== width) this.plot.setSize({ width, height });
    if (!this.held() && content !== this.drawn) {
      [this.shown, this.spell, this.drawn] = [chart, speller(chart), content];
      this.draw(width);
    }
    this.read();
  }

  /** @param {number} width */
  draw(width) {
    const { title, scale, lines } = this.shown;
    const kinds = JSON.stringify([scale, lines.map(({ mark }) => mark)]);
    if (kinds === this.kinds) {
      this.plot?.setData(dataOf(this.shown));
    } else {
      this.plot?.destroy();
      const options = optionsOf(() => this.shown, width, this.pointed.bind(this));
      [this.plot, this.kinds] = [new uPlot(options, dataOf(this.shown), this.box), kinds];
    }
    update(this.title, [title]);
    this.box.setAttribute("aria-label", `${title}. The arrow keys read its values`);
    this.list();
  }

  list() {
    update(this.rows, this.fold.hasAttribute("open") ? [valueTable(this.shown)] : []);
  }

  read() {
    const last = this.shown.times.length - 1;
    const point = this.spell(this.picked ?? last);
    update(this.readout, legend(this.shown, point, this.held() ? "held while you read" : "newest"));
    const state = { max: last, now: this.picked ?? last, text: spoken(this.shown, point) };
    for (const [name, value] of Object.entries(state)) this.box.setAttribute(`aria-value${name}`, String(value));
  }

  /** @param {number | null} index */
  pointed(index) {
    if (index === this.picked) return;
    this.picked = index;
    if (index === null) queueMicrotask(() => this.show(this.newest));
    else this.read();
  }

  /** @param {number | null} index */
  pick(index) {
    const left = index === null || !this.plot ? -10 : this.plot.valToPos(this.plot.data[0][index], "x");
    this.plot?.setCursor({ left, top: index === null ? -10 : 0 }, false);
    this.pointed(index);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const last = this.shown.times.length - 1;
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "Escape") this.pick(null);
    if (!(event.key in moves)) return;
    event.preventDefault();
    this.pick(Math.min(Math.max((this.picked ?? last) + moves[event.key], 0), last));
  }
}

/** @type {Map<Element, Panel>} */
const panels = new Map();

/**
 * Brings the charts in parent up to date. With anew, none is held.
 * @type {(parent: HTMLElement, charts: Chart[], anew: boolean) => void}
 */
export function draw(parent, charts, anew) {
  for (const [root, panel] of panels) {
    if (root.parentElement !== parent) continue;
    if (anew) panel.pick(null);
    if (charts.some(({ id }) => id === panel.shown.id)) continue;
    panel.plot?.destroy();
    root.remove();
    panels.delete(root);
  }
  const wanted = charts.map((chart, i) => {
    const there = panels.get(parent.children[i]);
    if (there?.shown.id === chart.id) return there;
    const panel = new Panel(chart);
    panels.set(panel.root, panel);
    parent.insertBefore(panel.root, parent.children[i] ?? null);
    return panel;
  });
  // Their widths are known once all are in place.
  for (const [i, panel] of wanted.entries()) panel.show(charts[i]);
}
