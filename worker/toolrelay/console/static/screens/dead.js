// The dead queue. It is read only when asked for, since reading takes each message and queues a copy.

import { post } from "../lib/api.js";
import { h, show } from "../lib/dom.js";
import { count, counted } from "../lib/format.js";
import { live } from "../lib/live.js";
import { badge, button, empty, failed, heading, loading, notice, outcomeBadge, table } from "../parts/basics.js";
import { confirmPurge, confirmReplay, contentOf, nameOf } from "./dead-confirmations.js";

const MAX_ROWS = 500;

export function deadScreen() {
  const { broker, mayEdit } = live.overview;
  if (!broker) {
    const advice = "In process, every call is answered directly. Start the console with --amqp-url to see a fleet's.";
    return h("div.stack", heading("Dead queue"), h("div.card", empty("There is no queue here", advice)));
  }
  const [list, report, footer] = [h("div.card.flush"), h("div.stack", { role: "status" }), h("small")];
  const actions = [button("Replay…", () => act(replay)), button("Purge…", () => act(purge))];
  const boxes = () => [...list.querySelectorAll("tbody input")];
  let messages = [];

  /** Two messages that are exactly alike have one key, and go together. */
  function selected() {
    const keys = new Set(
      boxes()
        .filter((box) => box.checked)
        .map((box) => box.value),
    );
    return messages.filter((message) => keys.has(message.key));
  }

  function onchange() {
    for (const action of actions) action.disabled = !selected().length;
  }

  async function load() {
    show(list, loading("the dead messages"));
    show(footer);
    onchange();
    try {
      messages = await post("dead/list");
      const columns = [...(mayEdit ? [selectionColumn(boxes)] : []), ...COLUMNS];
      const advice = "Messages that cannot be answered or delivered would be kept here.";
      show(list, messages.length ? table(columns, messages.slice(0, MAX_ROWS)) : empty("Nothing is dead", advice));
      show(footer, messages.length > 0 && footnote(messages.length, mayEdit));
    } catch (error) {
      show(list, failed("The dead queue cannot be read", error, button("Try again", load)));
    }
  }

  async function act(action) {
    const result = await action(selected()).catch((error) => notice("bad", "Not finished", error.message));
    if (!result) return;
    show(report, result);
    await load();
  }

  list.addEventListener("change", onchange);
  load();
  return h("div.stack", heading("Dead queue", button("Refresh", load), mayEdit && actions), report, list, footer);
}

const COLUMNS = [
  { title: "Message", cell: (message) => [nameOf(message), h("small", contentOf(message))] },
  { title: "Kind", style: "wide-only.narrow", cell: (message) => badge("quiet", message.kind) },
  { title: "Why it is here", cell: (message) => [message.reason, message.detail && h("small", message.detail)] },
  { title: "Outcome", style: "wide-only", cell: (message) => message.outcome.split(",").map(outcomeBadge) },
  { title: "Bytes", style: "wide-only.number", cell: (message) => count(message.bytes) },
];

function selectionColumn(boxes) {
  const onchange = ({ target }) => boxes().forEach((box) => (box.checked = target.checked));
  return {
    title: h("input", { type: "checkbox", "aria-label": "Select all", onchange }),
    style: "narrow",
    cell: (message) => h("input", { type: "checkbox", value: message.key, "aria-label": `Select ${nameOf(message)}` }),
  };
}

function footnote(total, mayEdit) {
  const rest = total > MAX_ROWS ? `, of which the first ${MAX_ROWS} are shown. toolrelay dead takes them all.` : ".";
  return `${counted(total, "dead message")}${rest} ${mayEdit ? "" : "To replay or purge, start the console with --edit."}`;
}

const keysOf = (messages) => messages.map((message) => message.key);

async function replay(messages) {
  const confirmed = await confirmReplay(messages);
  if (!confirmed) return null;
  const { replayed, stuck } = await post("dead/replay", { keys: keysOf(messages), resend: confirmed.resend });
  const stayed =
    stuck > 0 && `${counted(stuck, "message")} stayed: the destination is gone or full. Declare it, or purge.`;
  return notice(stuck ? "warn" : "good", `Replayed ${counted(replayed, "message")}.`, stayed);
}

async function purge(messages) {
  if (!(await confirmPurge(messages))) return null;
  const { removed } = await post("dead/purge", { keys: keysOf(messages) });
  return notice("good", `Removed ${counted(removed, "message")}.`);
}
