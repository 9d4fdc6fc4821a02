// The value and the policy over any two inputs, with the others held still.

import { post } from "../lib/api.js";
import { axis, colour, draw, line, literal, plot } from "../lib/charts.js";
import { SERIES, field, fill, h, legend, select } from "../lib/dom.js";
import { seriesColour, seriesEntries, unvisitedEntry } from "../lib/dom.js";
import { number, shortened } from "../lib/format.js";
import { panel } from "../lib/live.js";
import { ofAction } from "../lib/subject.js";

const FINEST = 56; // samples along an axis
const BUDGET = 1_000_000; // states × the rules or actions behind each, in one query
const MOST_FIRING = 4096;

export const middle = ({ low, high }) => low / 2 + high / 2;

/** The centres of equal cells along an input: its own bins, if they are few enough. */
function samples({ agent, choices }, { low, high, bins = null }) {
  const rules = agent.inputs.reduce((product, input) => product * (input.sets?.length ?? 1), 1);
  const affordable = Math.sqrt(BUDGET / Math.max(Math.min(rules, MOST_FIRING), choices.length));
  const length = Math.min(bins ?? FINEST, FINEST, Math.floor(affordable));
  return Array.from({ length }, (_, i) => low + ((high - low) * (i + 0.5)) / length);
}

const inputAxis = ({ name, low, high }) =>
  axis(shortened(name, 32), { range: [low, high], showgrid: false });

/** `results` run along x, then up y. The layers paint them, and the hatching shows through gaps. */
function heatMap(subject, { inputs, x, y, results }, layers) {
  const grid = (of) => y.map((_, row) => results.slice(row * x.length, (row + 1) * x.length).map(of));
  const told = ({ value, visits, best_action: action }, at) =>
    [
      ...inputs.map(({ name }, i) => `${shortened(name, 32)}: ${number(at[i])}`),
      subject.knows(value, visits) ? `value: ${number(value)}` : "not visited",
      ...(action === null ? [] : [`best action: ${shortened(actionText(action), 32)}`]),
    ]
      .map(literal)
      .join("<br>");
  const actionText = (action) => (typeof action === "number" ? number(action) : action);
  const hovertext = grid((result) => result).map((row, j) => row.map((r, i) => told(r, [x[i], y[j]])));
  const [dx, dy] = inputs.map(({ low, high }, i) => (high - low) / [x, y][i].length);
  const shared = { type: "heatmap", x0: x[0], y0: y[0], dx, dy, hovertext, hoverinfo: "text" };
  return {
    traces: layers.map(({ z, ...style }) => ({ ...shared, showscale: false, z: grid(z), ...style })),
    xaxis: inputAxis(inputs[0]),
    yaxis: inputAxis(inputs[1]),
    plot_bgcolor: colour("--surface"),
  };
}

const scale = (names) => names.map((name, i) => [i / (names.length - 1), colour(name)]);

function valueLayers(subject) {
  const z = ({ value, visits }) => (subject.knows(value, visits) ? value : null);
  return [{ z, colorscale: scale(["--low", "--high", "--peak"]) }];
}

/** A blended action may lie between the declared ones, and takes the colour of the nearest. */
function actionIndex({ choices, agent }, action) {
  if (agent.inference !== "blend") return choices.indexOf(action);
  const distances = choices.map((choice) => Math.abs(choice - action));
  return distances.indexOf(Math.min(...distances));
}

/** Where fuzzy rules act with no experience behind them, the colour is faint. */
function policyLayers(subject) {
  const colorscale = scale(Array.from({ length: SERIES }, (_, i) => seriesColour(i)));
  return [true, false].map((known) => ({
    z: ({ value, visits, best_action: action }) =>
      action !== null && subject.knows(value, visits) === known
        ? actionIndex(subject, action) % SERIES
        : null,
    opacity: known ? 0.9 : 0.25,
    hoverongaps: false,
    colorscale,
    zmin: 0,
    zmax: SERIES - 1,
  }));
}

