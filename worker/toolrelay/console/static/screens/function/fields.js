// The inputs for a call. Arguments are put together as JSON text, in which no long number is rounded.

import { h } from "../../lib/dom.js";
import { choice, field } from "../../parts/basics.js";

const JSON_EXAMPLES = { array: "[…]", object: "{…}" };

/** `read` gives {arguments, actor, context}. Each input's `name` tells it apart, so that its text can be carried over. */
export function callInputs({ fields, contextKeys, needsCaller }) {
  const controls = fields.map((each) => [each, controlFor(each)]);
  const [tenant, user] = [h("input", { name: "tenant" }), h("input", { name: "user" })];
  const blankContext =
    contextKeys.length > 0 && JSON.stringify(Object.fromEntries(contextKeys.map((key) => [key, ""])));
  const context = h(
    "textarea.mono",
    { name: "context", rows: 2, spellcheck: "false", placeholder: "{…}" },
    blankContext,
  );

  const caller = h(
    "div.stack.tight",
    h("div.cells", field("Tenant", tenant), field("User", user)),
    field("Context", context, { hint: "JSON" }),
  );
  const elements = [
    controls.map(([each, control]) => field(each.name, control, { hint: hintFor(each), help: each.description })),
    !fields.length && h("p.muted", "It takes no arguments."),
    h("details", { open: needsCaller }, h("summary", "Who is calling"), caller),
  ];

  function read() {
    const members = controls
      .filter(([, control]) => control.value !== "")
      .map(([each, control]) => `${JSON.stringify(each.name)}: ${asJson(each, control.value)}`);
    const actor = Object.fromEntries(
      [tenant, user].filter((input) => input.value).map((input) => [input.name, input.value]),
    );
    return { arguments: `{${members.join(", ")}}`, actor, context: context.value };
  }

  return { elements, read };
}

function controlFor({ name, type, isJson, choices, default: fallback }) {
  const attributes = { name: `argument ${name}`, autocomplete: "off", spellcheck: "false" };
  const placeholder = fallback ? unquoted(fallback) : JSON_EXAMPLES[type];
  if (choices.length) {
    const unset = ["", fallback ? `Default: ${placeholder}` : "Not set"];
    return choice(attributes, [unset, ...choices.map((json) => [json, unquoted(json)])]);
  }
  if (type === "string") return h("textarea.line", { ...attributes, placeholder, rows: 1 });
  return isJson
    ? h("textarea.mono", { ...attributes, placeholder, rows: 2 })
    : h("input", { ...attributes, placeholder });
}

const hintFor = ({ type, isRequired }) => (isRequired ? `${type}, required` : type);
const unquoted = (json) => (json.startsWith('"') ? JSON.parse(json) : json);

/** What is no JSON goes as a string, and the server says what is wrong with it. */
function asJson({ type, choices }, text) {
  if (type === "string" && !choices.length) return JSON.stringify(text);
  try {
    JSON.parse(text);
    return text;
  } catch {
    return JSON.stringify(text);
  }
}
