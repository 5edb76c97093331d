// A question that has to be answered before anything else.

import { h } from "../lib/dom.js";
import { button } from "./basics.js";

/** Resolves to whether the person said yes. Escape says no, and so does Enter until the focus is moved. */
export function confirm({ title, content, yes, no = "Cancel", tone = "info" }) {
  const refuse = button(no, () => dialog.close());
  const agree = button(yes, () => dialog.close("yes"), `primary.${tone}`);
  const body = h("div.stack", h("h2", title), content, h("div.row.end", refuse, agree));
  const dialog = document.body.appendChild(h("dialog.card", { "aria-label": title }, body));
  dialog.showModal();
  refuse.focus();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}
