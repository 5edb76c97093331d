// The file that a function, or its API, is written in.

import { get } from "../../lib/api.js";
import { h, show } from "../../lib/dom.js";
import { failed, loading } from "../../parts/basics.js";
import { editor } from "../../parts/editor.js";
import { openOnceLoaded } from "./opening.js";

export function sourcePanel(title, file, functionName) {
  const element = h("div", loading(file));
  let opened;

  /** Follows the function if it has been renamed, or has only now got a name. */
  function onSaved(names) {
    if (names.length && !names.includes(functionName)) return openOnceLoaded(names[0]);
  }

  async function refresh() {
    if (opened) return opened.refresh();
    try {
      const text = await get("file", { file });
      opened ??= editor(text, { onSaved });
      show(element, opened.element);
      opened.reveal(functionName);
    } catch (error) {
      show(element, failed("This file cannot be edited here", error));
    }
  }

  refresh();
  return { title, element, refresh };
}
