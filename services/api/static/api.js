// Requests to the API. The token goes in a header, never in a URL.
import { $ } from "./dom.js";

const KEY = "d3cas-token";
const ANSWER_MS = 15_000;
let asking = null;

export class Refusal extends Error {
  constructor(status, detail) {
    super(typeof detail === "string" ? detail : `the server answered ${status}`);
    this.status = status;
  }
}

export const hasToken = () => sessionStorage.getItem(KEY) !== null;

export const chosenGroup = () => new URLSearchParams(location.search).get("group") || null;

/** Asks about the chosen group, if there is one. */
export function request(path, options) {
  const url = new URL(path, location.origin + location.pathname);
  if (chosenGroup() !== null) url.searchParams.set("group", chosenGroup());
  return send(url, options);
}

async function send(path, { headers, ...options } = {}) {
  // The first header keeps the browser's own password dialog away.
  const own = { "x-requested-with": "fetch" };
  if (hasToken()) own.authorization = `Bearer ${sessionStorage.getItem(KEY)}`;
  const answer = await fetch(path, { signal: AbortSignal.timeout(ANSWER_MS), ...options, headers: { ...own, ...headers } });
  if (answer.ok) return answer;
  throw new Refusal(answer.status, (await answer.json().catch(() => ({}))).detail);
}

export const read = async (path) => (await request(path)).json();
export const readOfAll = async (path) => (await send(path)).json();

export function postCommand() {
  const token = hasToken() ? ' -H "Authorization: Bearer $D3CAS_API_TOKEN"' : "";
  return `curl ${new URL("v1/points", location)}${token} --data-binary @points.csv`;
}

/** Resolves to whether a token was given. */
export function askForToken(why) {
  const dialog = $("#token-dialog");
  return (asking ??= new Promise((resolve) => {
    $("#token-why").textContent = why;
    dialog.returnValue = "";
    dialog.onclose = () => {
      if (dialog.returnValue) sessionStorage.setItem(KEY, $("#token").value.trim());
      $("#token").value = "";
      asking = null;
      resolve(Boolean(dialog.returnValue));
    };
    dialog.showModal();
  }));
}

/** Runs a task once at a time. Calls that come meanwhile become one more run, so none can pile up. */
export function coalesced(task) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted) {
        wanted = false;
        await task();
      }
    } finally {
      running = false;
    }
  };
}
