// Shows the page that the address names, or asks for the key.

import { key } from "./lib/api.js";
import { releasePlots } from "./lib/charts.js";
import { empty, h, heading } from "./lib/dom.js";
import { agentPage } from "./pages/agent.js";
import { agentsPage } from "./pages/agents.js";
import { experimentPage } from "./pages/experiment.js";
import { experimentsPage } from "./pages/experiments.js";
import { keyPage } from "./pages/key.js";

// A page takes a signal, which aborts when the visitor leaves, and the name in its address.
const PAGES = [
  [/^(?:#\/?)?$/, agentsPage],
  [/^#\/agents\/(\w[\w.-]*)$/, agentPage],
  [/^#\/experiments$/, experimentsPage],
  [/^#\/experiments\/(\w[\w.-]*)$/, experimentPage],
  [/^/, lostPage],
];

const main = document.querySelector("main");
const forgetKey = document.querySelector("#forget-key");
let visit = null;

function lostPage() {
  return [heading("No such page"), empty(h("a", { href: "#/" }, "Go to the agents"))];
}

function show(page, name) {
  const isFirst = !visit;
  visit?.abort();
  visit = new AbortController();
  releasePlots();
  main.replaceChildren(...page(visit.signal, name));
  forgetKey.hidden = !key.get();

  const title = main.querySelector("h1");
  document.title = `${title.textContent} · qstead`;
  scrollTo(0, 0);
  if (!isFirst) (main.querySelector("[autofocus]") ?? title).focus({ preventScroll: true });
}

function route() {
  const [pattern, page] = PAGES.find(([pattern]) => pattern.test(location.hash));
  const section = location.hash.split("/")[1] || "agents";
  for (const link of document.querySelectorAll("[data-section]")) {
    link.ariaCurrent = link.dataset.section === section ? "page" : null;
  }
  show(page, location.hash.match(pattern)[1]);
}

key.onRefused = (wasSent) => {
  if (!main.querySelector(".key")) show(() => keyPage(wasSent, route));
};
forgetKey.onclick = () => {
  key.forget();
  route();
};
addEventListener("hashchange", route);
route();
