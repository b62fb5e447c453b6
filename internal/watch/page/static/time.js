// Times. Every one has the form 2026-03-01 05:10:00 UTC+01:00, whatever the browser's language.

import { plain } from "./numbers.js";

/** @type {Map<string | undefined, Intl.DateTimeFormat>} */
const formats = new Map();

/**
 * A zone that the browser does not know gives way to its own, which is safe as every time names its offset.
 * @type {(timeZone?: string) => Intl.DateTimeFormat}
 */
function formatIn(timeZone) {
  try {
    const format = formats.get(timeZone) ?? new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
    formats.set(timeZone, format);
    return format;
  } catch {
    return formatIn();
  }
}

/**
 * Returns a zone's name at a time, and by how many seconds it is then ahead of UTC.
 * @type {(seconds: number, clock: Clock) => { zone: string, ahead: number }}
 */
export function zoneAt(seconds, { kind, zone }) {
  if (kind === "local") return { zone: "plant time", ahead: 0 };
  const [offset, sign, hours, minutes] = /([+-])(\d\d):(\d\d)/.exec(formatIn(zone).format(1000 * seconds)) ?? ["", "+", "0", "0"];
  const ahead = Number(`${sign}60`) * (60 * Number(hours) + Number(minutes));
  return { zone: ahead ? `UTC${offset}` : "UTC", ahead };
}

/** @type {(seconds: number, clock: Clock) => boolean} */
export const isDate = (seconds, { kind }) => kind !== "number" && Math.abs(seconds) < 2e11;

/** @type {(seconds: number, clock: Clock) => { day: string, time: string, fraction: string, zone: string }} */
export function partsOf(seconds, clock) {
  const { zone, ahead } = zoneAt(seconds, clock);
  const [day, time, fraction] = new Date(Math.round(1000 * (seconds + ahead))).toISOString().split(/[T.Z]/);
  return { day, time, fraction, zone };
}

/**
 * A row's own time keeps its milliseconds, if it has any.
 * @type {(seconds: Value, clock: Clock) => string}
 */
export function when(seconds, clock) {
  if (seconds == null || !isDate(seconds, clock)) return plain(seconds);
  const { day, time, fraction, zone } = partsOf(seconds, clock);
  return `${day} ${time}${fraction === "000" || clock.kind === "arrival" ? "" : `.${fraction}`} ${zone}`;
}

/** @type {(seconds: number) => string} */
export function span(seconds) {
  if (seconds < 120) return `${Math.floor(seconds)} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86400)} days`;
}

/** @type {(time: string | undefined, now: string) => string} */
export const ago = (time, now) => (time === undefined ? "" : `${span(Math.max((Date.parse(now) - Date.parse(time)) / 1000, 0))} ago`);
