// A new function, blank or from a curl command. Nothing is written until it is saved.

import { post } from "../lib/api.js";
import { h, show } from "../lib/dom.js";
import { linkTo } from "../lib/routes.js";
import { backLink, button, card, field, heading, notice } from "../parts/basics.js";
import { editor } from "../parts/editor.js";
import { openOnceLoaded } from "./function/opening.js";

const EXAMPLE = "curl https://api.example.com/v1/products?limit=5 -H 'Authorization: Bearer …'";

export function newFunctionScreen() {
  const command = h("textarea.mono", { rows: 6, spellcheck: "false", placeholder: EXAMPLE });
  const [body, refusal] = [h("div.stack"), h("div.stack", { role: "alert" })];

  async function start(curl) {
    try {
      show(body, draftCard(await post("draft", { curl })));
      body.querySelector("textarea").focus();
    } catch (error) {
      show(refusal, notice("bad", "No function", error.message));
    }
  }

  const convert = () => (command.value.trim() ? start(command.value) : command.focus());
  const help = "Its credentials become secrets, and are written to no file.";
  const actions = h(
    "div.row",
    button("Convert it", convert, "primary"),
    button("Start from a blank function", () => start("")),
  );
  show(body, h("section.card.stack", field("Paste a curl command", command, { help }), refusal, actions));
  return h("div.stack", backLink(linkTo("functions"), "Functions"), heading("New function"), body);
}

function draftCard({ file, text, notes }) {
  const name = h("input", { value: file, spellcheck: "false", onchange: () => draft.check() });
  const draft = editor(
    { file, text },
    { fileName: () => name.value.trim(), onSaved: (names) => openOnceLoaded(names[0]) },
  );
  return card(
    "Read it, then save it",
    field("File", name, { hint: "inside the catalog" }),
    notes.map((note) => notice("info", "Note", `${note}.`)),
    draft.element,
  );
}
