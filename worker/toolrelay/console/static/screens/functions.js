// The catalog, as a list to search.

import { get } from "../lib/api.js";
import { h, show } from "../lib/dom.js";
import { count, counted, NOTHING } from "../lib/format.js";
import { live, onBeat } from "../lib/live.js";
import { linkTo, rememberQuery } from "../lib/routes.js";
import { badge, button, choice, empty, failed, heading, loading, table } from "../parts/basics.js";
import { STATES, stateBadge } from "./function/state.js";

const PAGE_SIZE = 100;
const COLUMNS = [
  { title: "Function", cell: (each) => [functionLink(each), each.description && h("small", each.description)] },
  { title: "API", style: "wide-only", cell: (each) => each.api ?? NOTHING },
  { title: "Kind", style: "wide-only.narrow", cell: (each) => each.kind ?? NOTHING },
  { title: "File", style: "wide-only.muted", cell: (each) => h("code", each.file.split("/").slice(-2).join("/")) },
  {
    title: "Warnings",
    style: "wide-only.number",
    cell: (each) => each.warningCount > 0 && badge("warn", each.warningCount),
  },
  { title: "State", style: "narrow", cell: (each) => stateBadge(each.state) },
];

export function functionsScreen(query, signal) {
  const states = [["", "Any state"], ...Object.entries(STATES).map(([state, { text }]) => [state, text])];
  const placeholder = "Search names, descriptions, APIs, tags and files";
  const search = h("input.grow", { type: "search", "aria-label": "Search", placeholder, value: query.search, oninput });
  const state = choice({ "aria-label": "State", oninput }, states, query.state);
  const [list, paging, summary] = [
    h("div.card.flush", loading("the functions")),
    h("div.more"),
    h("span.muted", { role: "status" }),
  ];
  let [functions, loadedRevisions, shown] = [null, null, PAGE_SIZE];

  function oninput() {
    shown = PAGE_SIZE;
    rememberQuery({ search: search.value, state: state.value });
    if (functions) draw();
  }

  function showMore() {
    shown += PAGE_SIZE;
    draw();
    list.querySelectorAll("a")[shown - PAGE_SIZE].focus();
  }

  function draw() {
    const found = matching(functions, search.value, state.value);
    const active = functions.filter((each) => each.state === "active").length;
    const matches = found.length < functions.length ? `${count(found.length)} of ` : "";
    show(summary, `${matches}${counted(functions.length, "function")}, ${count(active)} active`);
    show(list, found.length ? table(COLUMNS, found.slice(0, shown)) : noFunctions(functions.length > 0));
    show(paging, found.length > shown && button("Show more", showMore));
  }

  onBeat(signal, async (overview) => {
    const revisions = [...new Set(overview.workers.map((worker) => worker.revision))].join();
    if (revisions === loadedRevisions) return;
    try {
      functions = (await get("functions")).map(withSearchText);
      loadedRevisions = revisions;
      draw();
    } catch (error) {
      if (!functions) show(list, failed("The functions cannot be loaded", error));
    }
  });

  return h(
    "div.stack",
    heading("Functions", summary, newFunctionLink()),
    h("div.row", { role: "search" }, search, state),
    list,
    paging,
  );
}

function withSearchText(each) {
  return {
    ...each,
    searchText: [each.name, each.description, each.api, each.file, ...each.tags].join("\n").toLowerCase(),
  };
}

/** Those with every word. A name that is exactly the search comes first, then names that hold it. */
function matching(functions, search, state) {
  const wanted = search.trim().toLowerCase();
  const words = wanted.split(/\s+/);
  const rank = ({ name }) => (name?.toLowerCase() === wanted ? 0 : name?.toLowerCase().includes(wanted) ? 1 : 2);
  const found = functions.filter(
    (each) => (!state || each.state === state) && words.every((word) => each.searchText.includes(word)),
  );
  return wanted ? found.sort((one, other) => rank(one) - rank(other)) : found;
}

function functionLink({ key, name, file }) {
  return h("a", { href: linkTo("function", { key }) }, name || file);
}

function newFunctionLink() {
  const { mayEdit, catalog } = live.overview;
  return mayEdit && catalog && h("a.button.primary", { href: linkTo("new") }, "New function");
}

function noFunctions(hasAny) {
  if (hasAny) return empty("No function matches", "Try fewer words, or another state.");
  return empty(
    "The catalog is empty",
    "Write a function file, or bring in a whole API with toolrelay import.",
    newFunctionLink(),
  );
}
