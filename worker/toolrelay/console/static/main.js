// The frame of the page: which screen is shown, what it is connected to, and whether that still answers.

import { h, show, whenChanged } from "./lib/dom.js";
import { count } from "./lib/format.js";
import { keepPolling, live, onBeat } from "./lib/live.js";
import { currentRoute, linkTo } from "./lib/routes.js";
import { badge, empty, failed, notice } from "./parts/basics.js";
import { callScreen } from "./screens/call.js";
import { callsScreen } from "./screens/calls.js";
import { deadScreen } from "./screens/dead.js";
import { functionScreen } from "./screens/function/page.js";
import { functionsScreen } from "./screens/functions.js";
import { newFunctionScreen } from "./screens/new-function.js";
import { overviewScreen } from "./screens/overview.js";

/** Each draws itself from its address's query, and stays fresh until the signal aborts. */
const SCREENS = new Map([
  ["", { title: "Overview", under: "", draw: overviewScreen }],
  ["calls", { title: "Calls", under: "calls", draw: callsScreen }],
  ["call", { title: "Call", under: "calls", draw: callScreen }],
  ["functions", { title: "Functions", under: "functions", draw: functionsScreen }],
  ["function", { title: "Function", under: "functions", draw: functionScreen }],
  ["new", { title: "New function", under: "functions", draw: newFunctionScreen }],
  ["dead", { title: "Dead queue", under: "dead", draw: deadScreen }],
]);
const NOT_FOUND = { title: "Not found", draw: () => empty("There is no such screen", "Pick one above.") };

const main = document.querySelector("main");
let visit;

function navigate() {
  const { screen, query } = currentRoute();
  const { title, under, draw } = SCREENS.get(screen) ?? NOT_FOUND;
  visit?.abort();
  visit = new AbortController();
  document.title = `${title} · toolrelay`;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = under !== undefined && link.getAttribute("href") === linkTo(under) ? "page" : null;
  }
  show(main, draw(query, visit.signal));
}

const showBanner = whenChanged(({ ownError, brokerError }) => {
  const banner = document.getElementById("banner");
  if (ownError) show(banner, notice("bad", "This page is out of date.", ownError));
  else if (brokerError)
    show(banner, notice("bad", "Not connected to the broker.", brokerError, "\nThe console keeps trying."));
  else show(banner);
});

const showRefusal = whenChanged((message) => show(main, failed("The console cannot be opened", { message })));

const showSource = whenChanged(({ broker, catalog, mayEdit, dead, isCutOff }) => {
  const [tone, state] = isCutOff ? ["bad", "Disconnected"] : ["good", broker ? "Connected" : "In process"];
  show(
    document.getElementById("source"),
    h("small.wide-only", { title: broker?.url }, broker?.queue ?? catalog),
    !mayEdit && badge("quiet", "Read-only"),
    badge(tone, state),
  );
  show(document.getElementById("dead-count"), count(dead)).hidden = !dead;
});

await keepPolling();
addEventListener("hashchange", () => {
  if (!live.overview) return;
  navigate();
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
});
onBeat(undefined, (overview) => {
  if (!overview) return showRefusal(live.error.message);
  showBanner({ ownError: live.error?.message, brokerError: overview.broker?.error });
  const { broker, catalog, mayEdit, dead } = overview;
  showSource({ broker, catalog, mayEdit, dead, isCutOff: Boolean(live.error || broker?.error) });
  if (!visit) navigate();
});
