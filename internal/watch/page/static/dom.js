// Elements. Users' text only ever becomes a text node.

/** @type {(tag: string, attributes: Record<string, string>, ...children: Content[]) => HTMLElement} */
export function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.filter((child) => child !== ""));
  return made;
}

/** @type {(selector: string) => HTMLElement} */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @type {(parent: Node, wanted: Node[]) => void} */
function patch(parent, wanted) {
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
  wanted.forEach((next, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.appendChild(next);
    else if (old.isEqualNode(next)) return;
    else if (old.cloneNode().isEqualNode(next.cloneNode())) patch(old, [...next.childNodes]);
    else old.replaceWith(next);
  });
}

/**
 * Changes only what differs, so that the focus, a selection and a screen reader's place survive an update.
 * The focus follows a link or a button that has moved.
 * @type {(parent: Element, wanted: Content[]) => void}
 */
export function update(parent, wanted) {
  const focused = document.activeElement;
  patch(parent, [...element("div", {}, ...wanted).childNodes]);
  if (!focused || focused.isConnected) return;
  /** @type {(control: Element) => string | null} */
  const goal = (control) => control.getAttribute("href") ?? control.getAttribute("data-fold");
  const same = [...parent.querySelectorAll("a, button")].find((control) => goal(control) === goal(focused));
  if (same instanceof HTMLElement) same.focus({ preventScroll: true });
}

/**
 * A column that is empty throughout is left out.
 * @type {(headings: string[], rows: Content[][], kind?: string) => HTMLElement}
 */
export function table(headings, rows, kind = "list cards") {
  const used = [...headings.keys()].filter((j) => rows.some((cells) => cells[j]));
  const head = element("tr", {}, ...used.map((j) => element("th", { scope: "col" }, headings[j])));
  const body = rows.map((cells) => element("tr", {}, ...used.map((j) => element("td", { "data-heading": headings[j] }, cells[j]))));
  return element("table", { class: kind }, element("thead", {}, head), element("tbody", {}, ...body));
}

/** @type {(title: string, headings: string[], rows: Content[][], ...after: Content[]) => HTMLElement[]} */
export const listing = (title, headings, rows, ...after) =>
  rows.length ? [element("section", {}, element("h2", {}, title), table(headings, rows), ...after)] : [];

/** @type {(value: Content, note: string) => HTMLElement} */
export const noted = (value, note) => element("span", {}, value, " ", element("small", {}, note));
