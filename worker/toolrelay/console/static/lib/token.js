// The token. It leaves the address, where a shared screen or a copied link would give it away.

const ASKING_MS = 500;

/** It takes the token's place in the address, and opens only the page's own files. */
const key = new URL(import.meta.url).pathname.split("/").at(-3);
const query = new URLSearchParams(location.search);
const tabs = new BroadcastChannel(key);

/** Null if a proxy adds it, or if the link was opened without it. */
export const token = query.get("token") ?? (query.has("key") ? (stored() ?? (await fromAnotherTab())) : null);

if (token) {
  tabs.onmessage = ({ data }) => data === null && tabs.postMessage(token);
  if (store()) history.replaceState(null, "", `?key=${key}${location.hash}`);
}

/** A link that is opened in a new tab starts with empty storage. */
function fromAnotherTab() {
  return new Promise((resolve) => {
    tabs.onmessage = ({ data }) => data && resolve(data);
    tabs.postMessage(null);
    setTimeout(resolve, ASKING_MS, null);
  });
}

function stored() {
  try {
    return sessionStorage.getItem(key);
  } catch {
    return null;
  }
}

/** Where storage is blocked, the token has to stay in the address, or a reload would lose it. */
function store() {
  try {
    sessionStorage.setItem(key, token);
    return true;
  } catch {
    return false;
  }
}
