// The fuzzy sets that cover each input.

import { axis, colour, draw, literal, plot } from "../lib/charts.js";
import { h, hint } from "../lib/dom.js";
import { shortened } from "../lib/format.js";
import { panel } from "../lib/live.js";
import { SERIES, seriesColour, seriesLegend } from "../lib/marks.js";

/** Each set's four corners. The outermost sets stay at 1 out to the ends of the range. */
function trapezoids({ low, high, sets }) {
  const corners = sets.map(({ points }) => [...points.slice(0, 2), ...points.slice(-2)]);
  const first = Math.min(...corners.map(([, b]) => b));
  const last = Math.max(...corners.map(([, , c]) => c));
  const [left, right] = [Math.min(low, first), Math.max(high, last)];
  return corners.map(([a, b, c, d]) => [
    ...(b === first ? [left, left] : [a, b]),
    ...(c === last ? [right, right] : [c, d]),
  ]);
}

function chart(input) {
  const traces = trapezoids(input).map((x, i) => {
    const shade = seriesColour(input.sets.length > SERIES ? 0 : i);
    return {
      x,
      y: [0, 1, 1, 0],
      mode: "lines",
      line: { color: colour(shade), width: 1.5 },
      fill: "toself",
      fillcolor: colour(shade, 0.1),
      text: literal(shortened(input.sets[i].name, 40)),
      hoverinfo: "text",
    };
  });
  return {
    traces,
    xaxis: axis("", { range: [input.low, input.high], showgrid: false }),
    yaxis: axis("", { range: [0, 1.05], tickvals: [0, 1] }),
  };
}

function figure({ name, sets }, picture) {
  const names = sets.map((set) => set.name);
  const key =
    names.length > SERIES
      ? hint(`${names.length} sets, from ${names[0]} to ${names.at(-1)}`)
      : seriesLegend(names);
  return h("figure", h("figcaption", name), picture, key);
}

export function membershipPanel({ agent: { inputs } }) {
  const pictures = inputs.map(({ name }) => plot(`The fuzzy sets of ${name}`, "low"));
  let drawn = false; // An agent's sets never change.
  async function load() {
    if (!drawn) await Promise.all(inputs.map((input, i) => draw(pictures[i], () => chart(input))));
    drawn = true;
  }
  return panel(
    { title: "Membership functions", about: "How far each word fits each number.", load },
    h(
      "div.multiples",
      inputs.map((input, i) => figure(input, pictures[i])),
    ),
  );
}
