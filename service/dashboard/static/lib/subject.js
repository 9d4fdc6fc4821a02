// The agent that a page is about, as its panels share it.

import { post } from "./api.js";
import { number } from "./format.js";

export const ARROWS = { up: "↑", right: "→", down: "↓", left: "←" };

export class Subject {
  /** `reload` brings `agent`, and then every panel, up to date. */
  constructor(agent, environment, reload) {
    this.path = `/agents/${agent.name}`;
    this.agent = agent;
    this.environment = environment;
    this.reload = reload;
    this.isFuzzy = Boolean(agent.inputs?.[0].sets);
    this.chooses = agent.algorithm !== "td0";
    this.choices = this.chooses ? agent.actions : [];
  }

  async query(states) {
    return (await post(`${this.path}/query`, { states })).results;
  }

  /** In a grid world, where an action points. */
  direction(action) {
    return this.environment?.arrows?.[this.choices.indexOf(action)];
  }

  actionName(action) {
    if (this.agent.inference === "blend") return number(action);
    const arrow = ARROWS[this.direction(action)];
    return arrow ? `${arrow} ${action}` : String(action);
  }

  /** Whether a value says more than the initial one: it was learned, or loaded from a table. */
  knows({ value, visits }) {
    const { initial_value: initial } = this.agent;
    if (value === null) return false; // An action that a fit has no experience of.
    return visits > 0 || (!this.isFuzzy && initial !== "auto" && value !== initial);
  }

  /** The lowest and the highest value that it knows among some results, if it knows any. */
  range(results) {
    const values = results.filter((result) => this.knows(result)).map((result) => result.value);
    return values.length ? { low: Math.min(...values), high: Math.max(...values) } : null;
  }
}

/** An action's entry in a reply. The server and JavaScript write some numbers differently. */
export function ofAction(byText, action) {
  if (Object.hasOwn(byText, action)) return byText[action];
  return Object.entries(byText).find(([text]) => Number(text) === action)?.[1];
}
