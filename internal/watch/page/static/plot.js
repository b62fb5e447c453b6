// Draws a chart with uPlot.

import { axisTitle, placesOf, tickLabels, ticksOf } from "./axis.js";
import { median, plain } from "./numbers.js";

export const height = 230;

/** @type {(name: string) => string} */
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

/** @type {(chart: Chart) => uPlot.AlignedData} */
export function dataOf(chart) {
  /** @type {(value: number | null) => number | null} */
  const drawn = (value) => (chart.scale === "log" && value !== null ? Math.max(value, 0.01) : value);
  return [placesOf(chart), ...chart.lines.map(({ values }) => values.map(drawn))];
}

/**
 * Adds the stretches in which no row came to a line's gaps, so that it does not pass for readings there.
 * @type {Exclude<uPlot.Series.GapsRefiner, uPlot.Series.Gaps>}
 */
function withSilences(plot, _series, _from, _to, gaps) {
  const x = [...plot.data[0]];
  const pauses = x.slice(1).map((place, i) => place - x[i]);
  const longest = 10 * median(pauses);
  /** @type {(i: number) => number} */
  const pixel = (i) => Math.round(plot.valToPos(x[i], "x", true));
  /** @type {uPlot.Series.Gaps} */
  const silences = pauses.flatMap((pause, i) => (pause > longest ? [[pixel(i) + 2, pixel(i + 1) - 2]] : []));
  return [...gaps, ...silences.filter(([from, to]) => from < to)].sort((a, b) => a[0] - b[0]);
}

/** @type {(line: Line, chart: Chart) => uPlot.Series} */
function seriesOf({ mark, ink }, { regular }) {
  const dots = mark === "dots" || mark === "flags";
  return {
    stroke: () => colour(mark === "edge" ? "band" : ink),
    width: mark === "edge" ? 1 : 1.5,
    dash: mark === "level" ? [10, 6] : mark === "dashes" ? [4, 2] : [],
    ...(dots && { paths: () => null }),
    ...(regular && mark !== "level" && { gaps: withSilences }),
    points: { show: (plot) => dots || plot.data[0].length === 1, size: 4, fill: () => colour(ink) },
  };
}

/**
 * current gives the chart that the plot has now, whose lines are of the same kinds. pointed hears of each move of the cursor.
 * @type {(current: () => Chart, width: number, pointed: (index: number | null) => void) => uPlot.Options}
 */
export function optionsOf(current, width, pointed) {
  const { lines, scale } = current();
  const rule = { stroke: () => colour("rule"), width: 1 };
  const font = "12px system-ui, sans-serif";
  const axis = { stroke: () => colour("faint"), grid: rule, ticks: { ...rule, size: 4 }, font };
  /** @type {uPlot.Range.Function} */
  const fromZero = (_, low, high) => [Math.min(1.1 * low, 0), Math.max(1.1 * high, 0) || 1];
  const lower = 1 + lines.findIndex(({ mark }) => mark === "edge");
  return {
    width,
    height,
    padding: [8, 34, 0, 0],
    legend: { show: false },
    cursor: { drag: { x: false }, y: false },
    hooks: { setCursor: [({ cursor }) => pointed(cursor.idx ?? null)] },
    scales: {
      x: { time: false, range: (plot) => ends(plot.data[0]) },
      y:
        scale === "log"
          ? { distr: 3, range: (_, low, high) => uPlot.rangeLog(Math.min(low, 0.5), Math.max(high, 2), 10, true) }
          : scale
            ? { range: fromZero }
            : {},
    },
    axes: [
      {
        ...axis,
        size: 44,
        label: () => axisTitle(current()),
        labelFont: font,
        labelSize: 16,
        splits: (plot, _, low, high) => ticksOf(current(), low, high, Math.max(Math.floor((plot.width - 90) / 76), 3)),
        values: (_, ticks) => tickLabels(current(), ticks),
      },
      {
        ...axis,
        ...(scale === "log" && { splits: (_plot, _axis, low, high) => decades(low, high), filter: (_, ticks) => ticks }),
        size: (_, labels) => Math.max(44, ...(labels ?? []).map((label) => 14 + 7.5 * label.length)),
        values: (_, ticks) => ticks.map(plain),
      },
    ],
    series: [{}, ...lines.map((line) => seriesOf(line, current()))],
    bands: lower ? [{ series: [lower + 1, lower], fill: () => colour("band") }] : [],
  };
}

/** @type {(x: ArrayLike<number>) => [number, number]} */
const ends = (x) => (x.length > 1 ? [x[0], x[x.length - 1]] : [x[0] - 5, x[0] + 5]);

/**
 * Returns a few powers of ten, which include the limit 1.
 * @type {(low: number, high: number) => number[]}
 */
function decades(low, high) {
  const [first, last] = [low, high].map((end) => Math.round(Math.log10(end)));
  const powers = Array.from({ length: last - first + 1 }, (_, i) => first + i);
  return powers.filter((power) => power % Math.ceil(powers.length / 7) === 0).map((power) => 10 ** power);
}
