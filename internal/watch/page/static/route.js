// The page's address names a model and one of its units: #/MODEL/UNIT.

import { element } from "./dom.js";

/** @type {() => Route} */
export function route() {
  const [name, ...rest] = location.hash.replace(/^#\/?/, "").split("/");
  let unit = rest.join("/");
  try {
    unit = decodeURIComponent(unit);
  } catch {
    // It was typed with a plain percent sign.
  }
  return { name: name.replace(/[^\w-]/g, ""), unit };
}

/** @type {(name: string, unit?: string) => string} */
export const address = (name, unit) => `#/${name}${unit ? `/${encodeURIComponent(unit)}` : ""}`;

/** @type {(name: string, unit?: string) => HTMLElement} */
export const link = (name, unit) => element("a", { href: address(name, unit) }, unit || name);
