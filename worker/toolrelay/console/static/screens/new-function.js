// A new function, blank or from a curl command. Nothing is written until it is saved.

import { post } from "../lib/api.js";
import { h, show } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { linkTo } from "../lib/routes.js";
import { backLink, button, empty, field, heading, notice } from "../parts/basics.js";
import { editor } from "../parts/editor.js";
import { openOnceLoaded } from "./function/opening.js";

const EXAMPLE = "curl https://api.example.com/v1/products?limit=5 -H 'Authorization: Bearer …'";

/** The card of a draft that is not saved. It outlasts a visit to another screen. */
let pending = null;
const body = h("div.stack");
addEventListener("beforeunload", (event) => pending && event.preventDefault());

export function newFunctionScreen() {
  const { mayEdit, catalog } = live.overview;
  if (mayEdit && catalog) show(body, pending ?? startCard());
  else show(body, empty("This console writes no files", "Start it with --functions and --edit."));
  return h("div.stack", backLink(linkTo("functions"), "Functions"), heading("New function"), body);
}

function startCard() {
  const command = h("textarea.mono", { rows: 6, spellcheck: "false", placeholder: EXAMPLE });
  const refusal = h("div.stack", { role: "alert" });

  async function start(curl) {
    try {
      pending = draftCard(await post("draft", { curl }));
      show(body, pending).querySelector("textarea").focus();
    } catch (error) {
      show(refusal, notice("bad", "No function", error.message));
    }
  }

  const convert = button(
    "Convert it",
    () => (command.value.trim() ? start(command.value) : command.focus()),
    "primary",
  );
  const blank = button("Start from a blank function", () => start(""));
  const help = "Its credentials become secrets, and are written to no file.";
  return h(
    "section.card.stack",
    field("Paste a curl command", command, { help }),
    refusal,
    h("div.row", convert, blank),
  );
}

function draftCard({ file, text, notes }) {
  const name = h("input", { value: file, spellcheck: "false", onchange: () => draft.check() });
  const draft = editor({ file, text }, { fileName: () => name.value.trim(), onSaved });

  function onSaved(names) {
    pending = null;
    return openOnceLoaded(names[0]);
  }

  function discard() {
    pending = null;
    show(body, startCard()).querySelector("textarea").focus();
  }

  return h(
    "section.card.stack",
    h("div.row.spread", h("h2", "Read it, then save it"), button("Discard it", discard)),
    field("File", name, { hint: "inside the catalog" }),
    notes.map((note) => notice("info", "Note", `${note}.`)),
    draft.element,
  );
}
