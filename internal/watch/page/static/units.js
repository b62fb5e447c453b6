// The units of a model with --by: their table, and whose charts are shown.

import { element, find, noted, table, update } from "./dom.js";
import { liveError } from "./figures.js";
import { fold } from "./fold.js";
import { count, multiple, percent, short } from "./numbers.js";
import { badge, capital, severity, warning } from "./problems.js";
import { link } from "./route.js";
import { ago } from "./time.js";

/** @type {(model: Model) => string} */
export const unitWord = ({ live }) => live?.by ?? "unit";

/** @type {(model: Model, now: string) => HTMLElement[]} */
export function unitList(model, now) {
  const { name, live, history } = model;
  const units = history?.units ?? [];
  const [shown, more] = fold("units", units, 10);
  const rows = shown.map((unit) => {
    const own = link(name, unit.name);
    if (unit.name === history?.unit) own.setAttribute("aria-current", "true");
    return [
      own,
      badge(severity(unit.problems)),
      live?.target ? liveError(unit) : "",
      short(unit.bias),
      percent(unit.coverage),
      unit.statistic == null ? "" : noted(multiple(unit.statistic), "its limit"),
      ago(unit.last_label?.time, now),
      ago(unit.last_row?.time, now),
      count(unit.rows),
    ];
  });
  const headings = [capital(unitWord(model)), "Health", "Live RMSE", "Bias", "In the interval", "Newest row", "Last label came", "Last row came", "Rows"];
  return rows.length ? [element("section", {}, element("h2", {}, `${count(units.length, "unit")}, worst first`), table(headings, rows, "list"), more)] : [];
}

/**
 * Returns the unit to ask for while none is chosen. Near equals change places all the time, so only a graver state takes the charts.
 * @type {(model: Model | undefined) => string}
 */
export function unitToFollow(model) {
  const units = model?.history?.units ?? [];
  const shown = units.find(({ name }) => name === model?.history?.unit);
  return (severity(units[0]?.problems) > severity(shown?.problems) ? units[0] : shown)?.name ?? "";
}

const byName = new Intl.Collator("en", { numeric: true }).compare;

export const chooser = /** @type {HTMLSelectElement} */ (find("#unit select"));

/** @type {(model: Model | undefined, wanted: string) => void} */
export function showChooser(model, wanted) {
  const names = (model?.history?.units ?? []).map(({ name }) => name).sort(byName);
  find("#unit").hidden = names.length === 0 || !(model?.live?.target || model?.live?.alarms);
  if (!model) return;
  const options = names.map((name) => element("option", { value: name }, name));
  update(chooser, options);
  update(find("#unit label"), [`Charts of ${unitWord(model)}`]);
  const chosen = model.history?.units?.find(({ name }) => name === wanted);
  const absent = wanted ? [element("p", {}, `Nothing has come from “${wanted}”.`)] : [];
  update(find("#unit div"), chosen ? (chosen.problems ?? []).map((problem) => warning(problem)) : absent);
  // Setting it at each update would undo a choice that is being made.
  const unit = model.history?.unit ?? "";
  if (chooser.value !== unit && !(document.activeElement === chooser && chooser.dataset.shown === unit)) chooser.value = unit;
  chooser.dataset.shown = unit;
}
