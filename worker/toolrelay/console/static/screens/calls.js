// The latest calls, live.

import { get } from "../lib/api.js";
import { h, show, whenChanged } from "../lib/dom.js";
import { count, counted, duration, NOTHING, timeOfDay } from "../lib/format.js";
import { live, onBeat } from "../lib/live.js";
import { OUTCOMES } from "../lib/outcomes.js";
import { linkTo, rememberQuery } from "../lib/routes.js";
import { button, choice, empty, failed, field, heading, loading, outcomeBadge, table } from "../parts/basics.js";
import { keepCall } from "./call.js";

const COLUMNS = [
  { title: "Time", style: "short.muted.wide-only", cell: ({ line }) => timeOfDay(line.timestamp) },
  { title: "Function", cell: callLink },
  { title: "Outcome", cell: ({ line }) => outcomeBadge(line.outcome) },
  { title: "Tenant", style: "wide-only", cell: ({ line }) => line.tenant ?? line.user ?? NOTHING },
  { title: "Call id", style: "wide-only.muted", cell: ({ line }) => h("code", line.tool_call_id ?? NOTHING) },
  { title: "Duration", style: "short.number", cell: ({ line }) => duration(line.duration_ms) },
];

export function callsScreen(query, signal) {
  const form = filterForm(query, () => turnTo(null));
  const filters = () => Object.fromEntries(new FormData(form));
  const [list, paging, unlisted] = [
    h("div.card.flush.steady", loading("the calls")),
    h("div.more"),
    h("small", { role: "status" }),
  ];
  const unknown = button(
    "",
    () => {
      form.elements.outcome.value = "outcome_unknown";
      turnTo(null);
    },
    "primary.doubt",
  );
  const pause = button("Pause", () => {
    isPaused = !isPaused;
    show(pause, isPaused ? "Resume" : "Pause");
  });
  let [before, isPaused, lastRequest] = [null, false, 0];

  const draw = whenChanged(({ page, error, isFiltered }) => {
    if (error) show(list, failed("The calls cannot be loaded", { message: error }));
    else show(list, page.calls.length ? table(COLUMNS, page.calls) : noCalls(isFiltered));
    show(
      paging,
      before !== null && button("Back to the latest", () => turnTo(null)),
      page?.hasOlder && button("Older calls", () => turnTo(page.calls.at(-1).number)),
    );
  });

  async function load() {
    const [request, isFiltered] = [++lastRequest, Object.values(filters()).some(Boolean)];
    const loaded = await get("calls", { ...filters(), before: before ?? "" }).then(
      (page) => ({ page, isFiltered }),
      (error) => ({ error: error.message }),
    );
    if (request === lastRequest) draw(loaded);
  }

  function turnTo(number) {
    before = number;
    rememberQuery(filters());
    return load();
  }

  // Rows that moved under the pointer or the focus could not be opened.
  const isBeingRead = () => list.querySelector("a:hover, a:focus") || paging.matches(":focus-within");

  onBeat(signal, (overview) => {
    const doubts = overview.totals.outcome_unknown;
    show(unknown, `${count(doubts)} with unknown outcome`).hidden = !doubts;
    const why = "counted but not listed: a busy worker sends a sample, and the log level Release sends none.";
    show(unlisted, overview.unlisted > 0 && `${counted(overview.unlisted, "call")} ${why}`);
    if (!isPaused && before === null && !isBeingRead()) return load();
  });

  return h("div.stack", heading("Calls", unknown, pause), form, list, paging, unlisted);
}

function filterForm(query, oninput) {
  const text = (name, placeholder) => h("input", { type: "search", name, placeholder, value: query[name] });
  const outcomes = [["", "Any"], ["failed", "Any but ok"], ...OUTCOMES.map((outcome) => [outcome, outcome])];
  return h(
    "form.cells",
    { role: "search", oninput, onsubmit: (event) => event.preventDefault() },
    field("Function", text("function", "Any")),
    field("Outcome", choice({ name: "outcome" }, outcomes, query.outcome)),
    field("Tenant", text("tenant", "Or user")),
    field("Id", text("id", "Of a call or message")),
  );
}

function callLink(call) {
  const href = linkTo("call", { number: call.number });
  return h("a", { href, onclick: () => keepCall(call) }, call.line.function || "(no name)");
}

function noCalls(isFiltered) {
  if (isFiltered) return empty("No call matches", "Loosen the filters, or wait: new calls appear by themselves.");
  const source = live.overview.broker ? `Send one to the queue ${live.overview.broker.queue}` : "Try a function";
  const link = h("a.button", { href: linkTo("functions") }, "See the functions");
  return empty(
    "No calls yet",
    `${source}, and it appears here. Calls from before the console started are in the log.`,
    link,
  );
}
