// Asks kernflow for a view. While none can be had, each view keeps what it had, and says why.

/** @type {Map<string, { view: Overview, at: number }>} */
const kept = new Map();

/** @type {Record<number, string>} */
const refusals = {
  401: "the page's password was refused; reload the page to give the right one",
  403: "kernflow needs a password to show this page here; set KERNFLOW_PAGE_PASSWORD, and start it again",
};

/**
 * Returns the view, or why there is none.
 * @type {(route: Route) => Promise<Overview | string>}
 */
async function ask({ name, unit }) {
  // The origin leaves out a login in the address, which fetch would refuse.
  const url = new URL(`api/models${name && `/${name}`}`, location.origin + location.pathname);
  if (unit) url.searchParams.set("unit", unit);
  try {
    const reply = await fetch(url, { headers: { "X-Requested-With": "page" }, signal: AbortSignal.timeout(8000) });
    if (reply.ok) return await reply.json();
    return refusals[reply.status] ?? `the page's address answers with the status ${reply.status}; check that kernflow is running behind it`;
  } catch {
    return "kernflow is not answering; check that it is running";
  }
}

/** @type {(route: Route) => Promise<Overview>} */
export async function load(route) {
  const answer = await ask(route);
  const known = kept.get(route.name);
  if (typeof answer === "string") {
    const now = new Date(known ? Date.parse(known.view.now) + Date.now() - known.at : Date.now()).toISOString();
    return { problems: null, models: null, workers: null, ...known?.view, now, stale: answer };
  }
  // A kernflow that was started during the outage knows less than the page does.
  const empty = !answer.read || (route.name && !answer.models?.[0]?.history);
  if (answer.stale && empty && known) return { ...known.view, now: answer.now, stale: answer.stale };
  kept.set(route.name, { view: answer, at: Date.now() });
  return answer;
}
