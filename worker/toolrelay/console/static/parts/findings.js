// What `toolrelay check` finds in a function.

import { notice } from "./basics.js";

export function findingNotices({ errors, warnings, undocumentedParameters }, prefix = "") {
  return [
    ...errors.map((text) => notice("bad", "Error", prefix, text)),
    ...warnings.map((text) => notice("warn", "Warning", prefix, text)),
    ...(undocumentedParameters.length
      ? [notice("warn", "Undocumented parameters", prefix, undocumentedParameters.join(", "))]
      : []),
  ];
}
