// Takes, restores and deletes snapshots.

import { post, remove } from "../lib/api.js";
import { field, fill, h, hint } from "../lib/dom.js";
import { moment, plural } from "../lib/format.js";
import { panel } from "../lib/live.js";
import { pager } from "../lib/pager.js";

export function snapshotsPanel(subject) {
  const path = `${subject.path}/snapshots`;
  const title = "Letters, digits, and _ . -";
  const name = h("input", { required: true, maxLength: 100, pattern: "\\w[\\w.\\-]*", title });
  const form = h("form.controls.wide", field("Name", name), h("button", "Take snapshot"));
  const pages = pager(path, 10, () => self.refresh());
  const list = h("div");

  function button(verb, snapshot, question, work) {
    const onclick = self.act(async () => {
      if (!confirm(question)) return;
      await work(`${path}/${snapshot.name}`);
      await Promise.all([self.refresh(), subject.reload()]);
    });
    return h("button.small", { onclick, ariaLabel: `${verb} ${snapshot.name}` }, verb);
  }

  function item(snapshot) {
    const { name, version, updates, created_at: taken } = snapshot;
    const loss = `Go back to ${name}? What was learned since is lost, unless a snapshot holds it.`;
    return h(
      "li",
      h("strong", name),
      button("Restore", snapshot, loss, (at) => post(`${at}/restore`)),
      button("Delete", snapshot, `Delete the snapshot ${name}?`, remove),
      hint(moment(taken), ` · version ${version} · ${plural(updates, "update")}`),
    );
  }

  async function load() {
    const snapshots = await pages.load();
    fill(list, snapshots.length ? h("ul.snapshots", snapshots.map(item)) : hint("None yet."));
  }

  const about = "Keep what it has learned, to come back to.";
  const self = panel({ title: "Snapshots", about, load }, form, list, pages.element);
  form.onsubmit = self.act(async () => {
    await post(path, { name: name.value });
    form.reset();
    await self.refresh();
  });
  return self;
}
