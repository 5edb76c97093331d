// The small pieces that every screen is made of.

import { h } from "../lib/dom.js";
import { aboutOutcome } from "../lib/outcomes.js";

export const badge = (tone, text) => h(`span.badge.${tone}`, text);
export const outcomeBadge = (outcome) => badge(aboutOutcome(outcome).tone, outcome);
export const notice = (tone, lead, ...text) => h(`p.notice.${tone}`, h("strong", lead), " ", text);
export const card = (title, ...content) => h("section.card.stack", h("h2", title), content);
export const code = (text, label) => h("pre.code", { tabindex: 0, role: "group", "aria-label": label }, text);
export const heading = (title, ...actions) => h("div.row.spread", h("h1", title), h("div.row", actions));
export const backLink = (href, text) => h("p", h("a", { href }, `← ${text}`));

export const loading = (what) => h("p.state", { role: "status" }, `Loading ${what}…`);
export const empty = (title, advice, ...actions) => h("div.state", h("h2", title), h("p", advice), actions);
export const failed = (title, error, ...actions) => h("div", { role: "alert" }, empty(title, error.message, actions));

export function field(label, control, { hint, help } = {}) {
  return h("label.field", h("span", label, hint && [" ", h("small", hint)]), control, help && h("small", help));
}

/** A `select` of [value, text] pairs. */
export function choice(attributes, options, chosen) {
  const option = ([value, text]) => h("option", { value, selected: value === chosen }, text);
  return h("select", attributes, options.map(option));
}

/** Each column has a `title`, a `cell` that draws a row's value, and optionally a `style` of classes. */
export function table(columns, rows) {
  const title = ({ title, style = "" }) => h(`th.${style}`, { scope: "col" }, title);
  const cells = (row) => columns.map(({ cell, style = "" }) => h(`td.${style}`, cell(row)));
  return h(
    "table",
    h("thead", h("tr", columns.map(title))),
    h(
      "tbody",
      rows.map((row) => h("tr", cells(row))),
    ),
  );
}

/** A button that ignores clicks until its last action has ended, and keeps the focus meanwhile. */
export function button(text, action, style = "") {
  const element = h(`button.${style}`, { type: "button", onclick }, text);
  async function onclick() {
    if (element.ariaDisabled === "true") return;
    element.ariaDisabled = "true";
    try {
      await action();
    } finally {
      element.ariaDisabled = null;
    }
  }
  return element;
}
