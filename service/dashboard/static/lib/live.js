// Keeps a page in step with the server, and says so when it cannot.

import { fill, h, hint } from "./dom.js";

const BUSY_MS = 400;
const IDLE_MS = 2000;

/** A place for errors. `attempt(work)` shows why the work failed, and gives whether it succeeded. */
export function notice() {
  const element = h("p.notice", { role: "alert" });
  async function attempt(work) {
    try {
      await work();
      fill(element);
      return true;
    } catch (error) {
      if (error.status === undefined) reportError(error); // A fault of the page, not a refusal.
      fill(element, error.message);
      return false;
    }
  }
  return { element, attempt };
}

/** Runs `work` one call at a time. Calls that arrive meanwhile share one more turn. */
function inTurn(work) {
  let last = Promise.resolve();
  let waiting = null;
  return () => {
    waiting ??= last = last.then(() => {
      waiting = null;
      return work();
    });
    return waiting;
  };
}

/**
 * Calls `look` until the signal aborts, more often while it gives true.
 * Gives the element that shows its errors, and `now`, which looks at once.
 */
export function watch(signal, look) {
  const { element, attempt } = notice();
  let timer;
  const now = inTurn(async () => {
    clearTimeout(timer);
    if (signal.aborted) return;
    let busy = false;
    if (!document.hidden) await attempt(async () => (busy = await look()));
    timer = setTimeout(now, busy ? BUSY_MS : IDLE_MS);
  });
  document.addEventListener("visibilitychange", now, { signal });
  now();
  return { element, now };
}

/**
 * A titled card. `refresh` calls `load`, if any, and `isStale` holds until that has succeeded.
 * `act(work)` makes an event handler, which ignores a second click while the first is at work.
 */
export function panel({ title, about, load = () => {} }, ...body) {
  const [loading, acting] = [notice(), notice()];
  const header = h("header", h("h2", title), about && hint(about));
  const self = {
    element: h(
      "section.panel",
      { ariaLabel: title },
      header,
      body,
      acting.element,
      loading.element,
    ),
    isStale: true,
    refresh: inTurn(async () => {
      self.isStale = !(await loading.attempt(load));
    }),
    act: (work) => async (event) => {
      event.preventDefault();
      const control = event.currentTarget;
      if (control.ariaBusy) return;
      control.ariaBusy = "true";
      await acting.attempt(work);
      control.ariaBusy = null;
    },
  };
  return self;
}
