import { element, find, short } from "./text.js";

/** @type {(points: Point[], j: number) => (number | null)[]} */
const column = (points, j) => points.map((point) => point[j]);

/** @type {(points: Point[]) => number[]} */
const backwards = (points) => points.map((_, i) => i + 1 - points.length);

/** @type {(label: string, values: (number | null)[], mark: Line["mark"], ink: Line["ink"]) => Line} */
const line = (label, values, mark, ink) => ({ label, values, mark, ink });

/** @type {(label: string, value: number, points: Point[]) => Line} */
const level = (label, value, points) => line(label, Array(points.length).fill(value), "dashes", "faint");

/** @type {(live: Summary, past: Past) => Chart[]} */
function regressionCharts(live, past) {
  const [labels, rows, trend] = [(past.labels ?? []).slice(-150), past.rows ?? [], past.trend.points ?? []];
  const mark = live.grouped ? "dots" : "line";
  /** @type {(lower: (number | null)[], upper: (number | null)[]) => Line[]} */
  const band = (lower, upper) => (live.interval ? [line("upper", upper, "edge", "first"), line("lower", lower, "edge", "first")] : []);
  /** @type {(halves: number) => (number | null)[]} */
  const said = (halves) => labels.map(([, label, error, half]) => (halves && half === null ? null : Number(label) - Number(error) + halves * Number(half)));
  const promised = live.promised_rmse ? [level("promised", live.promised_rmse, trend)] : [];
  return [
    {
      title: `Labels of ${live.target}, and what was predicted`,
      counts: "labels before the newest",
      x: backwards(labels),
      lines: [...band(said(-1), said(1)), line("predicted", said(0), mark, "first"), line("label", column(labels, 1), "dots", "second")],
    },
    {
      title: "Error over time",
      x: trend.map(([time]) => time),
      scale: "from zero",
      lines: [line("RMSE", column(trend, 1), "line", "first"), line("bias", column(trend, 2), "dots", "second"), ...promised],
    },
    {
      title: "Latest predictions",
      counts: "rows before the newest",
      x: backwards(rows),
      lines: [...band(column(rows, 2), column(rows, 3)), line("predicted", column(rows, 1), mark, "first")],
    },
  ];
}

/** @type {(live: Summary, past: Past) => Chart[]} */
function monitorCharts(live, past) {
  const [rows, trend] = [past.rows ?? [], past.trend.points ?? []];
  /** @type {(points: Point[]) => Line[]} */
  const statistics = (points) => {
    const [t2, spe] = [1, 2].map((j) => column(points, j).map((v) => (v === null ? v : Math.max(v, 0.01))));
    return [line("T²", t2, live.grouped ? "dots" : "line", "first"), line("SPE", spe, "dashes", "second"), level("limit", 1, points)];
  };
  const alarms = rows.map(([, t2, spe, alarm]) => (alarm ? Math.max(Number(t2), Number(spe), 1) : null));
  return [
    {
      title: "Statistics, as multiples of their limits",
      counts: "rows before the newest",
      x: backwards(rows),
      scale: "log",
      lines: [...statistics(rows), line("alarm", alarms, "dots", "urgent")],
    },
    { title: "Their peaks over time", x: trend.map(([time]) => time), scale: "log", lines: statistics(trend) },
  ];
}

/** @type {(past: Past, now: number) => Chart[]} */
function loadCharts({ load }, now) {
  if (!load.points) return [];
  // The step that has not ended is left out, as it would look like a dip.
  const end = Math.floor(now / load.seconds) * load.seconds;
  const known = new Map(load.points.map((point) => [point[0], point]));
  const start = Math.max(Math.min(load.points[0][0], end - 60), end - 600);
  const x = Array.from({ length: (end - start) / load.seconds }, (_, i) => start + i * load.seconds);
  const rates = x.map((time) => Number(known.get(time)?.[1] ?? 0) / load.seconds);
  const backlog = x.map((time) => known.get(time)?.[2] ?? 0);
  return [
    { title: "Throughput", x, scale: "from zero", lines: [line("rows a second", rates, "line", "first")] },
    { title: "Backlog", x, scale: "from zero", lines: [line("batches waiting", backlog, "line", "second")] },
  ];
}

