// Going to a function that has only just been saved.

import { get } from "../../lib/api.js";
import { linkTo } from "../../lib/routes.js";

const ATTEMPTS = 20;
const INTERVAL_MS = 200;

/** The catalog takes a moment to notice a file. With no name, as when it does not parse, this leads to the list. */
export async function openOnceLoaded(key) {
  const isLoaded = () => get("function", { key }).then(Boolean, () => false);
  for (let attempt = 0; key && attempt < ATTEMPTS && !(await isLoaded()); attempt++) {
    await new Promise((resolve) => setTimeout(resolve, INTERVAL_MS));
  }
  location.hash = key ? linkTo("function", { key }) : linkTo("functions");
}
