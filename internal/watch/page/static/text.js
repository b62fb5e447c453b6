// Elements and numbers. Users' text only ever becomes a text node.

/** @typedef {Node | string} Content */

/** @type {(tag: string, attributes: Record<string, string>, ...children: Content[]) => HTMLElement} */
export function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** @type {(selector: string) => HTMLElement} */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/**
 * Changes only what differs, so that the focus, a selection and a screen reader's place survive an update.
 * @type {(parent: Node, wanted: Node[]) => void}
 */
export function update(parent, wanted) {
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
  wanted.forEach((next, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.appendChild(next);
    else if (!old.cloneNode().isEqualNode(next.cloneNode())) old.replaceWith(next);
    else if (!old.isEqualNode(next)) update(old, [...next.childNodes]);
  });
}

/** @type {(title: string, headings: string[], rows: Content[][]) => HTMLElement[]} */
export function table(title, headings, rows) {
  if (rows.length === 0) return [];
  const head = element("tr", {}, ...headings.map((heading) => element("th", { scope: "col" }, heading)));
  const body = rows.map((cells) => element("tr", {}, ...cells.map((cell, j) => element("td", { "data-heading": headings[j] }, ...(cell ? [cell] : [])))));
  const list = element("table", { class: "list" }, element("thead", {}, head), element("tbody", {}, ...body));
  return [element("section", {}, element("h2", {}, title), list)];
}

/** @type {(value: number | null | undefined) => string} */
export const short = (value) => (value == null ? "" : String(Number(value.toPrecision(Math.abs(value) < 100 ? 3 : 5))));

/** @type {(n: number, noun?: string) => string} */
export const count = (n, noun) => n.toLocaleString("en") + (noun ? ` ${noun}${n === 1 ? "" : "s"}` : "");

/** @type {(share: number) => string} */
export const percent = (share) => `${Number((100 * share).toFixed(1))}%`;

/** @type {(time: string | number | undefined, now: string | number) => string} */
export function ago(time, now) {
  if (time === undefined) return "";
  const seconds = Math.max((new Date(now).getTime() - new Date(time).getTime()) / 1000, 0);
  if (seconds < 120) return `${Math.floor(seconds)} s ago`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min ago`;
  return seconds < 172800 ? `${Math.floor(seconds / 3600)} h ago` : `${Math.floor(seconds / 86400)} days ago`;
}
