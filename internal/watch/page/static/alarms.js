// A monitor's alarms: those that are open, and those that have cleared.

import { listing, noted } from "./dom.js";
import { fold } from "./fold.js";
import { count, multiple } from "./numbers.js";
import { capital } from "./problems.js";
import { link } from "./route.js";
import { when } from "./time.js";
import { unitWord } from "./units.js";

/** @type {(model: Model, open: boolean) => HTMLElement[]} */
export function alarmList(model, open) {
  if (!model.history) return [];
  const { episodes, clock } = model.history;
  const alarms = (episodes ?? []).filter((alarm) => Boolean(alarm.open) === open);
  const [shown, more] = fold(open ? "open alarms" : "cleared alarms", alarms, 5);
  const rows = shown.map(({ number, job, unit, start, end, rows, peak, peak_of, suspects, reading }) => [
    unit ? link(model.name, unit) : "",
    suspects.replaceAll(";", ", "),
    when(start, clock),
    when(end, clock),
    reading ?? "",
    // Below its limit, a statistic was not the cause.
    peak_of && peak != null && peak >= 1 ? `${multiple(peak)} the limit of ${peak_of}` : "",
    count(rows),
    noted(String(number), job === "default" ? "" : `job ${job}`),
  ]);
  const title = open ? `✖ ${count(alarms.length, "open alarm")}` : "Cleared alarms";
  return listing(title, [capital(unitWord(model)), "Suspects", open ? "Since" : "Start", "End", "At its worst", "Peak", "Rows", "Episode"], rows, more);
}
