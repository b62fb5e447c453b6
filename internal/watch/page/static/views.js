import { ago, count, element, percent, short, table } from "./text.js";

/** @type {(problems: Problem[] | null) => number} */
const severity = (problems) => (problems?.some(({ urgent }) => urgent) ? 2 : problems?.length ? 1 : 0);

/** @type {(level: number) => HTMLElement} */
const badge = (level) => element("span", { class: ["good", "warning", "urgent"][level] }, ["✓ OK", "▲ Warning", "✖ Act now"][level]);

/** @type {(model: Model) => HTMLElement} */
const link = ({ name }) => element("a", { href: `#/${encodeURIComponent(name)}` }, name);

/** @type {(text: string) => (Node | string)[]} */
const sentence = (text) => `${text.charAt(0).toUpperCase()}${text.slice(1)}.`.split("`").map((part, i) => (i % 2 ? element("code", {}, part) : part));

/** @type {(view: Overview, named: boolean) => HTMLElement[]} */
export function problems(view, named) {
  const most = 8;
  const all = [
    ...(view.problems ?? []).map((problem) => ({ ...problem, model: undefined })),
    ...(view.models ?? []).flatMap((model) => (model.problems ?? []).map((problem) => ({ ...problem, model }))),
  ].sort((a, b) => severity([b]) - severity([a]));
  const shown = all.slice(0, most).map((problem) => {
    const whose = named && problem.model ? [link(problem.model), ": "] : [];
    return element("p", { class: "problem" }, badge(severity([problem])), " ", ...whose, ...sentence(problem.text));
  });
  if (all.length > most) shown.push(element("p", {}, `And ${count(all.length - most)} more. Each model's view has its own.`));
  if (all.length === 0 && view.models?.length && !view.stale) shown.push(element("p", {}, badge(0), " Nothing needs attention."));
  return shown;
}

/** @type {(live: Summary | undefined) => number} */
const rowsOf = (live) => Object.values(live?.statuses ?? {}).reduce((sum, n) => sum + n, 0);

/** @type {(live: Summary | undefined) => string} */
const kind = (live) => (live ? live.method + (live.target ? ` of ${live.target}` : "") : "");

/** @type {(view: Overview) => HTMLElement[]} */
export function modelList(view) {
  if (!view.read) return [];
  if (!view.models) return [element("p", {}, ...sentence("no models yet. Fit one, and push it with `kernflow model push NAME FILE.kfm`"))];
  const models = [...view.models].sort((a, b) => severity(b.problems) - severity(a.problems));
  const rows = models.map((model) => {
    const { live } = model;
    const promised = live?.promised_rmse ? ` (promised ${short(live.promised_rmse)})` : "";
    const error = live?.rmse === undefined ? (live?.target ? "no labels yet" : "") : short(live.rmse) + promised;
    const alarms = live?.alarms ? `${live.alarms.open} open, ${count(live.alarms.rows, "row")} so far` : "";
    return [
      link(model),
      badge(severity(model.problems)),
      kind(live),
      error,
      alarms,
      count(rowsOf(live)),
      ago(live?.last_row?.time, view.now),
      count(model.backlog),
    ];
  });
  const title = `${count(models.length, "model")}, ${count(view.workers?.length ?? 0, "worker")}`;
  return table(title, ["Model", "Health", "Kind", "Live RMSE", "Alarms", "Rows", "Last row", "Backlog"], rows);
}

/** @type {(model: Model, now: string) => HTMLElement[]} */
export function figures(model, now) {
  const { live } = model;
  /** @type {[string, string, string][]} */
  const all = [];
  if (live?.rmse !== undefined) {
    all.push(["Live RMSE", short(live.rmse), live.promised_rmse ? `promised: ${short(live.promised_rmse)}` : "none was promised"]);
    all.push(["Bias", short(live.bias), "label less prediction"]);
  }
  if (live?.coverage !== undefined) all.push(["In the interval", percent(live.coverage), `the aim is ${percent(live.interval ?? 0)}`]);
  if (live?.target) all.push(["Last label", ago(live.last_label?.time, now) || "none yet", `${count(live.labels, "recent label")}`]);
  if (live?.alarms) all.push(["Open alarms", count(live.alarms.open), `${count(live.alarms.rows, "row")} in alarm so far`]);
  all.push(["Last row", ago(live?.last_row?.time, now) || "none yet", `${count(rowsOf(live), "row")} so far`]);
  const full = Math.max(model.input_bytes / model.input_limit, model.result_bytes / model.result_limit, 0);
  all.push(["Backlog", count(model.backlog), `streams ${Math.round(100 * full)}% full`]);
  const cards = all.map(([name, value, note]) => element("div", {}, element("dt", {}, name), element("dd", {}, value, element("small", {}, note))));
  return [element("dl", { class: "figures" }, ...cards)];
}

/** @type {(sink: Job["sinks"][number]) => string} */
function sinkText({ name, done, guest, stalled_ns }) {
  if (done || guest) return `${name} (${done ? "done" : "looking on"})`;
  return stalled_ns ? `${name} (stalled for ${count(Math.round(stalled_ns / 1e9))} s)` : name;
}

/** @type {(episode: Episode) => (Node | string)[]} */
function episodeRow({ number, job, group, start, end, raised, cleared, rows, peak, suspects }) {
  /** @type {(seconds: number) => string} */
  const time = (seconds) => new Date(1000 * seconds).toLocaleString([], { hourCycle: "h23" });
  const name = [number, group, job === "default" ? "" : `job ${job}`].filter(Boolean).join(", ");
  const until = cleared ? (end ?? time(cleared)) : element("span", { class: "urgent" }, "✖ Open");
  return [name, suspects.replaceAll(";", ", "), start ?? time(raised), until, count(rows), peak ? short(peak) : ""];
}

/** @type {(model: Model, view: Overview) => HTMLElement[]} */
export function details(model, view) {
  const episodes = [...(model.history?.episodes ?? [])].reverse().map(episodeRow);
  const statuses = Object.entries(model.live?.statuses ?? {}).map(([status, n]) => [status, count(n)]);
  const jobs = (model.jobs ?? []).map((job) => [job.name, job.ended ? "ended" : "open", count(job.waiting), job.sinks.map(sinkText).join(", ") || "none"]);
  const workers = (view.workers ?? []).filter(({ id }) => model.workers?.includes(id)).map(({ id, host, pid }) => [id, host, String(pid)]);
  const failures = model.failures.slice(-20).map(({ seq, job, reason }) => [String(seq), job || "samples or readings", reason]);
  const notes = (model.notes ?? []).map((note) => [note]);
  return [
    ...table("Episodes", ["Episode", "Suspects", "Start", "End", "Rows", "Peak"], episodes),
    ...table("Failed batches", ["Batch", "Job", "Reason"], failures),
    ...table("Readings and labels", ["Note"], notes),
    ...table("Rows by status", ["Status", "Rows"], statuses),
    ...table("Jobs", ["Job", "Input", "Waiting", "Sinks"], jobs),
    ...table("Workers", ["Worker", "Host", "Process"], workers),
  ];
}
