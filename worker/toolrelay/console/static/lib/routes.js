// The page's addresses, such as #/calls?outcome=timeout.

export function linkTo(screen, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  return `#/${screen}${given.size ? `?${given}` : ""}`;
}

export function currentRoute() {
  const [screen, query] = location.hash.slice(2).split("?");
  return { screen, query: Object.fromEntries(new URLSearchParams(query)) };
}

/** Keeps a screen's filters in its address, without drawing it again. */
export function rememberQuery(query) {
  history.replaceState(null, "", linkTo(currentRoute().screen, query));
}
