// Asking the server. Whatever goes wrong becomes an error whose message says what to do.

import { currentView } from "./address.js";

const GONE = "The server does not answer. Run pcct review again, and open the new address that it prints.";
const WRONG_TOKEN =
  "This address has no valid token. Open the whole address that pcct review printed last, " +
  "or run pcct review again and open its new address.";
const FAULT = "The server met a fault, which its terminal shows. Run pcct review again, and open its new address.";

export function get(route, query = {}) {
  return request(`${route}?${new URLSearchParams(query)}`, { method: "GET" });
}

export function post(route, body = {}) {
  return request(route, { method: "POST", body: JSON.stringify(body) });
}

async function request(route, options) {
  const token = encodeURIComponent(currentView().token);
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  let response;
  let text;
  try {
    response = await fetch(`/api/${route}`, { ...options, headers });
    text = await response.text();
  } catch {
    throw new Error(GONE);
  }
  if (response.ok) return JSON.parse(text);
  const message = { 401: WRONG_TOKEN, 500: FAULT }[response.status] ?? text;
  throw Object.assign(new Error(message), { isRefusal: response.status === 400 });
}
