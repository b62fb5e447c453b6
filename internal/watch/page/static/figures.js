// A model's main figures, over all its units.

import { element, noted } from "./dom.js";
import { apart, count, percent, short } from "./numbers.js";
import { ago } from "./time.js";

/** @type {(live: Summary | undefined) => number} */
export const rowsOf = (live) => Object.values(live?.statuses ?? {}).reduce((sum, n) => sum + n, 0);

/** @type {(errors: Errors) => Content} */
export function liveError({ rmse, promised_rmse }) {
  if (rmse === undefined) return "no labels yet";
  const [live, promised] = apart([rmse, promised_rmse]);
  return noted(live, promised ? `promised: ${promised}` : "none was promised");
}

/** @type {(model: Model, now: string) => HTMLElement[]} */
export function figures(model, now) {
  const { live } = model;
  const pooled = live?.grouped ? ", all units" : "";
  /** @type {[string, Content][]} */
  const all = [];
  if (live?.alarms) all.push(["Open alarms", noted(count(live.alarms.open), `${count(live.alarms.rows, "row")} in alarm so far`)]);
  if (live?.rmse !== undefined) all.push([`Live RMSE${pooled}`, liveError(live)], [`Bias${pooled}`, noted(short(live.bias), "label less prediction")]);
  if (live?.coverage !== undefined) all.push(["In the interval", noted(percent(live.coverage), `the aim is ${percent(live.interval)}`)]);
  if (live?.target) all.push(["Last label came", noted(ago(live.last_label?.time, now) || "none yet", count(live.labels, "recent label"))]);
  all.push(["Last row came", noted(ago(live?.last_row?.time, now) || "none yet", `${count(rowsOf(live), "row")} so far`)]);
  const full = Math.max(model.input_bytes / model.input_limit, model.result_bytes / model.result_limit, 0);
  all.push(["Backlog", noted(count(model.backlog), `streams ${Math.round(100 * full)}% full`)]);
  return [element("dl", { class: "figures" }, ...all.map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value))))];
}
