// Every experiment, and one to try.

import { badge, empty, fill, h, heading, hint, table } from "../lib/dom.js";
import { count, moment } from "../lib/format.js";
import { panel, watch } from "../lib/live.js";
import { pager } from "../lib/pager.js";
import { exampleExperimentsPanel } from "../panels/examples.js";

export const runsDone = ({ runs_done: done, runs }) => `${count(done)} of ${count(runs)}`;

const COLUMNS = [
  { title: "Name", kind: "text", cell: ({ name }) => h("a", { href: `#/experiments/${name}` }, name) },
  { title: "Status", cell: ({ status }) => badge(status, status) },
  { title: "Started", cell: (experiment) => moment(experiment.created_at) },
  { title: "Runs done", kind: "number", cell: runsDone },
];

const none = () =>
  empty("No experiments yet. Try an example, or post your own to ", h("code", "/v1/experiments"), ".");

export function experimentsPage(signal) {
  const list = h("div");
  const pages = pager("/experiments", 25, () => watcher.now());
  const watcher = watch(signal, async () => {
    const experiments = await pages.load();
    fill(list, experiments.length ? table("Experiments", COLUMNS, experiments) : none());
  });
  return [
    heading("Experiments", hint("Variants of an agent, each trained from several seeds.")),
    exampleExperimentsPanel().element,
    panel({ title: "On this server" }, watcher.element, list, pages.element).element,
  ];
}
