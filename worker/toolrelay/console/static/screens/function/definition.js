// A function's definition, as each provider gets it.

import { h, show, whenChanged } from "../../lib/dom.js";
import { choice, code, empty, notice } from "../../parts/basics.js";

export function definitionPanel() {
  const [element, body] = [h("div.stack.tight"), h("div.stack.tight")];
  const strict = h("input", { type: "checkbox", onchange: draw });
  let definitions, format;

  function draw() {
    const { text, notes } = definitions[format.value][strict.checked ? "strict" : "plain"];
    show(
      body,
      notes.map((note) => notice("info", "Note", note)),
      code(text, "Definition"),
    );
  }

  const update = whenChanged((byFormat) => {
    definitions = byFormat;
    const formats = Object.keys(definitions).map((name) => [name, name]);
    if (!formats.length) return show(element, empty("No definition yet", "Fix the errors above, and it appears here."));
    format = choice({ "aria-label": "Format", onchange: draw }, formats, format?.value);
    show(element, h("div.row", format, h("label.check", strict, "Strict")), body);
    draw();
  });

  return { title: "Definition", element, update };
}
