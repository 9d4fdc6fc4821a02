// The value and the policy over any two inputs, with the others held still.

import { colour, draw, literal, plot } from "../lib/charts.js";
import { field, fill, h, select } from "../lib/dom.js";
import { number, shortened } from "../lib/format.js";
import { inputAxis, middle, samples } from "../lib/inputs.js";
import { panel } from "../lib/live.js";
import { SERIES, legend, seriesColour, seriesLegend, unvisited } from "../lib/marks.js";

const scale = (names) => names.map((name, i) => [i / (names.length - 1), colour(name)]);

function valueLayers(subject) {
  const z = (result) => (subject.knows(result) ? result.value : null);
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
    z: (result) =>
      result.best_action !== null && subject.knows(result) === known
        ? actionIndex(subject, result.best_action) % SERIES
        : null,
    opacity: known ? 1 : 0.25,
    hoverongaps: false,
    colorscale,
    zmin: 0,
    zmax: SERIES - 1,
  }));
}

function hoverText(subject, shown, result) {
  const { state, value, best_action: action } = result;
  const lines = [
    ...shown.map((i) => `${shortened(subject.agent.inputs[i].name, 32)}: ${number(state[i])}`),
    subject.knows(result) ? `value: ${number(value)}` : "not visited",
    action !== null && `best action: ${shortened(subject.actionName(action), 32)}`,
  ];
  return lines.filter(Boolean).map(literal).join("<br>");
}

/** Paints the layers over `rows` of results, which run upward. Hatching shows through the gaps. */
function heatMap(subject, shown, rows, layers) {
  const each = (of) => rows.map((row) => row.map(of));
  const [across, up] = shown.map((i) => subject.agent.inputs[i]);
  const [x0, y0] = shown.map((i) => rows[0][0].state[i]);
  const shared = {
    type: "heatmap",
    x0,
    y0,
    dx: (across.high - across.low) / rows[0].length,
    dy: (up.high - up.low) / rows.length,
    hovertext: each((result) => hoverText(subject, shown, result)),
    hoverinfo: "text",
    showscale: false,
  };
  return {
    traces: layers.map((layer) => ({ ...shared, ...layer, z: each(layer.z) })),
    xaxis: inputAxis(across),
    yaxis: inputAxis(up),
    plot_bgcolor: colour("--surface"),
  };
}

function slider(input, onchange) {
  const { name, low, high } = input;
  const shown = h("span", number(middle(input)));
  const oninput = () => fill(shown, number(control.valueAsNumber));
  const range = { type: "range", min: low, max: high, step: "any", ariaLabel: name };
  const control = h("input", { ...range, value: middle(input), oninput, onchange });
  return { control, element: field([name, " = ", shown], control) };
}

export function mapPanel(subject) {
  const { inputs } = subject.agent;
  const names = inputs.map((input) => input.name);
  let axes = [inputs.length - 2, inputs.length - 1];
  const sliders = inputs.map((input) => slider(input, () => self.refresh()));
  const choosers = axes.map((selected, i) => select(names, selected, () => choose(i)));
  const [values, policy] = [plot("Value map", "map"), plot("Policy map", "map")];
  const valueKey = h("div");

  /** Choosing the other axis's input swaps the two. */
  function choose(i) {
    const chosen = choosers[i].selectedIndex;
    axes = axes[1 - i] === chosen ? axes.toReversed() : axes.with(i, chosen);
    choosers[1 - i].selectedIndex = axes[1 - i];
    self.refresh();
  }

  async function load() {
    const shown = axes;
    sliders.forEach(({ element }, i) => (element.hidden = shown.includes(i)));
    const held = sliders.map(({ control }) => control.valueAsNumber);
    const [x, y] = shown.map((i) => samples(subject, inputs[i]));
    const states = y.flatMap((b) => x.map((a) => held.with(shown[0], a).with(shown[1], b)));
    const results = await subject.query(states);
    const rows = y.map((_, j) => results.slice(j * x.length, (j + 1) * x.length));

    const range = subject.range(results);
    const ramp = range && [number(range.low), h("span.swatch.ramp.long"), number(range.high)];
    fill(valueKey, legend([ramp, unvisited()]));
    await draw(values, () => heatMap(subject, shown, rows, valueLayers(subject)));
    await draw(policy, () => heatMap(subject, shown, rows, policyLayers(subject)));
  }

  const controls = [field("Across", choosers[0]), field("Up", choosers[1])];
  const actionKey = seriesLegend(subject.choices.slice(0, SERIES));
  const figures = [
    h("figure", h("figcaption", "Value"), values, valueKey),
    subject.chooses && h("figure", h("figcaption", "Best action"), policy, actionKey),
  ];
  const self = panel(
    { title: "Map", about: "What states are worth across two inputs, and what to do there.", load },
    h(
      "div.controls.paired",
      controls,
      sliders.map(({ element }) => element),
    ),
    h("div.multiples", figures),
  );
  return self;
}
