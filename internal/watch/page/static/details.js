// The tables on a model's pipeline.

import { listing } from "./dom.js";
import { count } from "./numbers.js";
import { capital } from "./problems.js";

/** @type {(sink: Job["sinks"][number]) => string} */
function sinkText({ name, done, guest, stalled_ns }) {
  if (done || guest) return `${name} (${done ? "done" : "looking on"})`;
  return stalled_ns ? `${name} (stalled for ${count(Math.round(stalled_ns / 1e9))} s)` : name;
}

/** @type {(model: Model, view: Overview) => HTMLElement[]} */
export function details(model, view) {
  const statuses = Object.entries(model.live?.statuses ?? {}).map(([status, n]) => [status, count(n)]);
  const jobs = (model.jobs ?? []).map((job) => [job.name, job.ended ? "ended" : "open", count(job.waiting), job.sinks.map(sinkText).join(", ") || "none"]);
  const workers = (view.workers ?? []).filter(({ id }) => model.workers?.includes(id)).map(({ id, host, pid }) => [id, host, String(pid)]);
  const failures = (model.failures ?? []).slice(-20).map(({ seq, job, reason }) => [String(seq), job || "samples or readings", reason]);
  const notes = (model.notes ?? []).map((note) => [capital(note)]);
  return [
    ...listing("Failed batches", ["Batch", "Job", "Reason"], failures),
    ...listing("Readings and labels", ["Note"], notes),
    ...listing("Rows by status", ["Status", "Rows"], statuses),
    ...listing("Jobs", ["Job", "Input", "Waiting", "Sinks"], jobs),
    ...listing("Workers", ["Worker", "Host", "Process"], workers),
  ];
}
