// The first view's table of models.

import { element, listing, noted } from "./dom.js";
import { liveError, rowsOf } from "./figures.js";
import { count } from "./numbers.js";
import { badge, sentence, severity } from "./problems.js";
import { link } from "./route.js";
import { ago } from "./time.js";

/** @type {(live: Summary) => Content} */
const kind = ({ method, target, units }) => noted(method + (target ? ` of ${target}` : ""), units ? count(units, "unit") : "");

/** @type {(view: Overview) => HTMLElement[]} */
export function modelList(view) {
  if (!view.read) return [];
  if (!view.models) return [element("p", {}, ...sentence("no models yet. Fit one, and push it with `kernflow model push NAME FILE.kfm`"))];
  const models = [...view.models].sort((a, b) => severity(b.problems) - severity(a.problems));
  const rows = models.map(({ name, problems, live, backlog }) => [
    link(name),
    badge(severity(problems)),
    live ? kind(live) : "",
    live?.target ? liveError(live) : "",
    live?.alarms ? noted(`${count(live.alarms.open)} open`, `${count(live.alarms.rows, "row")} so far`) : "",
    count(rowsOf(live)),
    ago(live?.last_row?.time, view.now),
    count(backlog),
  ]);
  const title = `${count(models.length, "model")}, ${count(view.workers?.length ?? 0, "worker")}`;
  return listing(title, ["Model", "Health", "Kind", "Live RMSE", "Alarms", "Rows", "Last row", "Backlog"], rows);
}
