// One call: where its time went, and its log line.

import { get } from "../lib/api.js";
import { h, show } from "../lib/dom.js";
import { duration, sum, timeOfDay } from "../lib/format.js";
import { aboutOutcome } from "../lib/outcomes.js";
import { linkTo } from "../lib/routes.js";
import { backLink, card, code, failed, loading, notice } from "../parts/basics.js";

let kept;

/** On a busy fleet, the server may have dropped a call by the time that it is opened. */
export function keepCall(call) {
  kept = call;
}

export function callScreen({ number }) {
  const body = h("div.stack", loading("the call"));
  const call = String(kept?.number) === number ? Promise.resolve(kept) : get(`calls/${Number(number)}`);
  call.then(
    ({ text }) => show(body, describe(JSON.parse(text), text)),
    (error) => show(body, failed("This call cannot be shown", error)),
  );
  return h("div.stack", backLink(linkTo("calls"), "Calls"), body);
}

function describe(line, text) {
  const { tone, meaning } = aboutOutcome(line.outcome);
  const definition =
    line.revision && h("a.button", { href: linkTo("function", { key: line.function }) }, "Open the function");
  return [
    h("div.row.spread", h("h1", line.function), definition),
    notice(tone, line.outcome, meaning),
    timeline(line),
    h("div.columns", card("Details", facts(line)), card("Log line", code(text, "Log line"))),
  ];
}

function timeline(line) {
  const parts = [
    { name: "Waiting to start", tone: "warn", ms: line.queued_ms },
    { name: "At the API", tone: "info", ms: line.upstream_ms },
    {
      name: "In the worker, and between attempts",
      tone: "quiet",
      ms: Math.max(line.duration_ms - line.upstream_ms, 0),
    },
  ];
  const total = sum(parts.map((part) => part.ms));
  const stretch = ({ tone, ms }) => {
    const element = h(`div.${tone}`);
    element.style.flexGrow = total ? (100 * ms) / total : 1;
    return element;
  };
  return card(
    `Where its ${duration(total)} went`,
    h("div.timeline", { "aria-hidden": "true" }, parts.map(stretch)),
    h(
      "div.legend",
      parts.map(({ name, tone, ms }) => h(`span.swatch.${tone}`, name, h("b", duration(ms)))),
    ),
  );
}

function facts(line) {
  const callsWith = (key, value) => value && h("a", { href: linkTo("calls", { [key]: value }) }, value);
  const known = Object.entries({
    Ended: timeOfDay(line.timestamp),
    "HTTP status": line.http_status,
    Attempts: line.attempts,
    Tenant: callsWith("tenant", line.tenant),
    User: callsWith("tenant", line.user),
    "Approved by": line.approved_by,
    "Call id": line.tool_call_id,
    "Message id": callsWith("id", line.message_id),
    Worker: line.worker,
    "Function's revision": line.revision,
  }).filter(([, value]) => value != null);
  return h(
    "dl.facts",
    known.map(([name, value]) => [h("dt", name), h("dd", value)]),
  );
}
