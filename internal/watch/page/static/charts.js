// Which charts a model has, and their lines.

import { span } from "./time.js";
import { unitWord } from "./units.js";

/** @type {(label: string, values: Value[], mark: Line["mark"], ink: Line["ink"]) => Line} */
const line = (label, values, mark, ink) => ({ label, values: values.map((value) => value ?? null), mark, ink });

/** @type {<T>(items: T[], key: keyof T) => Value[]} */
const column = (items, key) => items.map((item) => /** @type {Value} */ (item[key]));

/** @type {(label: string, value: number, points: unknown[]) => Line} */
const level = (label, value, points) => line(label, Array(points.length).fill(value), "level", "faint");

/** @type {(rows: Row[]) => Line[]} */
function predicted(rows) {
  const band = [line("lower", column(rows, "lower"), "edge", "first"), line("upper", column(rows, "upper"), "edge", "first")];
  return [line("predicted", column(rows, "prediction"), "line", "first"), ...(band[0].values.some((value) => value !== null) ? band : [])];
}

/** @type {(live: Summary, past: Past) => Chart[]} */
function regressionCharts(live, { clock, unit, units, ...past }) {
  const [labels, rows, trend] = [(past.labels ?? []).slice(-150), past.rows ?? [], past.trend.points ?? []];
  const { promised_rmse } = units?.find(({ name }) => name === unit) ?? live;
  const promised = promised_rmse ? [level("promised", promised_rmse, trend)] : [];
  return [
    {
      id: "labels",
      title: `Labels of ${live.target}, and what was predicted`,
      clock,
      times: labels.map(({ time }) => time),
      lines: [line("label", column(labels, "label"), "dots", "second"), ...predicted(labels)],
    },
    {
      id: "error",
      title: "Error over time",
      clock,
      times: trend.map(([time]) => time),
      scale: "from zero",
      lines: [line("RMSE", column(trend, 1), "line", "first"), line("bias", column(trend, 2), "dots", "second"), ...promised],
    },
    { id: "rows", title: "Latest predictions", clock, times: rows.map(({ time }) => time), regular: true, lines: predicted(rows) },
  ];
}

/** @type {(past: Past) => Chart[]} */
function monitorCharts({ clock, ...past }) {
  const [rows, trend] = [past.rows ?? [], past.trend.points ?? []];
  /** @type {(t2: Value[], spe: Value[]) => Line[]} */
  const statistics = (t2, spe) => [line("T²", t2, "line", "first"), line("SPE", spe, "dashes", "second"), level("limit", 1, t2)];
  const alarms = rows.map(({ t2, spe, alarm }) => (alarm ? Math.max(t2 ?? 0, spe ?? 0, 1) : null));
  return [
    {
      id: "rows",
      title: "Statistics, as multiples of their limits",
      clock,
      times: rows.map(({ time }) => time),
      regular: true,
      scale: "log",
      lines: [...statistics(column(rows, "t2"), column(rows, "spe")), line("alarm", alarms, "flags", "urgent")],
    },
    {
      id: "peaks",
      title: `Their peaks in each ${span(past.trend.seconds)}`,
      clock,
      times: trend.map(([time]) => time),
      scale: "log",
      lines: statistics(column(trend, 1), column(trend, 2)),
    },
  ];
}

/** @type {(past: Past, now: number) => Chart[]} */
function loadCharts({ load, clock }, now) {
  if (!load.points?.length) return [];
  // The step that has not ended is left out, as it would look like a dip.
  const end = Math.floor(now / load.seconds) * load.seconds;
  const known = new Map(load.points.map((point) => [point[0], point]));
  const start = Math.max(Math.min(load.points[0][0], end - 60), end - 600);
  const times = Array.from({ length: (end - start) / load.seconds }, (_, i) => start + i * load.seconds);
  const rates = times.map((time) => Number(known.get(time)?.[1] ?? 0) / load.seconds);
  const backlog = times.map((time) => known.get(time)?.[2] ?? 0);
  /** @type {Pick<Chart, "clock" | "times" | "scale">} */
  const both = { clock: { kind: "instant", zone: clock.zone }, times, scale: "from zero" };
  return [
    { ...both, id: "throughput", title: "Throughput", lines: [line("rows a second", rates, "line", "first")] },
    { ...both, id: "backlog", title: "Backlog", lines: [line("batches waiting", backlog, "line", "second")] },
  ];
}

/**
 * Returns the charts of the model or its unit, and those of the pipeline.
 * @type {(model: Model, now: number) => Chart[][]}
 */
export function chartsOf(model, now) {
  const { live, history } = model;
  if (!live || !history) return [[], []];
  const own = live.alarms ? monitorCharts(history) : live.target ? regressionCharts(live, history) : [];
  const whose = history.unit ? ` · ${unitWord(model)} ${history.unit}` : "";
  return [own.map((chart) => ({ ...chart, title: chart.title + whose })), loadCharts(history, now)].map((charts) => charts.filter(({ times }) => times.length));
}
