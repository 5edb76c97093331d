// What a person is told before dead messages are replayed or purged.

import { h, show } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { live } from "../lib/live.js";
import { notice } from "../parts/basics.js";
import { confirm } from "../parts/dialog.js";

/** A reply's own message id means nothing to the agent that waits for it. */
export function nameOf({ kind, message_id, correlation_id }) {
  return (kind === "call" && message_id) || correlation_id || message_id || "(no id)";
}

export function contentOf({ kind, calls, destination }) {
  if (kind === "reply") return `A reply for ${destination}`;
  return calls.map((call) => call.name).join(", ") || "No readable call";
}

/** Resolves to {resend}, or to null for a no. */
export async function confirmReplay(messages) {
  const [resend, effect] = [h("input", { type: "checkbox", onchange: explain }), h("div", { "aria-live": "polite" })];
  const hasCalls = messages.some((message) => message.kind === "call");

  function explain() {
    const careful =
      "Reads run again, and so do writes that are safe to repeat. Other writes are not sent, and deadlines stay.";
    const reckless =
      "Every write is sent, unless the ledger knows it, and deadlines are dropped. Check first that none took effect.";
    show(
      effect,
      resend.checked ? notice("bad", "Writes may happen twice.", reckless) : notice("info", "What is sent:", careful),
    );
  }

  explain();
  const content = [
    listOf(messages, (message) => (message.kind === "call" ? `, to ${live.overview.broker.queue}` : ". No call runs")),
    hasCalls && [h("label.check", resend, "Send writes again"), effect],
  ];
  const isConfirmed = await confirm({
    title: `Replay ${counted(messages.length, "message")}?`,
    content,
    yes: "Replay",
  });
  return isConfirmed ? { resend: resend.checked } : null;
}

export function confirmPurge(messages) {
  const content = [listOf(messages, () => ""), h("p", "Nothing is sent. They are removed for good.")];
  return confirm({ title: `Purge ${counted(messages.length, "message")}?`, content, yes: "Purge", tone: "bad" });
}

function listOf(messages, fate) {
  return h(
    "ul",
    messages.map((message) => h("li", h("b", nameOf(message)), `: ${contentOf(message)}${fate(message)}`)),
  );
}
