// The table itself, searched and paged on the server: states, or fuzzy rules as sentences.

import { badge, checkbox, empty, field, fill, h, table } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { panel } from "../lib/live.js";
import { sentence, unvisited } from "../lib/marks.js";
import { pager } from "../lib/pager.js";
import { ofAction } from "../lib/subject.js";
import { bars } from "./bars.js";

const PAGE = 15;
const ACTION_COLUMNS = 6; // With more actions, a query gives their values.
const TYPING_MS = 150;

function searchable(subject, { noun, title, about, columns, picture }) {
  let typing;
  function oninput() {
    clearTimeout(typing);
    typing = setTimeout(self.refresh, TYPING_MS);
  }
  const search = h("input", { type: "search", maxLength: 200, oninput });
  const visited = checkbox("Visited only", () => self.refresh());
  // Most cells of a grid over several inputs are never reached.
  const { inputs, updates, active_run: run } = subject.agent;
  visited.control.checked = inputs?.length > 2 && Boolean(updates || run);
  const pages = pager(`${subject.path}/${noun}`, PAGE, () => self.refresh());
  const list = h("div");

  async function load() {
    const query = { search: search.value, visited: visited.control.checked };
    const rows = await pages.load(query);
    const none = query.search || query.visited ? `No ${noun} match.` : `No ${noun} yet.`;
    fill(list, rows.length ? table(`Table of ${noun}`, columns, rows) : empty(none));
    await picture?.show(rows);
  }

  const controls = h("div.controls", field(`Search ${noun}`, search), visited);
  const self = panel({ title, about, load }, controls, picture?.element, list, pages.element);
  return self;
}

const VISITS = { title: "Visits", kind: "number", cell: (row) => number(row.visits) };

export function statesPanel(subject) {
  const { agent, environment, chooses, choices } = subject;
  const valueOf = (value, visits, words) =>
    subject.knows({ value, visits }) ? number(value) : unvisited(words);
  const actionColumn = (action) => ({
    title: `Q(${subject.actionName(action)})`,
    kind: "number",
    cell: (row) =>
      valueOf(ofAction(row.action_values, action), ofAction(row.action_visits, action), "untried"),
  });
  const best = ({ best_action: action }) => action !== null && subject.actionName(action);

  const columns = [
    { title: "State", kind: "text", cell: (row) => row.state },
    { title: "Value", kind: "number", cell: (row) => valueOf(row.value, row.visits) },
    ...(chooses ? [{ title: "Best action", kind: "text", cell: best }] : []),
    ...(choices.length <= ACTION_COLUMNS ? choices.map(actionColumn) : []),
    VISITS,
  ];
  const about = agent.inputs
    ? "A state is a bin number for each input, counted from 0."
    : "The reward to expect from each state onward, discounted.";
  const picture = agent.inputs || environment?.layout ? null : bars(subject);
  return searchable(subject, { noun: "states", title: "Values", about, columns, picture });
}

export function rulesPanel(subject) {
  const advice = ({ expert_action: action }) =>
    action !== null && [" ", badge(`expert: ${action}`)];
  const margin = (rule) =>
    rule.visits ? rule.margin !== null && number(rule.margin) : unvisited();
  const columns = [
    { title: "Rule", kind: "sentence", cell: (rule) => [sentence(rule.sentence), advice(rule)] },
    ...(subject.chooses ? [{ title: "Margin", kind: "number", cell: margin }] : []),
    VISITS,
  ];
  const about = subject.chooses
    ? "The margin is how far a rule's action leads the next best."
    : "A state's value is the mean of its rules' values, weighted by how strongly they fire.";
  return searchable(subject, { noun: "rules", title: "Rules", about, columns });
}
