// The first page: examples to try, and every agent.

import { h, heading, hint } from "../lib/dom.js";
import { algorithmName, count, environmentName } from "../lib/format.js";
import { statusBadge } from "../lib/marks.js";
import { examplesPanel } from "../panels/examples.js";
import { listingPanel } from "../panels/listing.js";

const link = (agent) => h("a", { href: `#/agents/${agent.name}` }, agent.name);

const COLUMNS = [
  { title: "Name", kind: "text", cell: (agent) => [link(agent), " ", statusBadge(agent)] },
  { title: "Algorithm", cell: algorithmName },
  { title: "Environment", cell: environmentName },
  { title: "Episodes", kind: "number", cell: (agent) => count(agent.episodes) },
  { title: "Updates", kind: "number", cell: (agent) => count(agent.updates) },
];

export function agentsPage(signal) {
  const docs = h("a", { href: "docs" }, "through the API");
  const absent = ["No agents yet. Try an example, or make your own ", docs, "."];
  return [
    heading("Agents", hint("Each one learns what states and actions are worth, from experience.")),
    examplesPanel().element,
    listingPanel(signal, "agents", COLUMNS, absent).element,
  ];
}