const actionEntries = (subject) => seriesEntries(subject.choices.slice(0, SERIES).map(String));

function slider(input, onchange) {
  const { name, low, high } = input;
  const shown = h("output", number(middle(input)));
  const oninput = () => fill(shown, number(control.valueAsNumber));
  const range = { type: "range", min: low, max: high, step: (high - low) / 40, ariaLabel: name };
  const control = h("input", { ...range, value: middle(input), oninput, onchange });
  return { control, element: field([name, " = ", shown], control) };
}

function planePanel(subject) {
  const { inputs } = subject.agent;
  let shown = [inputs.length - 2, inputs.length - 1];
  const sliders = inputs.map((input) => slider(input, () => self.refresh()));
  const choosers = shown.map((selected, i) =>
    select(inputs.map((input) => input.name), selected, () => choose(i)),
  );
  const [values, policy] = [plot("Value map", "map"), plot("Policy map", "map")];
  const range = h("div");

  /** Choosing the other axis's input swaps the two. */
  function choose(i) {
    const chosen = choosers[i].selectedIndex;
    shown = shown.includes(chosen) && shown[i] !== chosen ? shown.toReversed() : shown.with(i, chosen);
    choosers.forEach((chooser, j) => (chooser.selectedIndex = shown[j]));
    self.refresh();
  }

  async function load() {
    const [across, up] = shown;
    sliders.forEach(({ element }, i) => (element.hidden = shown.includes(i)));
    const held = sliders.map(({ control }) => control.valueAsNumber);
    const [x, y] = shown.map((i) => samples(subject, inputs[i]));
    const states = y.flatMap((b) => x.map((a) => held.with(across, a).with(up, b)));
    const { results } = await post(`${subject.path}/query`, { states });

    const known = results.filter((r) => subject.knows(r.value, r.visits)).map((r) => r.value);
    const ramp = [number(Math.min(...known)), h("span.swatch.ramp.long"), number(Math.max(...known))];
    fill(range, legend([known.length && ramp, unvisitedEntry()]));
    const slice = { inputs: [inputs[across], inputs[up]], x, y, results };
    await draw(values, () => heatMap(subject, slice, valueLayers(subject)));
    await draw(policy, () => heatMap(subject, slice, policyLayers(subject)));
  }

  const self = panel(
    { title: "Map", about: "What states are worth across two inputs, and what to do there.", load },
    h(
      "div.controls",
      [field("Across", choosers[0]), field("Up", choosers[1])],
      sliders.map(({ element }) => element),
    ),
    h(
      "div.multiples",
      h("figure", h("figcaption", "Value"), values, range),
      subject.choices.length > 0 &&
        h("figure", h("figcaption", "Best action"), policy, legend(actionEntries(subject))),
    ),
  );
  return self;
}

/** With one input, each action's value is a line along it. */
function linePanel(subject) {
  const [input] = subject.agent.inputs;
  const x = samples(subject, input);
  const picture = plot(`Value by ${input.name}`);
  const actions = subject.choices.slice(0, SERIES);
  const series = actions.length
    ? actions.map((action) => [action, (result) => ofAction(result.action_values, action)])
    : [["Value", (result) => result.value]];

  async function load() {
    const { results } = await post(`${subject.path}/query`, { states: x.map((one) => [one]) });
    const trace = ([name, of], i) => {
      const y = results.map((result) => (subject.knows(of(result), result.visits) ? of(result) : null));
      return line(name, x, y, colour(seriesColour(i)), { mode: "lines+markers", marker: { size: 4 } });
    };
    await draw(picture, () => ({
      traces: series.map(trace),
      xaxis: inputAxis(input),
      yaxis: axis("Value"),
      hovermode: "x unified",
    }));
  }

  const about = "Values along the input. There are gaps where the agent has not been.";
  return panel({ title: "Map", about, load }, picture, legend(actionEntries(subject)));
}

export const mapPanel = (subject) =>
  subject.agent.inputs.length > 1 ? planePanel(subject) : linePanel(subject);
