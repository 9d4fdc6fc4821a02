// Small pieces that mean the same wherever they appear.

import { badge, h, styled } from "./dom.js";

/** How many colours tell series apart. Past the last, they repeat. */
export const SERIES = 10;
export const seriesColour = (i) => `--series-${i % SERIES}`;

export const swatch = (colour) => styled(h("span.swatch"), { colour: `var(${colour})` });

export const unvisited = (words = "not visited") =>
  h("span.absent", h("span.swatch.unvisited"), words);

/** Each entry is a mark and its meaning. */
export const legend = (entries) =>
  h(
    "ul.legend",
    entries.map((entry) => entry && h("li", entry)),
  );

export const seriesLegend = (names) =>
  legend(names.map((name, i) => [swatch(seriesColour(i)), String(name)]));

export const statusBadge = (agent) =>
  agent.active_run ? badge("training", "running") : agent.frozen && badge("frozen");

/** A fuzzy rule, with its keywords set apart. */
export const sentence = (text) =>
  text.split(/(^IF | AND | THEN )/).map((part, i) => (i % 2 ? h("span.keyword", part) : part));
