// Follows /v1/live for as long as the page is in sight. EventSource cannot send a token, so this uses fetch.
import { askForToken, hasToken, read, request } from "./api.js";

const SILENCE_MS = 10_000; // a status comes every second
const FIRST_PAUSE_MS = 500;
const NOT_READY_MS = 1_000;
const LONGEST_PAUSE_MS = 8_000;

const next = (name) => new Promise((resolve) => document.addEventListener(name, resolve, { once: true }));
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export async function follow(listener, backlog) {
  let pause = FIRST_PAUSE_MS;
  for (;;) {
    while (document.hidden) await next("visibilitychange");
    try {
      if (await listener.isReady()) await listen(listener, backlog, () => (pause = FIRST_PAUSE_MS));
      else pause = NOT_READY_MS;
    } catch (error) {
      listener.onLoss(error);
      if (error.status === 401) {
        await askForToken(hasToken() ? "That token was not accepted." : "Enter this service's read or API token.");
        continue;
      }
    }
    await sleep(pause * (0.5 + Math.random())); // so that many pages do not all come back at once
    pause = Math.min(2 * pause, LONGEST_PAUSE_MS);
  }
}

/** Ends when the group fades away, or the tab is hidden: a browser has only six connections to a host, for all its tabs. */
async function listen({ onConnect, onEvent, onStatus }, backlog, onHealthy) {
  // Read afresh, since the server may have come back with another model.
  const { events } = await read(`v1/events?limit=${backlog}`);
  onConnect(events);
  const connection = new AbortController();
  const watch = () => setTimeout(() => connection.abort(), SILENCE_MS);
  let watchdog = watch();
  try {
    const headers = { "last-event-id": events.at(-1)?.sequence ?? -1 };
    for await (const { event, data } of messages(await request("v1/live", { headers, signal: connection.signal }))) {
      if (document.hidden) return;
      clearTimeout(watchdog);
      watchdog = watch();
      onHealthy();
      if (event === undefined) onEvent(JSON.parse(data));
      if (event !== "status") continue;
      const status = JSON.parse(data);
      if (status.dropped) return;
      onStatus(status);
    }
    throw new Error("the stream ended");
  } finally {
    clearTimeout(watchdog);
    connection.abort();
  }
}

async function* messages(answer) {
  const reader = answer.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const blocks = (rest + piece.value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) {
      yield Object.fromEntries(block.split("\n").map((line) => line.split(/: (.*)/s)));
    }
  }
}
