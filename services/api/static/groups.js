// Which group the page shows. It is in the address, and a change loads the page afresh, so nothing of the last stays.
import { chosenGroup, postCommand, read, readOfAll } from "./api.js";
import { $, setText } from "./dom.js";
import { counted } from "./format.js";
import { addressOf, showPicker } from "./picker.js";
import { showStatus } from "./vitals.js";

let shown; // a name, null for a stream without groups, or undefined while there is nothing to show

/** Chooses the busiest group unless the address names one. Resolves to whether there is a model to follow. */
export async function settleGroup() {
  const { group_by: field, count, groups } = await readOfAll("v1/groups?limit=1");
  const name = field === null ? null : (chosenGroup() ?? groups[0]?.group ?? null);
  if (name !== chosenGroup()) history.replaceState(null, "", addressOf(name));
  const isThere = field === null || (name !== null && (await exists()));
  const before = shown;
  shown = isThere ? name : undefined;
  if (before !== undefined && before !== shown) location.reload();

  document.title = name === null ? "d3cas" : `${name} · d3cas`;
  showPicker(field, name);
  $("main").hidden = !isThere;
  $("#no-group").hidden = isThere;
  if (!isThere) {
    showAbsence(field, name, count);
    showStatus({ ...(await readOfAll("v1/status")), points_seen: 0 });
  }
  return isThere;
}

async function exists() {
  try {
    return Boolean(await read("v1/status"));
  } catch (error) {
    if (error.status === 404) return false;
    throw error;
  }
}

function showAbsence(field, name, count) {
  const why = `Each value of “${field}” gets its own clusters. Send some points, and the busiest group will show here.`;
  const gone = "It has faded away, or has had no points yet. It will show here when some arrive.";
  setText($("#no-group h2"), name === null ? "No groups yet" : `There is no group “${name}”`);
  setText($("#no-group p"), name === null ? why : gone);
  setText($("#no-group pre"), `# With a column for ${JSON.stringify(field)}\n${postCommand()}`);
  $("#no-group pre").hidden = name !== null;
  $("#no-group a").hidden = !count;
}

export function showWaiting({ points_waiting: points }) {
  $("#waiting").hidden = !points;
  if (points) setText($("#waiting"), `${counted(points, "new point waits", "new points wait")} for this group's turn`);
}
