// Numbers, dates and settings as people read them.

const formatter = (options) => {
  const { format } = new Intl.NumberFormat("en", { signDisplay: "negative", ...options });
  return (value) => format(value).replace("-", "−").replace("E", "e");
};

export const count = formatter({ maximumFractionDigits: 0 });
export const percent = formatter({ style: "percent" });

const hundredths = formatter({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
const compact = formatter({ notation: "compact" });
const ordinary = formatter({ maximumSignificantDigits: 4 });
const scientific = formatter({ notation: "scientific", maximumSignificantDigits: 3 });

/** Short enough for a square of a grid. */
export const brief = (value) => (Math.abs(value) < 1 ? hundredths(value) : compact(value));

export function number(value) {
  const size = Math.abs(value);
  if (size >= 1e9 || (size > 0 && size < 1e-4)) return scientific(value);
  return size >= 1000 ? count(value) : ordinary(value);
}

export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

export const runsDone = ({ runs_done: done, runs }) => `${count(done)} of ${count(runs)}`;

export const moment = (iso) =>
  new Date(iso).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });

/** Cuts out the middle, since long states often differ only at the end. */
export function shortened(text, length) {
  const letters = [...text];
  if (letters.length <= length) return text;
  return letters.toSpliced(Math.floor(length / 2), letters.length - length + 1, "…").join("");
}

/** A number, a word such as "1/n", or a schedule. */
export function rate(setting) {
  if (typeof setting !== "object") return String(setting);
  const { start, end, decay, halves_after: half, per } = setting;
  const pace = [decay < 1 && `×${decay} per ${per}`, half && `halfway at ${plural(half, per)}`];
  const told = pace.filter(Boolean).join(", ");
  return told ? `${start} → ${end}, ${told}` : String(start);
}

const ALGORITHMS = {
  td0: "TD(0)",
  q_learning: "Q-learning",
  sarsa: "SARSA",
  expected_sarsa: "Expected SARSA",
  double_q: "Double Q-learning",
  fql: "Fuzzy Q-learning",
};

export const algorithmName = ({ algorithm }) => ALGORITHMS[algorithm] ?? algorithm;

export function environmentName({ environment }) {
  if (!environment) return "Fed by clients";
  return typeof environment === "string" ? environment : (environment.id ?? "Its own MDP");
}
