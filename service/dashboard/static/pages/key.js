// Stands in for any page while the server wants a key.

import { key } from "../lib/api.js";
import { field, h, heading, hint } from "../lib/dom.js";

export function keyPage(wasWrong, proceed) {
  const input = h("input", { type: "password", required: true, autofocus: true });
  input.autocomplete = "current-password";

  function onsubmit(event) {
    event.preventDefault();
    key.set(input.value.trim());
    proceed();
  }

  const form = h(
    "form.panel.key",
    { onsubmit },
    heading("This server needs a key"),
    hint(
      [h("code", "QSTEAD_API_KEY"), " may do everything, and "],
      [h("code", "QSTEAD_READ_KEY"), " may only look. The key is kept until this tab closes."],
    ),
    h("div.controls", field("Key", input), h("button.primary", "Continue")),
    wasWrong && h("p.notice", { role: "alert" }, "The server refused that key."),
  );
  return [form];
}
