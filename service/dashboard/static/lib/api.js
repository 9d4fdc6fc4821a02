// Calls to the public API, and the key that goes with them.

const STORED_AS = "qstead-key";

/** The key lasts as long as the tab. */
export const key = {
  get: () => sessionStorage.getItem(STORED_AS),
  set: (text) => sessionStorage.setItem(STORED_AS, text),
  forget: () => sessionStorage.removeItem(STORED_AS),
  onRefused: () => {},
};

/** A failed call. Its status is 0 if nothing answered. */
class Problem extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** A header holds bytes, and the server compares the key's UTF-8. */
const asBytes = (text) => String.fromCharCode(...new TextEncoder().encode(text));

async function call(method, path, body) {
  const sent = key.get();
  const headers = { "Content-Type": "application/json" };
  if (sent) headers.Authorization = `Bearer ${asBytes(sent)}`;

  const request = { method, headers, body: JSON.stringify(body), cache: "no-store" };
  const response = await fetch(`v1${path}`, request).catch(() => {
    throw new Problem(0, "The server does not answer.");
  });
  if (response.ok) return response.status === 204 ? null : response.json();

  if (response.status === 401 && sent === key.get()) {
    key.forget();
    key.onRefused(Boolean(sent));
  }
  const { detail } = await response.json().catch(() => ({}));
  throw new Problem(response.status, detail ?? `The server answered ${response.status}.`);
}

export function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return call("GET", given.length ? `${path}?${new URLSearchParams(given)}` : path);
}

export const post = (path, body = {}) => call("POST", path, body);
export const patch = (path, body) => call("PATCH", path, body);
export const remove = (path) => call("DELETE", path);

/** Makes something under its own name or, if that is taken, the first free of NAME-2, NAME-3... */
export async function createFreely(path, body) {
  for (let copy = 1; ; copy++) {
    try {
      return await post(path, { ...body, name: copy > 1 ? `${body.name}-${copy}` : body.name });
    } catch (problem) {
      if (problem.status !== 409 || copy === 100) throw problem;
    }
  }
}

/** For `catch`, where a 422 only means that the question has no answer. */
export function unlessInvalid(problem) {
  if (problem.status !== 422) throw problem;
}

/** Whether a run or an experiment has yet to end. */
export const isActive = (run) => ["queued", "running"].includes(run?.status);
