// An editor for one file of the catalog, which checks its text as it is typed.

import { get, post } from "../lib/api.js";
import { h, show, whenChanged } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { badge, button, notice } from "./basics.js";
import { confirm } from "./dialog.js";
import { findingNotices } from "./findings.js";

const TYPING_PAUSE_MS = 250;
const CONFLICT = 409;

/** The texts that are not saved, by file. They outlast a visit to another screen. */
const unsaved = new Map();
addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());

export const hasUnsavedText = (file) => unsaved.has(file);

/**
 * `opened` is {file, text, version}, where a new file has no version, and takes its name from `fileName()`.
 * `onSaved` gets the names of the file's functions, with any new ones first.
 */
export function editor(opened, { fileName = () => opened.file, onSaved }) {
  const [numbers, status] = [h("pre", { "aria-hidden": "true" }), h("span", { role: "status" })];
  const [findings, refusal] = [h("div.stack.tight"), h("div.stack.tight", { role: "alert" })];
  const saveButton = button("Save", save, "primary");
  const onscroll = () => (numbers.scrollTop = area.scrollTop);
  const area = h("textarea", {
    "aria-label": "The file's text",
    spellcheck: "false",
    wrap: "off",
    oninput,
    onscroll,
    onkeydown,
  });
  const number = whenChanged((lines) => show(numbers, Array.from({ length: lines }, (_, at) => at + 1).join("\n")));
  const draft = () => ({ file: fileName(), text: area.value, version: opened.version });
  let [timer, isChecking] = [null, false];

  function open(file, text = file.text) {
    opened = file;
    area.value = text;
    show(refusal);
    oninput();
  }

  function oninput() {
    const isSaved = Boolean(opened.version) && area.value === opened.text;
    if (isSaved) unsaved.delete(opened.file);
    else if (opened.version) unsaved.set(opened.file, { opened, text: area.value });
    number(area.value.split("\n").length);
    saveButton.disabled = isSaved;
    clearTimeout(timer);
    if (isSaved) report(badge("quiet", "Saved"));
    else timer = setTimeout(check, TYPING_PAUSE_MS);
  }

  function onkeydown(event) {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    saveButton.click();
  }

  /** One at a time, since an API with thousands of functions takes a while. */
  async function check() {
    if (isChecking) return;
    isChecking = true;
    const asked = draft();
    const verdict = await post("file/check", asked).then(describe, (error) => [
      null,
      notice("bad", "Error", error.message),
    ]);
    isChecking = false;
    if (saveButton.disabled) return;
    if (area.value === asked.text) report(...verdict);
    else await check();
  }

  function report(summary, notices) {
    show(status, summary);
    show(findings, notices);
  }

  async function save() {
    const asked = draft();
    try {
      const { version, names } = await post("file/save", asked);
      opened = { ...asked, version };
      show(refusal);
      oninput();
      await onSaved(names);
    } catch (error) {
      const canReload = error.status === CONFLICT && opened.version;
      show(
        refusal,
        notice("bad", "Not saved", error.message),
        canReload && h("div", button("Load it from disk", discard)),
      );
    }
  }

  async function discard() {
    const content = h("p", "Your text here is lost. Copy what you want to keep first.");
    if (!(await confirm({ title: `Load ${opened.file} from disk?`, content, yes: "Discard my text", tone: "bad" })))
      return;
    await get("file", { file: opened.file }).then(open, (error) =>
      show(refusal, notice("bad", "Not loaded", error.message)),
    );
  }

  /** Takes up a change on disk, unless something has been typed. */
  async function refresh() {
    const onDisk = await get("file", { file: opened.file }).catch(() => opened);
    if (onDisk.version !== opened.version && !hasUnsavedText(opened.file)) open(onDisk);
  }

  /** Scrolls to the first line with this word. */
  function reveal(word) {
    const lines = area.value.split("\n");
    const line = lines.findIndex((text) => text.split(/[^\w-]/).includes(word));
    area.scrollTop = (area.scrollHeight * (line - 2)) / lines.length;
  }

  const earlier = opened.version && unsaved.get(opened.file);
  open(earlier?.opened ?? opened, earlier?.text);
  const element = h(
    "div.stack.tight",
    h("div.editor", numbers, area),
    h("div.row", saveButton, status),
    refusal,
    findings,
  );
  return { element, refresh, check, reveal };
}

/** The badge and the notices for the answer of a check. */
function describe({ functions, findings }) {
  const errors = findings.flatMap((each) => each.errors).length;
  const notices = findings.map((each) => findingNotices(each, functions > 1 && each.name));
  return [errors ? badge("bad", counted(errors, "error")) : badge("good", "Valid, not saved yet"), notices];
}
