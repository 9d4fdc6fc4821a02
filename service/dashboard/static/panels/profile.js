// For an agent with one input: each action's value as a line along it.

import { axis, colour, draw, line, plot } from "../lib/charts.js";
import { inputAxis, samples } from "../lib/inputs.js";
import { panel } from "../lib/live.js";
import { SERIES, seriesColour, seriesLegend } from "../lib/marks.js";
import { ofAction } from "../lib/subject.js";

const DOTTED = { mode: "lines+markers", marker: { size: 4 } }; // A lone point makes no line.

export function profilePanel(subject) {
  const [input] = subject.agent.inputs;
  const x = samples(subject, input);
  const picture = plot(`Value by ${input.name}`);
  const actions = subject.choices.slice(0, SERIES);
  const series = actions.length
    ? actions.map((action) => [action, (result) => ofAction(result.action_values, action)])
    : [["Value", (result) => result.value]];

  async function load() {
    const results = await subject.query(x.map((one) => [one]));
    const trace = ([name, valueOf], i) => {
      const y = results.map((result) => (subject.knows(result) ? valueOf(result) : null));
      return line(name, x, y, colour(seriesColour(i)), DOTTED);
    };
    await draw(picture, () => ({
      traces: series.map(trace),
      xaxis: inputAxis(input),
      yaxis: axis("Value"),
      hovermode: "x unified",
    }));
  }

  const about = "Values along the input. There are gaps where the agent has not been.";
  return panel({ title: "Map", about, load }, picture, seriesLegend(actions));
}
