// Numbers, with as many digits as tell them apart.

const leastDigits = 3;
const mostDigits = 15;

/** @type {(value: number) => number} */
const magnitude = (value) => Math.floor(Math.log10(Math.abs(value)));

/** @type {(value: number, digits: number) => string} */
function rounded(value, digits) {
  if (value === 0) return "0";
  const whole = magnitude(Number(value.toPrecision(leastDigits))) + 1;
  return value.toPrecision(Math.min(whole > 9 ? digits : Math.max(digits, whole), mostDigits));
}

/** @type {(values: Value[]) => number[]} */
const known = (values) => values.filter((value) => value != null);

/**
 * Spells values that are read side by side. Each shows two digits of step, and more if two would read alike.
 * @type {(values: Value[], step?: number) => string[]}
 */
export function apart(values, step = Infinity) {
  /** @type {(more: number) => string[]} */
  const spell = (more) => values.map((v) => (v == null ? "" : rounded(v, Math.max(magnitude(v) - magnitude(step) + 2, leastDigits) + more)));
  const distinct = new Set(known(values)).size;
  // Values that four more digits do not tell apart differ by rounding.
  const enough = [0, 1, 2, 3, 4].find((more) => new Set(spell(more).filter(Boolean).map(Number)).size === distinct);
  return spell(enough ?? 0);
}

/** @type {(value: Value) => string} */
export const short = (value) => apart([value])[0];

/**
 * Returns the usual difference between neighbours in the columns of a table, or within its rows if that is less.
 * It is a median, so that one wild value does not cost the others their digits.
 * @type {(columns: Value[][]) => number}
 */
export function usualStep(columns) {
  /** @type {(values: number[]) => number[]} */
  const steps = (values) => values.flatMap((v, i) => (i > 0 && Math.abs(v - values[i - 1]) > 1e-13 * Math.abs(v) ? [Math.abs(v - values[i - 1])] : []));
  const down = columns.flatMap((values) => steps(known(values)));
  const across = columns[0].flatMap((_, i) => steps(known(columns.map((values) => values[i]))));
  return Math.min(median(down), median(across));
}

/**
 * The median of no values is infinite.
 * @type {(values: number[]) => number}
 */
export const median = (values) => [...values].sort((a, b) => a - b)[values.length >> 1] ?? Infinity;

/**
 * Spells a round number, such as an axis has, without the error of its sum.
 * @type {(value: Value) => string}
 */
export const plain = (value) => (value == null ? "" : String(Number(value.toPrecision(14))));

/** @type {(n: number, noun?: string) => string} */
export const count = (n, noun) => n.toLocaleString("en") + (noun ? ` ${noun}${n === 1 ? "" : "s"}` : "");

/** @type {(share: number | undefined) => string} */
export const percent = (share) => (share === undefined ? "" : `${Number((100 * share).toFixed(1))}%`);

/** @type {(value: number) => string} */
export const multiple = (value) => `${apart([value, 1])[0]} ×`;
