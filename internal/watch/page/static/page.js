// Asks for the current view about once a second, and shows it.

import { chartsOf, draw } from "./charts.js";
import { ago, element, find, update } from "./text.js";
import { details, figures, modelList, problems } from "./views.js";

/** @type {() => string} */
const chosen = () => location.hash.replace(/^#\/?/, "").replace(/[^\w-]/g, "");

/** @type {(view: Overview, name: string) => void} */
function show(view, name) {
  const model = name ? view.models?.[0] : undefined;
  const urgent = view.models?.some((one) => one.problems?.some((problem) => problem.urgent));
  document.title = `${view.stale ? "Stale: " : urgent ? "Act now: " : ""}${name || "Models"} · kernflow`;
  document.body.classList.toggle("stale", Boolean(view.stale));
  find("#freshness").textContent = view.read ? `Updated ${ago(view.read, view.now)}` : "";
  find("#stale").hidden = !view.stale;
  update(find("#stale"), [new Text(view.stale ? `These data are stale: ${view.stale}. This page keeps trying.` : "")]);
  update(find("h1"), name ? [element("a", { href: "#/" }, "Models"), new Text(` / ${name}`)] : [new Text("Models")]);
  update(find("#problems"), problems(view, !name));
  const absent = view.read ? [element("p", {}, "The broker has no model of that name.")] : [];
  update(find("#summary"), model ? figures(model, view.now) : name ? absent : modelList(view));
  draw(model ? chartsOf(model, new Date(view.read ?? view.now).getTime() / 1000) : []);
  update(find("#tables"), model ? details(model, view) : []);
}

/** @type {{ name: string, view: Overview, at: number } | undefined} */
let last;
let timer = 0;

/** @type {(name: string) => Promise<Overview>} */
async function load(name) {
  const known = last?.name === name ? last : undefined;
  try {
    // The origin leaves out a login in the address, which fetch would refuse.
    const url = new URL(`api/models${name && `/${name}`}`, location.origin + location.pathname);
    /** @type {Overview} */
    const view = await (await fetch(url, { signal: AbortSignal.timeout(8000) })).json();
    // A stale answer has no charts, so the last ones stay.
    if (view.stale && known?.view.read) return { ...known.view, now: view.now, stale: view.stale };
    last = { name, view, at: Date.now() };
    return view;
  } catch {
    const now = new Date(known ? new Date(known.view.now).getTime() + Date.now() - known.at : Date.now()).toISOString();
    return { problems: null, models: null, workers: null, ...known?.view, now, stale: "kernflow is not answering; check that it is running" };
  }
}

/** @type {() => Promise<void>} */
async function refresh() {
  const name = chosen();
  const view = await load(name);
  clearTimeout(timer);
  // A tab that is hidden asks only for the sake of its title.
  timer = setTimeout(refresh, document.hidden ? 30000 : 1000);
  if (name === chosen()) show(view, name);
}

addEventListener("hashchange", async () => {
  await refresh();
  find("h1").focus();
});
document.addEventListener("visibilitychange", refresh);
refresh();
