// One function: its state and its switch, its source and definitions, and a form to try it.

import { get, post } from "../../lib/api.js";
import { h, show, whenChanged } from "../../lib/dom.js";
import { live, onBeat } from "../../lib/live.js";
import { linkTo } from "../../lib/routes.js";
import { backLink, badge, button, card, failed, loading, notice } from "../../parts/basics.js";
import { hasUnsavedText } from "../../parts/editor.js";
import { findingNotices } from "../../parts/findings.js";
import { definitionPanel } from "./definition.js";
import { sourcePanel } from "./source.js";
import { STATES, stateBadge } from "./state.js";
import { trialPanel } from "./trial.js";

const NOT_FOUND = 404;

export function functionScreen({ key = "" }, signal) {
  const [title, about, refusal] = [
    h("div.row"),
    h("div.stack.tight", loading("the function")),
    h("div.stack", { role: "alert" }),
  ];
  const [panels, definition, trial] = [h("div.columns.ragged"), definitionPanel(), trialPanel()];
  const toggle = Object.assign(button("", flip, "good"), { role: "switch", ariaLabel: "Switched on", hidden: true });
  let details, sources;

  const draw = whenChanged((loaded) => {
    if (loaded.error) return show(about, failed("This function cannot be shown", { message: loaded.error }));
    const hasSameFiles = details?.file === loaded.file && details.apiFile === loaded.apiFile;
    details = loaded;
    show(title, h("h1", details.name || details.file), stateBadge(details.state));
    show(about, describe(details));
    setToggle(details.isSwitchedOn);
    toggle.hidden = !(isEditable(details) && details.revision);
    definition.update(details.definitions);
    trial.update(details);
    if (hasSameFiles) return sources.forEach((source) => source.refresh());
    sources = sourcesOf(details);
    show(panels, tabbed([...sources, definition]), card("Try it", trial.element));
  });

  function setToggle(isOn) {
    show(toggle, isOn ? "On" : "Off").ariaChecked = String(isOn);
  }

  async function flip() {
    const on = toggle.ariaChecked !== "true";
    try {
      if (hasUnsavedText(details.file)) throw new Error("The switch is in the file. Save your changes to it first.");
      await post("switch", { file: details.file, name: details.name, on });
      setToggle(on);
      show(refusal);
      await sources[0].refresh();
    } catch (error) {
      show(refusal, notice("bad", "Not switched", error.message));
    }
  }

  // A function that is known stays on the page through an outage, which the banner tells of.
  const drawError = (error) => (!details || error.status === NOT_FOUND) && draw({ error: error.message });
  onBeat(signal, () => get("function", { key }).then(draw, drawError));

  return h(
    "div.stack",
    backLink(linkTo("functions"), "Functions"),
    h("div.row.spread", title, toggle),
    about,
    refusal,
    panels,
  );
}

function isEditable({ file }) {
  return live.overview.mayEdit && live.overview.catalog && /\.(json|ya?ml|csv)$/i.test(file);
}

function sourcesOf(details) {
  if (!isEditable(details)) return [];
  const { name, file, apiFile } = details;
  return [
    sourcePanel("Source", file, name),
    ...(apiFile && apiFile !== file ? [sourcePanel("Its API", apiFile, name)] : []),
  ];
}

function describe(details) {
  const { description, kind, api, isWrite, needsApproval, tags, file, state, cause, notices } = details;
  const traits = [kind, api && `API ${api}`, kind && (isWrite ? "Write" : "Read"), needsApproval && "Needs approval"];
  const warnings = details.warnings.filter((text) => !cause?.endsWith(text));
  return [
    description && h("p.prose", description),
    h(
      "div.row",
      [...traits.filter(Boolean), ...tags.map((tag) => `tag:${tag}`)].map((text) => badge("quiet", text)),
      h("code.muted", file),
    ),
    cause && state !== "errors" && notice(STATES[state].tone, "Inactive", cause),
    details.hidden.length > 0 && h("small", `An override hides from the model: ${details.hidden.join(", ")}`),
    details.fixed.length > 0 && h("small", `An override sets the value of: ${details.fixed.join(", ")}`),
    kind === "Python" && h("small", "It is code. Edit it in its module, and start again."),
    notices.map((text) => notice("info", "Reloading", text)),
    findingNotices({ ...details, warnings }),
  ];
}

/** A card that shows one of these panels, each {title, element}, at a time. */
function tabbed(panels) {
  const tabs = panels.map((panel) => button(panel.title, () => select(panel)));
  function select(chosen) {
    panels.forEach((panel, at) => {
      panel.element.hidden = panel !== chosen;
      tabs[at].ariaPressed = String(panel === chosen);
    });
  }
  select(panels[0]);
  return h(
    "section.card.stack",
    h("div.tabs", tabs),
    panels.map((panel) => panel.element),
  );
}
