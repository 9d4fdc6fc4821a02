// An agent's settings as the server resolved them, with the buttons that freeze and delete it.

import { patch, remove } from "../lib/api.js";
import { facts, fill, h } from "../lib/dom.js";
import { count, moment, number, plural, rate } from "../lib/format.js";
import { panel } from "../lib/live.js";

function policyName(policy) {
  if (!policy || policy === "uniform") return policy;
  return policy.agent ? [policy.agent, policy.snapshot].filter(Boolean).join(" at ") : "a table";
}

function inputPair({ name, low, high, bins, sets }, outside) {
  const cut = sets ? plural(sets.length, "set") : plural(bins, "bin");
  const beyond = outside.get(name) ? `; exceeded ${plural(outside.get(name), "time")}` : "";
  return [name, `${number(low)} to ${number(high)}, ${cut}${beyond}`];
}

function described({ agent, chooses }) {
  const outside = new Map(Object.entries(agent.out_of_range));
  const options = Object.entries(agent.environment?.options ?? {});
  return [
    facts("pairs", [
      ["Step size α", rate(agent.alpha)],
      ["Exploration ε", chooses ? rate(agent.epsilon) : null],
      ["Discount γ", agent.gamma],
      ["Trace decay λ", agent.trace_decay],
      ["Replay", count(agent.replay)],
      ["Initial value", agent.initial_value],
      ["Inference", agent.inference],
      ["Expert rules", agent.rules?.length],
      ["Policy", policyName(agent.policy)],
      ["Actions", agent.actions?.join(", ")],
      ...options.map(([name, value]) => [name, String(value)]),
      ["Decisions wait", chooses ? `${number(agent.decision_ttl)} s` : null],
      ["Default reward", agent.default_reward],
      ["Rollout", agent.rollout < 1 ? `${number(100 * agent.rollout)}%` : null],
      ["Seed", agent.seed],
      ["Created", moment(agent.created_at)],
    ]),
    agent.inputs && [
      h("h3", "Inputs"),
      facts(
        "pairs",
        agent.inputs.map((input) => inputPair(input, outside)),
      ),
    ],
  ];
}

export function settingsPanel(subject) {
  const [list, freeze, discard] = [h("div"), h("button"), h("button.danger", "Delete agent")];
  function load() {
    fill(list, described(subject));
    fill(freeze, subject.agent.frozen ? "Unfreeze" : "Freeze");
  }
  const self = panel({ title: "Settings", load }, list, h("div.controls", freeze, discard));

  freeze.onclick = self.act(async () => {
    await patch(subject.path, { frozen: !subject.agent.frozen });
    await subject.reload();
  });
  discard.onclick = self.act(async () => {
    if (!confirm(`Delete ${subject.agent.name}, with all that it has learned?`)) return;
    await remove(subject.path);
    location.hash = "/";
  });
  return self;
}
