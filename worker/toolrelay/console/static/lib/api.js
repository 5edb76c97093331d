// Requests to the console's server. A failure throws an Error whose message is for a person, with its `status`.

import { token } from "./token.js";

const headers = token ? { Authorization: `Bearer ${token}` } : {};

export function get(path, query = {}) {
  return request(`api/${path}?${new URLSearchParams(query)}`, { headers });
}

export function post(path, body = {}) {
  const options = { method: "POST", headers: { ...headers, "Content-Type": "application/json" } };
  return request(`api/${path}`, { ...options, body: JSON.stringify(body) });
}

async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    const doubt = options.method ? "If you asked for a change, check whether it was made." : "";
    throw new Error(`The console's server does not answer. Check that it is still running. ${doubt}`.trim());
  });
  if (response.ok) return response.json();
  throw Object.assign(new Error((await response.text()).trim()), { status: response.status });
}
