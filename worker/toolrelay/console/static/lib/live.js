// The overview, fetched each second. It is also the beat by which every screen stays fresh.

import { get } from "./api.js";

const INTERVAL_MS = 1000;
const beats = new EventTarget();

/** The last overview that came, and why the last request failed, if it did. */
export const live = { overview: null, error: null };

/** Resolves once the first request has ended. A hidden tab asks for nothing more. */
export async function keepPolling() {
  if (!document.hidden || !live.overview) {
    try {
      Object.assign(live, { overview: await get("overview"), error: null });
    } catch (error) {
      live.error = error;
    }
    beats.dispatchEvent(new Event("beat"));
  }
  setTimeout(keepPolling, INTERVAL_MS);
}

/** Runs `refresh` now and on each beat, until the signal aborts. A beat that comes while it still runs is skipped. */
export function onBeat(signal, refresh) {
  let isBusy = false;
  async function run() {
    if (isBusy) return;
    isBusy = true;
    try {
      await refresh(live.overview);
    } finally {
      isBusy = false;
    }
  }
  beats.addEventListener("beat", run, { signal });
  run();
}