/** @type {(model: Model, now: number) => Chart[]} */
export function chartsOf({ live, history }, now) {
  if (!live || !history) return [];
  const own = live.alarms ? monitorCharts(live, history) : live.target ? regressionCharts(live, history) : [];
  return [...own, ...loadCharts(history, now)].filter((chart) => chart.x.length > 0);
}

/** @type {(name: string) => string} */
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

const height = 210;

/** @type {(chart: Chart, width: number) => uPlot.Options} */
function optionsOf({ counts, lines, scale }, width) {
  const rule = { stroke: () => colour("rule"), width: 1 };
  const axis = { stroke: () => colour("faint"), grid: rule, ticks: rule };
  /** @type {uPlot.Series[]} */
  const series = lines.map(({ label, mark, ink }) => ({
    label,
    class: mark === "dashes" && ink === "faint" ? "level" : mark,
    stroke: () => colour(mark === "edge" ? "band" : ink),
    width: mark === "edge" ? 1 : 1.5,
    dash: mark === "dashes" ? (ink === "faint" ? [10, 6] : [4, 2]) : [],
    ...(mark === "dots" && { paths: () => null }),
    points: { show: (plot) => mark === "dots" || plot.data[0].length === 1, size: 4, fill: () => colour(ink) },
    value: (plot, value, j, i) => short(i === null ? plot.data[j].at(-1) : value) || "–",
  }));
  /** @type {uPlot.Axis.DynamicValues} */
  const times = (_, ticks, _axis, _space, step) => {
    const day = step >= 4 * 3600 ? "short" : undefined;
    /** @type {Intl.DateTimeFormatOptions} */
    const clock = { weekday: day, hour: "2-digit", minute: "2-digit", second: step < 60 ? "2-digit" : undefined, hourCycle: "h23" };
    return ticks.map((tick) => new Date(1000 * tick).toLocaleString([], step >= 86400 ? { month: "short", day: "numeric" } : clock));
  };
  /** @type {uPlot.Range.Function} */
  const fromZero = (_, low, high) => [Math.min(1.1 * low, 0), Math.max(1.1 * high, 0) || 1];
  /** @type {uPlot.Range.Function} */
  const aroundTime = (_, low, high) => [Math.min(low, high - 10), high];
  return {
    width,
    height,
    padding: [8, 26, 0, 0],
    cursor: { drag: { x: false }, y: false },
    scales: {
      x: counts ? { time: false } : { range: aroundTime },
      y: scale === "log" ? { distr: 3 } : scale ? { range: fromZero } : {},
    },
    axes: [
      counts
        ? { ...axis, label: counts, labelFont: "12px system-ui", labelSize: 16, size: 28, incrs: [1, 2, 5, 10, 20, 50, 100] }
        : { ...axis, space: 90, size: 28, values: times },
      { ...axis, size: 58, values: (_, ticks) => ticks.map(short) },
    ],
    series: [{ label: "at", value: (_, x) => (x === null ? "newest" : counts ? x : new Date(1000 * x).toLocaleString()) }, ...series],
    bands: lines[0].mark === "edge" ? [{ series: [1, 2], fill: () => colour("band") }] : [],
  };
}

/** @type {uPlot[]} */
let plots = [];
let layout = "";

/** @type {(charts: Chart[]) => void} */
export function draw(charts) {
  const wanted = JSON.stringify([innerWidth, charts.map(({ title, lines }) => [title, lines.map(({ label, mark }) => label + mark)])]);
  /** @type {(chart: Chart) => uPlot.AlignedData} */
  const dataOf = ({ x, lines }) => [x, ...lines.map(({ values }) => values)];
  if (wanted === layout) {
    for (const [i, chart] of charts.entries()) plots[i].setData(dataOf(chart));
    return;
  }
  for (const plot of plots) plot.destroy();
  const boxes = charts.map(() => element("div", {}));
  find("#charts").replaceChildren(...charts.map(({ title }, i) => element("section", {}, element("h2", {}, title), boxes[i])));
  plots = charts.map((chart, i) => new uPlot(optionsOf(chart, boxes[i].clientWidth), dataOf(chart), boxes[i]));
  layout = wanted;
}
