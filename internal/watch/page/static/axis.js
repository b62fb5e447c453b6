// A chart's axis of time.

import { plain } from "./numbers.js";
import { isDate, partsOf, zoneAt } from "./time.js";

/**
 * Rows that share their times, as those of one batch do if they have none of their own, stand evenly spaced instead of in heaps.
 * @type {(chart: Chart) => boolean}
 */
const isEven = ({ times }) => new Set(times).size < 0.9 * times.length;

/** @type {(chart: Chart) => number[]} */
export const placesOf = (chart) => (isEven(chart) ? [...chart.times.keys()] : chart.times);

const [minute, hour, day] = [60, 3600, 86400];
const steps = [
  ...[0.001, 0.01, 0.05, 0.1, 0.5, 1, 2, 5, 10, 15, 30],
  ...[1, 2, 5, 10, 15, 30].map((n) => n * minute),
  ...[1, 2, 3, 6, 12].map((n) => n * hour),
  ...[1, 2, 7, 14, 28, 91, 182, 364].map((n) => n * day),
];

/**
 * Returns the places of at most so many ticks, which are round in the chart's zone.
 * @type {(chart: Chart, low: number, high: number, most: number) => number[]}
 */
export function ticksOf(chart, low, high, most) {
  const even = isEven(chart);
  const dated = !even && isDate(low, chart.clock) && isDate(high, chart.clock);
  const least = Math.max((high - low) / most, even ? 1 : 1e-9);
  const decimal = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(least)));
  const step = [...(dated ? steps : []), ...decimal].find((n) => n >= least) ?? least;
  /** @type {(time: number) => number} */
  const ahead = (time) => (dated ? zoneAt(time, chart.clock).ahead : 0);
  const first = Math.floor((low + ahead(low)) / step);
  const walls = Array.from({ length: most + 3 }, (_, i) => (first + i) * step);
  // Long steps keep to the wall clock when summer time begins or ends. Short ones show the hour that repeats.
  const ticks = walls.map((wall) => wall - ahead(step > hour ? wall - ahead(low) : low));
  return ticks.filter((tick) => tick >= low && tick <= high && (!even || tick in chart.times));
}

/**
 * A tick has its date below it where that changes.
 * @type {(chart: Chart, ticks: number[]) => string[]}
 */
export function tickLabels(chart, ticks) {
  const times = isEven(chart) ? ticks.map((i) => chart.times[i]) : ticks;
  if (!times.every((time) => isDate(time, chart.clock))) return times.map(plain);
  const parts = times.map((time) => partsOf(time, chart.clock));
  const fine = !isEven(chart) && parts.some(({ fraction }) => fraction !== "000");
  const whole = parts.every(({ time }) => time.endsWith(":00"));
  if (!fine && parts.every(({ time }) => time === "00:00:00")) return parts.map(({ day }) => day);
  const clocks = parts.map(({ time, fraction }) => (fine ? `${time}.${fraction}` : whole ? time.slice(0, 5) : time));
  return parts.map(({ day }, i) => (day !== parts[i - 1]?.day ? `${clocks[i]}\n${day}` : isEven(chart) && clocks[i] === clocks[i - 1] ? "" : clocks[i]));
}

/** @type {(chart: Chart) => string} */
export function axisTitle(chart) {
  const { clock, times } = chart;
  const ends = [times[0], times[times.length - 1]];
  const zones = [...new Set(ends.filter((time) => isDate(time, clock)).map((time) => zoneAt(time, clock).zone))].join(", then ");
  const title = { arrival: `time of arrival, ${zones}`, instant: zones, local: `${zones}, as the rows have it`, number: "the rows' time" }[clock.kind];
  return isEven(chart) ? `${title}; evenly spaced` : title;
}
