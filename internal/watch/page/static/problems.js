// What is wrong, gravest first.

import { element } from "./dom.js";
import { fold } from "./fold.js";
import { address, link } from "./route.js";

/** @type {(problems: Problem[] | null | undefined) => number} */
export const severity = (problems) => (problems?.some(({ urgent }) => urgent) ? 2 : problems?.length ? 1 : 0);

/** @type {(level: number) => HTMLElement} */
export const badge = (level) => element("span", { class: ["good", "warning", "urgent"][level] }, ["✓ OK", "▲ Warning", "✖ Act now"][level]);

/** @type {(text: string) => string} */
export const capital = (text) => text.replace(/^[a-z](?=[a-z]*([\s,:]|$))/, (first) => first.toUpperCase());

/**
 * Only kernflow's own commands become code, as a user's name may have backticks too.
 * @type {(text: string) => Content[]}
 */
export const sentence = (text) =>
  `${capital(text)}.`.split(/`((?:kernflow|worker|sink|ingest)\b[^`]*)`/).map((part, i) => (i % 2 ? element("code", {}, part) : part));

/** @type {(problem: Problem, before?: Content[], after?: Content[]) => HTMLElement} */
export const warning = (problem, before = [], after = []) =>
  element("p", { class: "problem" }, badge(severity([problem])), " ", ...before, ...sentence(problem.text), ...after);

/** @type {(problem: Problem) => boolean} */
const isAlarm = ({ key }) => /^alarm(\/|$)/.test(key);

/** @type {(view: Overview, ofAll: boolean) => Content[]} */
export function problems(view, ofAll) {
  // Each list has its gravest first. Among equals the models take turns, so that one with many units does not hide the others.
  const all = [{ name: "", problems: view.problems }, ...(view.models ?? [])]
    .flatMap(({ name, problems }) => (problems ?? []).map((problem, turn) => ({ ...problem, name, turn })))
    .sort((a, b) => severity([b]) - severity([a]) || a.turn - b.turn);
  if (all.length === 0) return view.models?.length && !view.stale ? [element("p", {}, badge(0), " Nothing needs attention.")] : [];
  // A model's view has a table of open alarms, so their sentences need not push the others out of sight.
  const first = all.find(isAlarm);
  const listed = all.filter((problem) => ofAll || !isAlarm(problem) || problem === first);
  const [shown, more] = fold("warnings", listed, 6);
  const lines = shown.map((problem) => {
    const { name, unit } = problem;
    const whose = ofAll && name ? [link(name), ": "] : [];
    const charts = unit ? [" ", element("a", { href: address(name, unit), "aria-label": `Charts of ${unit}` }, "Charts")] : [];
    return warning(problem, whose, charts);
  });
  return [...lines, more];
}
