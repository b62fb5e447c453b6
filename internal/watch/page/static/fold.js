// Long lists show their first items, and a button for the rest.

import { element } from "./dom.js";
import { count } from "./numbers.js";

/** @type {Set<string>} */
const unfolded = new Set();

/**
 * Returns the items to show, and the button if there is one. The plural noun also tells the lists apart.
 * @type {<T>(nouns: string, items: T[], most: number) => [T[], Content]}
 */
export function fold(nouns, items, most) {
  if (items.length <= most) return [items, ""];
  const all = unfolded.has(nouns);
  const text = all ? `Show only the first ${most}` : `Show all ${count(items.length)} ${nouns}`;
  return [all ? items : items.slice(0, most), element("button", { type: "button", "data-fold": nouns }, text)];
}

/** @type {(redraw: () => void) => void} */
export function onFold(redraw) {
  document.addEventListener("click", ({ target }) => {
    const nouns = target instanceof HTMLElement && target.dataset.fold;
    if (!nouns) return;
    if (!unfolded.delete(nouns)) unfolded.add(nouns);
    redraw();
  });
}
