// A live, paged list of all the server's agents or experiments.

import { empty, fill, h, table } from "../lib/dom.js";
import { panel, watch } from "../lib/live.js";
import { pager } from "../lib/pager.js";

const PAGE = 25;

/** `noun` is the list's name in the API. With no items, it says `absent`. */
export function listingPanel(signal, noun, columns, absent) {
  const list = h("div");
  const none = empty(absent);
  const pages = pager(`/${noun}`, PAGE, () => watcher.now());
  const watcher = watch(signal, async () => {
    const items = await pages.load();
    none.hidden = items.length > 0;
    fill(list, none.hidden && table(`Table of ${noun}`, columns, items));
  });
  none.hidden = true;
  return panel({ title: "On this server" }, watcher.element, none, list, pages.element);
}
