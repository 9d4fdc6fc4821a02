// The learning curve, with the controls that start, cancel and judge a run.

import { get, isActive, post, unlessInvalid } from "../lib/api.js";
import { badge, field, fill, h } from "../lib/dom.js";
import { count, number, plural } from "../lib/format.js";
import { panel } from "../lib/live.js";
import { history } from "./history.js";

const POINTS = 300;
const TRIALS = 20;

function relearning({ status, steps, transitions, agent, result, error }) {
  const words = [
    result === agent ? "Relearning from the journal" : `Relearning into ${result}`,
    transitions !== null && `${count(steps)} of ${plural(transitions, "transition")}`,
    status === "queued" && "waiting for a worker",
    error,
  ];
  const bar = h("progress", { max: transitions || 1, value: steps, ariaLabel: "Relearned" });
  return [
    h("p", badge(status, status), " ", words.filter(Boolean).join(" · ")),
    isActive({ status }) && bar,
  ];
}

function progress(run) {
  if (run.kind === "relearn") return relearning(run);
  const { status, episodes, episodes_done: done, steps, mean_return: mean } = run;
  const words = [
    `${count(done)} of ${plural(episodes, "episode")}`,
    status === "queued" ? "waiting for a worker" : plural(steps, "step"),
    mean !== null && `recent return ${number(mean)}`,
    run.reached_target && "reached its target",
    run.error,
  ];
  return [
    h("p", badge(status, status), " ", words.filter(Boolean).join(" · ")),
    isActive(run) && h("progress", { max: episodes, value: done, ariaLabel: "Episodes done" }),
  ];
}

async function verdict({ path, environment, chooses }) {
  const result = await post(`${path}/evaluate`, { episodes: TRIALS });
  const score = h("strong", `${number(result.mean_return)} ± ${number(result.std_return)}`);
  const words = [`Version ${result.version} returns `, score, ` over ${TRIALS} episodes`];
  if (!chooses) return [words, "."];
  words.push(" without exploring.");
  if (!environment.finite) return words;

  const gap = await get(`${path}/gap`).catch(unlessInvalid);
  if (gap?.policy_value == null) return words;
  const [own, best] = [gap.policy_value, gap.optimal_value].map(number);
  return [words, ` Discounted, its policy is worth ${own}, and the best is worth ${best}.`];
}

export function trainingPanel(subject) {
  const { path } = subject;
  const episodes = h("input", { type: "number", min: 1, step: 1, placeholder: "default" });
  const toggle = h("button.primary", "Start run");
  const evaluate = h("button", { type: "button" }, "Evaluate");
  const form = h("form.controls", field("Episodes", episodes), toggle, evaluate);
  const [status, judged] = [h("div.run"), h("p.verdict", { role: "status" })];
  const returns = history({
    across: "Episode",
    measure: "Return",
    absent: "No episodes yet. Start a run to see the curve.",
    stroke: "--series-0",
  });
  let run = null;

  async function load() {
    const [runs, curve] = await Promise.all([
      get(`${path}/runs`, { limit: 1 }),
      get(`${path}/curve`, { points: POINTS }),
    ]);
    [run] = runs.items;
    const cancel = run?.kind === "relearn" ? "Cancel relearning" : "Cancel run";
    fill(toggle, isActive(run) ? cancel : "Start run");
    toggle.classList.toggle("primary", !isActive(run));
    episodes.disabled = isActive(run);
    fill(status, run && progress(run));
    await returns.show(curve.episodes, curve.mean);
  }

  const about = subject.chooses
    ? "The reward of each episode, exploration included."
    : "TD(0) values a fixed policy, so its returns stay level.";
  const self = panel(
    { title: "Learning curve", about, load },
    form,
    status,
    judged,
    returns.element,
  );

  form.onsubmit = self.act(async () => {
    toggle.focus(); // The box of episodes is about to be disabled.
    if (isActive(run)) await post(`/runs/${run.id}/cancel`);
    else await post(`${path}/runs`, { episodes: episodes.valueAsNumber || null });
    self.isStale = true;
    await subject.reload();
  });
  evaluate.onclick = self.act(async () => fill(judged, await verdict(subject)));
  return self;
}
