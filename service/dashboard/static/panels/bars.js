// Some states' values as bars, beside the exact ones where those are known.

import { get, unlessInvalid } from "../lib/api.js";
import { axis, colour, draw, literal, plot } from "../lib/charts.js";
import { fill, h, styled } from "../lib/dom.js";
import { number, shortened } from "../lib/format.js";
import { legend, swatch } from "../lib/marks.js";

/** What the agent's values should come to, by state; nothing if that has no exact answer. */
async function exactValues({ path, agent, environment, chooses }) {
  // TD(0) values its own policy, which is sure to be the optimal one only with a single action.
  if (!environment?.finite || (!chooses && agent.actions.length > 1)) return new Map();
  const optimal = await get(`${path}/optimal`).catch(unlessInvalid);
  return new Map(optimal?.states.map(({ state, value }) => [state, value]));
}

function chart(subject, rows, exact, letters) {
  const places = rows.map((_, i) => i);
  const known = rows.map((row) => subject.knows(row));
  const bars = {
    type: "bar",
    orientation: "h",
    y: places,
    x: rows.map((row, i) => (known[i] ? row.value : null)),
    width: 0.66,
    marker: { color: colour("--series-0", 0.85), cornerradius: 3 },
    hovertext: rows.map((row) => literal(`${shortened(row.state, 60)}: ${number(row.value)}`)),
    hoverinfo: "text",
  };
  const targets = {
    mode: "markers",
    y: places,
    x: rows.map((row) => exact.get(row.state) ?? null),
    marker: { symbol: "diamond", size: 9, color: colour("--series-1") },
    hovertemplate: "Exact: %{x:,.4~r}<extra></extra>",
  };
  const remark = { text: "<i>not visited</i>", xref: "paper", x: 0, xshift: 6, showarrow: false };
  return {
    traces: [bars, targets],
    annotations: places.filter((i) => !known[i]).map((y) => ({ ...remark, y })),
    xaxis: axis("Value", { zeroline: true, zerolinecolor: colour("--edge"), rangemode: "tozero" }),
    yaxis: axis("", {
      tickvals: places,
      ticktext: rows.map((row) => literal(shortened(row.state, letters))),
      range: [rows.length - 0.5, -0.5],
      showgrid: false,
    }),
  };
}

export function bars(subject) {
  const picture = plot("The values of the states listed below", "bars");
  const key = h("div");
  const element = h("div", { hidden: true }, picture, key);
  let solved = {};

  async function show(rows) {
    element.hidden = !rows.length;
    if (element.hidden) return;
    const { gamma } = subject.agent;
    if (solved.gamma !== gamma) solved = { gamma, exact: await exactValues(subject) };
    const { exact } = solved;
    const entries = [
      [swatch("--series-0"), "learned"],
      [h("span.swatch.exact"), "exact"],
    ];
    fill(key, exact.size > 0 && legend(entries));
    styled(picture, { rows: rows.length });
    await draw(picture, () => chart(subject, rows, exact, Math.floor(picture.clientWidth / 22)));
  }
  return { element, show };
}
