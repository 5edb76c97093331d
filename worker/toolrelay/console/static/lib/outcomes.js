// The outcomes, in groups that share a colour and a meaning.

const GROUPS = [
  { tone: "good", meaning: "It succeeded.", outcomes: ["ok"] },
  {
    tone: "doubt",
    meaning: "It may or may not have taken effect. Check at the API before anybody repeats it.",
    outcomes: ["outcome_unknown"],
  },
  {
    tone: "bad",
    meaning: "The API got the request, and its answer was an error or could not be used.",
    outcomes: ["http_error", "api_error", "bad_response"],
  },
  {
    tone: "bad",
    meaning: "The API may have got the request. It is safe to call again.",
    outcomes: ["timeout", "interrupted", "internal_error"],
  },
  { tone: "info", meaning: "The API accepted it, and is still at work. Do not repeat it.", outcomes: ["pending"] },
  { tone: "quiet", meaning: "It was stopped, and no write was sent.", outcomes: ["cancelled"] },
  { tone: "quiet", meaning: "It was not sent without a person's yes.", outcomes: ["approval_required", "declined"] },
  {
    tone: "warn",
    meaning: "The API did not get the request.",
    outcomes: [
      ...["invalid_message", "unknown_function", "function_inactive", "invalid_arguments", "expired", "blocked"],
      ...["auth_failed", "auth_required", "rate_limited", "circuit_open", "unreachable"],
    ],
  },
];
const NEWER = { tone: "quiet", meaning: "Only a newer release knows this outcome." };

export const OUTCOMES = GROUPS.flatMap((group) => group.outcomes);
export const aboutOutcome = (outcome) => GROUPS.find((group) => group.outcomes.includes(outcome)) ?? NEWER;
