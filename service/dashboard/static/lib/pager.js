// One page at a time of a list that the API gives by cursor.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { count } from "./format.js";

/** `load(query)` gives the current page's items; a new query starts from the first page. */
export function pager(path, limit, onTurn) {
  let cursors = []; // that led to the current page
  let next = null;
  let asked = "";

  function turn(to) {
    [cursors, next] = [to, null];
    onTurn();
  }
  // These are never `disabled`, which would drop the keyboard's focus on the last page.
  const back = h("button", { onclick: () => turn(cursors.slice(0, -1)) }, "Previous");
  const forth = h("button", { onclick: () => next && turn([...cursors, next]) }, "Next");
  const range = h("span.hint", { role: "status" });
  const element = h("div.pager", { hidden: true }, range, back, forth);

  async function load(query = {}) {
    if (JSON.stringify(query) !== asked) [cursors, asked] = [[], JSON.stringify(query)];
    const trail = cursors;
    const page = await get(path, { ...query, limit, cursor: trail.at(-1) });
    if (trail !== cursors) return load(query);
    if (trail.length && !page.items.length) {
      cursors = trail.slice(0, -1);
      return load(query);
    }
    next = page.next;
    const before = trail.length * limit;
    fill(range, `${count(before + 1)}–${count(before + page.items.length)}`);
    back.ariaDisabled = String(!trail.length);
    forth.ariaDisabled = String(!next);
    element.hidden = !trail.length && !next;
    return page.items;
  }
  return { element, load };
}
