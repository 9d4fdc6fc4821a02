// One experiment: its variants' learning curves, with their spread over the seeds.

import { get, isActive, post, remove } from "../lib/api.js";
import { axis, colour, draw, line, plot } from "../lib/charts.js";
import {
  badge,
  checkbox,
  empty,
  facts,
  field,
  fill,
  h,
  heading,
  select,
  table,
} from "../lib/dom.js";
import { number, runsDone } from "../lib/format.js";
import { panel, watch } from "../lib/live.js";
import { seriesColour, seriesLegend } from "../lib/marks.js";

const POINTS = 50;

// Each gives the lower and the upper edge of a variant's band.
const SPREADS = {
  "Worst to best seed": ({ low, high }) => [low, high],
  "One standard deviation": ({ mean, std }) =>
    [-1, 1].map((side) => mean.map((middle, i) => middle + side * std[i])),
};

function chart(variants, spread, skipped) {
  const shown = (values) => values.slice(Math.floor(values.length * skipped));
  const bands = variants.flatMap((variant, i) =>
    spread(variant).map((edge, isUpper) => ({
      x: shown(variant.episodes),
      y: shown(edge),
      mode: "lines",
      line: { width: 0 },
      fill: isUpper ? "tonexty" : "none",
      fillcolor: colour(seriesColour(i), 0.16),
      hoverinfo: "skip",
    })),
  );
  const means = variants.map(({ name, episodes, mean }, i) =>
    line(name, shown(episodes), shown(mean), colour(seriesColour(i))),
  );
  return {
    traces: [...bands, ...means],
    xaxis: axis("Episode", { showgrid: false }),
    yaxis: axis("Return"),
    hovermode: "x unified",
  };
}

const last = (values) => (values.length ? number(values.at(-1)) : "–");

function seedLink({ agent, status, error }) {
  const link = h("a", { href: `#/agents/${agent}`, title: agent }, agent.split(".").at(-1));
  return h("span.seed", link, status === "failed" && [" ", badge(`failed: ${error}`, status)]);
}

const COLUMNS = [
  { title: "Variant", kind: "text", cell: (variant) => variant.name },
  { title: "Mean", kind: "number", cell: (variant) => last(variant.mean) },
  { title: "Deviation", kind: "number", cell: (variant) => last(variant.std) },
  { title: "Worst", kind: "number", cell: (variant) => last(variant.low) },
  { title: "Best", kind: "number", cell: (variant) => last(variant.high) },
  { title: "Agents, by seed", kind: "text", cell: (variant) => variant.runs.map(seedLink) },
];

function curvesPanel(variants) {
  const curves = plot("Mean return by episode for each variant", "tall");
  const key = h("div");
  const waiting = empty("No episodes have been played yet.");
  const spread = select(Object.keys(SPREADS), 0, () => self.refresh());
  const skip = checkbox("Hide the first fifth", () => self.refresh());

  async function load() {
    waiting.hidden = variants().some((variant) => variant.mean.length);
    curves.hidden = !waiting.hidden;
    fill(key, seriesLegend(variants().map((variant) => variant.name)));
    const band = Object.values(SPREADS)[spread.value];
    await draw(curves, () => chart(variants(), band, skip.control.checked ? 0.2 : 0));
  }

  const about = "Each line is a mean over the seeds, as far as all of them have come.";
  const controls = h("div.controls", field("Band", spread), skip);
  const self = panel({ title: "Learning curves", about, load }, controls, waiting, curves, key);
  return self;
}

export function experimentPage(signal, name) {
  const path = `/experiments/${name}`;
  const [summary, rows] = [h("div.summary"), h("div")];
  const cancel = h("button", "Cancel experiment");
  const discard = h("button.danger", "Delete experiment");
  let experiment = null;

  const curves = curvesPanel(() => experiment.variants);
  const about = "The return at the end of each curve, over the seeds.";
  const results = panel({ title: "Results", about }, rows, h("div.controls", cancel, discard));
  const body = h("div.stack", { hidden: true }, curves.element, results.element);

  cancel.onclick = results.act(() => post(`${path}/cancel`).then(watcher.now));
  discard.onclick = results.act(async () => {
    if (!confirm(`Delete ${name} and all of its agents?`)) return;
    await remove(path);
    location.hash = "/experiments";
  });

  const watcher = watch(signal, async () => {
    // Averaging the curves is costly, so an experiment that has ended is read only once.
    if (experiment && !isActive(experiment) && !curves.isStale) return false;
    experiment = await get(path, { points: POINTS });
    const { status, variants } = experiment;
    fill(summary, badge(status, status), facts("figures", [["Runs done", runsDone(experiment)]]));
    fill(rows, table("Variants", COLUMNS, variants));
    cancel.hidden = !isActive(experiment);
    body.hidden = false;
    await curves.refresh();
    return isActive(experiment);
  });
  return [heading(name, summary), watcher.element, body];
}
