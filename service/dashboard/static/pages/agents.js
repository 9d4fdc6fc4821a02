// The first page: examples to try, and every agent.

import { badge, empty, fill, h, heading, hint, table } from "../lib/dom.js";
import { algorithmName, count, environmentName } from "../lib/format.js";
import { panel, watch } from "../lib/live.js";
import { pager } from "../lib/pager.js";
import { examplesPanel } from "../panels/examples.js";

export const statusBadge = (agent) =>
  agent.active_run ? badge("training", "running") : agent.frozen && badge("frozen");

const link = (agent) => h("a", { href: `#/agents/${agent.name}` }, agent.name);

const COLUMNS = [
  { title: "Name", kind: "text", cell: (agent) => [link(agent), " ", statusBadge(agent)] },
  { title: "Algorithm", cell: algorithmName },
  { title: "Environment", cell: environmentName },
  { title: "Episodes", kind: "number", cell: (agent) => count(agent.episodes) },
  { title: "Updates", kind: "number", cell: (agent) => count(agent.updates) },
];

const none = () =>
  empty("No agents yet. Try an example, or make your own ", h("a", { href: "docs" }, "by API"), ".");

export function agentsPage(signal) {
  const list = h("div");
  const pages = pager("/agents", 25, () => watcher.now());
  const watcher = watch(signal, async () => {
    const agents = await pages.load();
    fill(list, agents.length ? table("Agents", COLUMNS, agents) : none());
  });
  return [
    heading("Agents", hint("Each one learns what states and actions are worth, from experience.")),
    examplesPanel().element,
    panel({ title: "On this server" }, watcher.element, list, pages.element).element,
  ];
}
