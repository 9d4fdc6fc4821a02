// Asks what one state is worth, and keeps the answer current.

import { get } from "../lib/api.js";
import { facts, field, fill, h } from "../lib/dom.js";
import { number, percent } from "../lib/format.js";
import { middle } from "../lib/inputs.js";
import { panel } from "../lib/live.js";
import { sentence, unvisited } from "../lib/marks.js";
import { ofAction } from "../lib/subject.js";

const STRONGEST = 3;

const firing = (rule) =>
  h("li", h("b", percent(rule.strength)), h("span", sentence(rule.condition)));

function answer(subject, found) {
  const { value, standard_error: error, visits, best_action: best, action_values: values } = found;
  function worth(action) {
    const q = ofAction(values, action);
    return [`Q(${subject.actionName(action)})`, q === null ? unvisited("untried") : number(q)];
  }
  const strongest = found.rules?.slice(0, STRONGEST);
  const known = subject.knows({ value, visits });
  return [
    facts("figures", [
      ["Value", known ? number(value) : unvisited()],
      ["Standard error", error === null ? null : number(error)],
      ["Best action", best === null ? null : subject.actionName(best)],
      ["Visits", number(visits)],
    ]),
    known && subject.chooses && facts("pairs", subject.choices.map(worth)),
    strongest && [h("h3", "Strongest rules"), h("ul.firing", strongest.map(firing))],
  ];
}

export function queryPanel(subject) {
  const { inputs } = subject.agent;
  const numberBox = (input) => h("input", { type: "number", step: "any", value: middle(input) });
  const boxes = inputs?.map(numberBox) ?? [h("input", { spellcheck: false })];
  for (const box of boxes) box.required = true;
  const result = h("div.answer", { role: "status" });
  let state = null;

  async function load() {
    if (state === null) return;
    try {
      const found = await get(`${subject.path}/value`, { state, explain: subject.isFuzzy });
      fill(result, answer(subject, found));
    } catch (problem) {
      fill(result);
      if (problem.status !== 422) throw problem;
      state = null; // Asking again would not mend it.
      fill(result, h("p.notice", problem.message));
    }
  }

  function onsubmit(event) {
    event.preventDefault();
    state = inputs ? JSON.stringify(boxes.map((box) => box.valueAsNumber)) : boxes[0].value;
    self.refresh();
  }

  const fields = boxes.map((box, i) => field(inputs?.[i].name ?? "State", box));
  const form = h("form.controls.wide", { onsubmit }, fields, h("button", "Query"));
  const about = inputs ? "A number for each input." : "Its text, or JSON for an array or object.";
  const self = panel({ title: "Query a state", about, load }, form, result);
  return self;
}
