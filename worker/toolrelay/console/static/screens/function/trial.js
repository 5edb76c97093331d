// Trying a function: the first click shows the request, and the second sends it.

import { get, post } from "../../lib/api.js";
import { h, show, whenChanged } from "../../lib/dom.js";
import { live } from "../../lib/live.js";
import { button, code, empty, failed, notice, outcomeBadge } from "../../parts/basics.js";
import { confirm } from "../../parts/dialog.js";
import { callInputs } from "./fields.js";

export function trialPanel() {
  const [element, output] = [h("div.stack"), h("div.stack", { "aria-live": "polite" })];
  let form;

  const draw = whenChanged(async (details) => {
    const obstacle = obstacleTo(details);
    show(output);
    if (obstacle) return show(element, obstacle);
    try {
      const typed = form ? new FormData(form) : [];
      form = trialForm(details, callInputs(await get("form", { name: details.name })), output);
      for (const [name, value] of typed) Object.assign(form.elements[name] ?? {}, { value });
      show(element, form, output);
    } catch (error) {
      show(element, failed("The form cannot be loaded", error));
    }
  });

  return { element, update: ({ name, state, revision, isWrite }) => draw({ name, state, revision, isWrite }) };
}

function obstacleTo({ state }) {
  if (!live.overview.catalog) return empty("Trying needs the files", "Start the console with --functions.");
  if (state === "errors") return empty("Not while it has errors", "Fix them, and its form appears here.");
}

function trialForm(details, inputs, output) {
  let edits = 0;

  /** A request that no longer fits the form must not stay, or it could be sent. */
  function oninput() {
    edits++;
    output.querySelector(".request")?.remove();
  }

  async function onsubmit(event) {
    event.preventDefault();
    const [trial, editsBefore] = [{ name: details.name, ...inputs.read() }, edits];
    const shown = await post("dry-run", trial).then(
      ({ text, revision }) => requestSection(text, { ...trial, revision }, details, output),
      (error) => notice("bad", "No request", error.message),
    );
    if (edits === editsBefore) show(output, shown);
  }

  return h("form.stack", { oninput, onsubmit }, inputs.elements, h("div", h("button", "Show the request")));
}

function requestSection(text, trial, { state, isWrite }, output) {
  const actions = h("div.row");

  /** The button goes with its click, so that a write is not sent twice by accident. */
  async function send() {
    const result = output.appendChild(h("div.stack.tight", { tabindex: -1 }, h("p.muted", "Sending…")));
    actions.remove();
    result.focus();
    try {
      const { outcome, text } = await callWithApproval(trial);
      show(result, h("div.row", h("h3", "Result"), outcomeBadge(outcome)), code(text, "Result"));
    } catch (error) {
      show(result, notice("bad", "No result", error.message));
    }
  }

  if (!live.overview.mayEdit) show(actions, h("small", "To send it, start the console with --edit."));
  else if (state === "off") show(actions, h("small", "To send it, switch it on."));
  else if (state === "unset") show(actions, h("small", "To send it, set what it lacks."));
  else show(actions, button("Send it", send, "primary"), isWrite && h("small", "This is a real write."));
  return h("div.stack.tight.request", h("h3", "Request"), code(text, "Request"), actions);
}

async function callWithApproval(trial) {
  const result = await post("call", trial);
  if (!result.approval) return result;
  const content = [h("p", "Nothing has been sent. These are its arguments:"), code(result.arguments, "Arguments")];
  const isApproved = await confirm({
    title: `${trial.name} needs approval`,
    content,
    yes: "Approve and send",
    no: "Decline",
  });
  return post("call", { ...trial, [isApproved ? "approved" : "declined"]: result.approval });
}
