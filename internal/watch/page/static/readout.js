// A chart's values as text: those of one point, and a table of all.

import { element, table } from "./dom.js";
import { apart, usualStep } from "./numbers.js";
import { when } from "./time.js";

/**
 * Returns a function that spells a point: its time, and then each line's value.
 * @type {(chart: Chart) => (i: number) => string[]}
 */
export function speller({ times, clock, lines, scale }) {
  const columns = lines.map(({ mark, values }) => (mark === "flags" ? values.map(() => null) : values));
  // A scale that has its zero, or none, shows sizes. On any other the differences matter.
  const step = scale ? Infinity : usualStep(columns);
  const whole = columns.every((values) => values.every((value) => value === null || Number.isSafeInteger(value)));
  return (i) => {
    const values = columns.map((column) => column[i]);
    const texts = whole ? values.map((value) => String(value ?? "")) : apart(values, step);
    return [when(times[i], clock), ...lines.map(({ mark, values }, j) => (mark === "flags" ? (values[i] === null ? "no" : "yes") : texts[j] || "–"))];
  };
}

/** @type {(chart: Chart, point: string[], note: string) => HTMLElement[]} */
export function legend({ lines }, [time, ...texts], note) {
  const entries = lines.map(({ label, mark, ink }, j) =>
    element("div", {}, element("dt", { class: `${mark} ink-${ink}` }, label), element("dd", {}, texts[j])),
  );
  return [element("p", {}, element("time", {}, time), " ", element("small", {}, note)), element("dl", {}, ...entries)];
}

/** @type {(chart: Chart, point: string[]) => string} */
export const spoken = ({ lines }, [time, ...texts]) => [time, ...lines.map(({ label }, j) => `${label} ${texts[j]}`)].join(", ");

/** @type {(chart: Chart) => HTMLElement} */
export const valueTable = (chart) => table(["time", ...chart.lines.map(({ label }) => label)], [...chart.times.keys()].reverse().map(speller(chart)), "values");
