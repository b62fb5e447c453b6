// Asks for the current view about once a second, and shows it.

import { alarmList } from "./alarms.js";
import { chartsOf } from "./charts.js";
import { details } from "./details.js";
import { element, find, update } from "./dom.js";
import { figures } from "./figures.js";
import { onFold } from "./fold.js";
import { load } from "./load.js";
import { modelList } from "./models.js";
import { draw } from "./panel.js";
import { problems, severity } from "./problems.js";
import { address, route } from "./route.js";
import { ago } from "./time.js";
import { chooser, showChooser, unitList, unitToFollow } from "./units.js";

/** @type {(view: Overview, name: string) => void} */
function showState(view, name) {
  const urgent = [view, ...(view.models ?? [])].some((one) => severity(one.problems) === 2);
  document.title = `${view.stale ? "Stale: " : urgent ? "Act now: " : ""}${name || "Models"} · kernflow`;
  document.body.classList.toggle("stale", Boolean(view.stale));
  update(find("#freshness"), [view.read ? `Updated ${ago(view.read, view.now)}` : ""]);
  find("#stale").hidden = !view.stale;
  update(find("#stale"), [view.stale ? `${view.read ? "These data are stale" : "There are no data"}: ${view.stale}. This page keeps trying.` : ""]);
  update(find("h1"), name ? [element("a", { href: "#/" }, "Models"), ` / ${name}`] : ["Models"]);
}

/** @type {(view: Overview, route: Route, moved: boolean) => void} */
function show(view, { name, unit }, moved) {
  const model = name ? view.models?.[0] : undefined;
  showState(view, name);
  update(find("#alarms"), model ? alarmList(model, true) : []);
  update(find("#problems"), problems(view, !name));
  const absent = view.read && !view.stale ? [element("p", {}, "The broker has no model of that name.")] : [];
  update(find("#summary"), model ? figures(model, view.now) : name ? absent : modelList(view));
  update(find("#units"), model ? unitList(model, view.now) : []);
  showChooser(model, unit);
  const [own, pipeline] = model ? chartsOf(model, Date.parse(view.read ?? view.now) / 1000) : [[], []];
  draw(find("#charts"), own, moved);
  update(find("#cleared"), model ? alarmList(model, false) : []);
  draw(find("#load"), pipeline, moved);
  update(find("#tables"), model ? details(model, view) : []);
}

/** @type {{ view: Overview, at: Route } | undefined} */
let shown;
let timer = 0;
let asked = 0;

function goToCharts() {
  chooser.focus({ preventScroll: true });
  find("#unit").scrollIntoView();
}

/** @type {() => Promise<void>} */
async function refresh() {
  clearTimeout(timer);
  const [at, turn, from] = [route(), ++asked, shown?.at];
  const followed = from?.name === at.name && !from.unit ? unitToFollow(shown?.view.models?.[0]) : "";
  const view = await load({ name: at.name, unit: at.name && (at.unit || followed) });
  if (turn !== asked) return;
  // A tab that is hidden asks only for the sake of its title.
  timer = setTimeout(refresh, document.hidden ? 30000 : 1000);
  const moved = from !== undefined && (from.name !== at.name || from.unit !== at.unit);
  shown = { view, at };
  show(view, at, moved);
  if (moved && at.unit && document.activeElement !== chooser) goToCharts();
  else if (moved && at.name !== from.name) find("h1").focus();
}

const redraw = () => shown && show(shown.view, shown.at, false);

onFold(redraw);
addEventListener("resize", redraw);
addEventListener("hashchange", refresh);
// A link to the unit that is already chosen changes no address.
addEventListener("click", ({ target }) => target instanceof HTMLAnchorElement && target.hash === location.hash && route().unit && goToCharts());
document.addEventListener("visibilitychange", refresh);
chooser.addEventListener("change", () => location.assign(address(route().name, chooser.value)));
refresh();
