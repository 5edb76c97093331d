// Whether a function is active, in a word.

import { badge } from "../../parts/basics.js";

export const STATES = {
  active: { tone: "good", text: "Active" },
  off: { tone: "quiet", text: "Off" },
  unset: { tone: "warn", text: "Needs setup" },
  errors: { tone: "bad", text: "Has errors" },
};

export const stateBadge = (state) => badge(STATES[state].tone, STATES[state].text);
