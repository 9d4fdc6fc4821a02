// One agent: which panels it gets, and when they load again.

import { get } from "../lib/api.js";
import { badge, facts, fill, h, heading } from "../lib/dom.js";
import { algorithmName, count, environmentName } from "../lib/format.js";
import { watch } from "../lib/live.js";
import { statusBadge } from "../lib/marks.js";
import { Subject } from "../lib/subject.js";
import { gridPanel } from "../panels/grid.js";
import { errorPanel } from "../panels/history.js";
import { mapPanel } from "../panels/map.js";
import { membershipPanel } from "../panels/membership.js";
import { profilePanel } from "../panels/profile.js";
import { queryPanel } from "../panels/query.js";
import { settingsPanel } from "../panels/settings.js";
import { snapshotsPanel } from "../panels/snapshots.js";
import { rulesPanel, statesPanel } from "../panels/table.js";
import { trainingPanel } from "../panels/training.js";

/** The wide column and the narrow one. */
function columnsFor(subject) {
  const { agent, environment, isFuzzy, chooses } = subject;
  const learned = [
    environment?.layout && gridPanel,
    agent.inputs && (agent.inputs.length > 1 ? mapPanel : profilePanel),
    isFuzzy && membershipPanel,
    isFuzzy ? rulesPanel : statesPanel,
  ];
  const progress = environment ? trainingPanel : errorPanel;
  // The returns of a fixed policy do not rise, so there the values are the news.
  const wide = chooses ? [progress, ...learned] : [...learned, progress];
  const narrow = [queryPanel, settingsPanel, snapshotsPanel, environment && errorPanel];
  return [wide, narrow].map((makers) => makers.filter(Boolean).map((make) => make(subject)));
}

const summaryOf = (agent) => [
  h("div.badges", badge(algorithmName(agent)), badge(environmentName(agent)), statusBadge(agent)),
  facts("figures", [
    ["Episodes", count(agent.episodes)],
    ["Updates", count(agent.updates)],
    ["Version", count(agent.version)],
  ]),
];

export function agentPage(signal, name) {
  const [summary, body] = [h("div.summary"), h("div.columns")];
  let subject = null;
  let panels = [];

  async function build(agent) {
    const environment = agent.environment && (await get(`/agents/${name}/environment`));
    subject = new Subject(agent, environment, watcher.now);
    const columns = columnsFor(subject);
    panels = columns.flat();
    body.replaceChildren(
      ...columns.map((some) =>
        h(
          "div.stack",
          some.map((one) => one.element),
        ),
      ),
    );
  }

  const watcher = watch(signal, async () => {
    const agent = await get(`/agents/${name}`);
    if (agent.created_at !== subject?.agent.created_at) await build(agent);
    const changed = ["version", "active_run"].some((what) => agent[what] !== subject.agent[what]);
    subject.agent = agent;
    fill(summary, summaryOf(agent));
    await Promise.all(panels.map((one) => (changed || one.isStale) && one.refresh()));
    return changed || agent.active_run;
  });
  return [heading(name, summary), watcher.element, body];
}
