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

export async function request(path, { headers, ...options } = {}) {
  // The first header keeps the browser's own password dialog away.
  const own = { "x-requested-with": "fetch" };
  if (hasToken()) own.authorization = `Bearer ${sessionStorage.getItem(KEY)}`;
  const answer = await fetch(path, { signal: AbortSignal.timeout(ANSWER_MS), ...options, headers: { ...own, ...headers } });
  if (answer.ok) return answer;
  throw new Refusal(answer.status, (await answer.json().catch(() => ({}))).detail);
}

export const read = async (path) => (await request(path)).json();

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
