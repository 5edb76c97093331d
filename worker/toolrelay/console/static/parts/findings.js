// What `toolrelay check` finds in a function.

import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { notice } from "./basics.js";

/** `subject` names the function, where there are several. */
export function findingNotices({ errors, warnings, undocumentedParameters }, subject = null) {
  const about = (lead) => (subject ? `${lead} in ${subject}` : lead);
  const list = (tone, noun, texts) => {
    const items = texts.map((text) => h("li", text));
    return texts.length > 0 && h(`div.notice.${tone}`, h("strong", about(counted(texts.length, noun))), h("ul", items));
  };
  return [
    list("bad", "error", errors),
    undocumentedParameters.length > 0 &&
      notice("warn", about("Undocumented parameters"), undocumentedParameters.join(", ")),
    list("warn", "warning", warnings),
  ];
}
