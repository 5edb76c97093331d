// The overview: the fleet's last two minutes, its workers, and what holds calls up.

import { h, show, whenChanged } from "../lib/dom.js";
import { count, counted, duration, NOTHING, rate, sum } from "../lib/format.js";
import { onBeat } from "../lib/live.js";
import { aboutOutcome } from "../lib/outcomes.js";
import { linkTo } from "../lib/routes.js";
import { badge, card, heading, notice, table } from "../parts/basics.js";
import { chart } from "../parts/chart.js";

const RATE_SECONDS = 5;
const SHADES = 4;

export function overviewScreen(_query, signal) {
  const [speed, failures, unknown, backlog] = [
    figure("Calls a second", linkTo("calls")),
    figure("Not ok", linkTo("calls", { outcome: "failed" })),
    figure("Outcome unknown", linkTo("calls", { outcome: "outcome_unknown" })),
    figure("Backlog"),
  ];
  const hint = notice(
    "info",
    "No calls yet.",
    "Send one, or ",
    h("a", { href: linkTo("functions") }, "try a function"),
    ".",
  );
  const noWorker = notice("warn", "No worker answers.", "Calls wait until you start one with toolrelay run.");
  const calls = chart({ title: "Calls a second", format: count, isStacked: true });
  const latency = chart({ title: "Latency", format: duration });
  const depth = chart({ title: "Backlog", format: count });
  const [workers, waiting, breakers] = [
    section("Workers", workerTable),
    section("Waiting", waitingTable),
    section("Open breakers", breakerTable),
  ];

  onBeat(signal, (overview) => {
    const { seconds, totals, broker } = overview;
    const [times, total] = [seconds.map((each) => each.time), sum(Object.values(totals))];
    const recent = sum(seconds.slice(-RATE_SECONDS).flatMap((each) => Object.values(each.outcomes)));
    const series = (name, tone, key) => ({ name, tone, values: seconds.map((each) => each[key]) });
    const doubts = totals.outcome_unknown ?? 0;

    speed.update(rate(recent / RATE_SECONDS), `${count(total)} since the console started`);
    failures.update(count(total - (totals.ok ?? 0)), `of ${counted(total, "call")}`);
    unknown.update(count(doubts), doubts ? "Check these at the API" : "None seen", doubts > 0);
    const inWorkers = sum(overview.workers.map((worker) => worker.waiting));
    backlog.update(
      count(broker && overview.queued === null ? null : overview.queued + inWorkers),
      backlogNote(overview, inWorkers),
    );
    noWorker.hidden = overview.workers.length > 0 || !broker || Boolean(broker.error);
    hint.hidden = total > 0 || Boolean(broker?.error) || !noWorker.hidden;
    calls.update(times, outcomeSeries(seconds));
    latency.update(times, [series("median", "info", "p50"), series("p99", "warn", "p99")]);
    depth.update(times, [
      ...(broker ? [series("queued", "info", "queued")] : []),
      series("in workers", "warn", "waiting"),
    ]);
    const ifKnown = (rows) => (broker?.error && !rows.length ? null : rows);
    workers.update(ifKnown(overview.workers));
    waiting.update(ifKnown(overview.waiting));
    breakers.update(ifKnown(overview.breakers));
  });

  return h(
    "div.stack",
    heading("Overview"),
    noWorker,
    hint,
    h("div.cells", speed.element, failures.element, unknown.element, backlog.element),
    calls.element,
    h("div.columns", latency.element, depth.element),
    workers.element,
    h("div.columns", waiting.element, breakers.element),
  );
}

function figure(label, href) {
  const [value, note] = [h("strong"), h("small")];
  const element = h(`${href ? "a" : "div"}.card.figure`, { href }, h("span", label), value, note);
  function update(valueText, noteText, isAlarming = false) {
    show(value, valueText).classList.toggle("doubt", isAlarming);
    show(note, noteText);
  }
  return { element, update };
}

function backlogNote({ broker, queued, parked }, inWorkers) {
  if (!broker) return "Calls that wait their turn";
  if (queued === null) return "The queue has not been read";
  return `${count(queued)} queued${parked ? ` (${count(parked)} parked)` : ""}, ${count(inWorkers)} in workers`;
}

function section(title, draw) {
  const body = h("div");
  const update = whenChanged((rows) => show(body, rows ? draw(rows) : h("p.muted", "Unknown without the broker.")));
  return { element: card(title, body), update };
}

function outcomeSeries(seconds) {
  const seen = seconds.flatMap((each) => Object.keys(each.outcomes)).sort();
  const names = [...new Set(["ok", ...seen])];
  const tones = names.map((name) => aboutOutcome(name).tone);
  const shade = (at) => tones.slice(0, at).filter((tone) => tone === tones[at]).length % SHADES;
  return names.map((name, at) => ({
    name,
    tone: `${tones[at]}.shade-${shade(at)}`,
    values: seconds.map((each) => each.outcomes[name] ?? 0),
  }));
}

function workerTable(workers) {
  if (!workers.length) return h("p.muted", "None answers.");
  const revisions = new Set(workers.filter((each) => !each.isThisProcess).map((each) => each.revision));
  const revision = (worker) => [h("code", worker.revision), revisions.size > 1 && [" ", badge("warn", "mixed")]];
  const columns = [
    { title: "Worker", cell: (worker) => [worker.name, worker.isThisProcess && [" ", badge("quiet", "this process")]] },
    { title: "Catalog", style: "unbroken", cell: revision },
    { title: "Active functions", style: "number.wide-only", cell: (worker) => count(worker.functions) },
    { title: "Waiting", style: "number.wide-only", cell: (worker) => count(worker.waiting) },
    { title: "Running", style: "number", cell: (worker) => `${count(worker.running)} / ${count(worker.concurrency)}` },
  ];
  return table(columns, workers);
}

function waitingTable(rows) {
  if (!rows.length) return h("p.muted", "No call is held up by a limit, a breaker or a full worker.");
  const columns = [
    { title: "API or function", cell: (row) => [waiter(row), h("small", `Because ${row.reason}`)] },
    { title: "Tenant", cell: (row) => row.tenant ?? NOTHING },
    { title: "Calls", style: "number", cell: (row) => count(row.calls) },
  ];
  return table(columns, rows);
}

function waiter({ api, functions }) {
  const others = functions.filter((name) => name !== api);
  return [api ?? "Large messages", others.length > 0 && h("span.muted", ` · ${others.join(", ")}`)];
}

function breakerTable(rows) {
  if (!rows.length) return h("p.muted", "Every breaker is closed.");
  const columns = [
    { title: "Function", cell: (row) => h("a", { href: linkTo("calls", { function: row.function }) }, row.function) },
    { title: "Tenant", cell: (row) => row.tenant ?? NOTHING },
    {
      title: "Its calls",
      style: "number",
      cell: (row) => (row.isBlip ? badge("warn", "wait") : badge("bad", "are refused")),
    },
  ];
  return table(columns, rows);
}
