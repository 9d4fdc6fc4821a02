// Continuous inputs, as the maps sample and label them.

import { axis } from "./charts.js";
import { shortened } from "./format.js";

const FINEST = 56; // samples along an axis
const BUDGET = 1_000_000; // states × the rules or actions behind each, in one query
const MOST_FIRING = 4096; // the server's limit on rules that fire at once

export const middle = ({ low, high }) => Number((low / 2 + high / 2).toPrecision(12));

/** The centres of equal cells along an input: its own bins, if they are few enough. */
export function samples({ agent, choices }, { low, high, bins }) {
  const rules = agent.inputs.reduce((product, input) => product * (input.sets?.length ?? 1), 1);
  const affordable = Math.sqrt(BUDGET / Math.max(Math.min(rules, MOST_FIRING), choices.length));
  const length = Math.min(bins ?? FINEST, FINEST, Math.floor(affordable));
  return Array.from({ length }, (_, i) => low + ((high - low) * (i + 0.5)) / length);
}

export const inputAxis = ({ name, low, high }) =>
  axis(shortened(name, 32), { range: [low, high], showgrid: false, ticks: "" });
