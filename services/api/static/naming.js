// The form that names a cluster.
import { askForToken, request } from "./api.js";
import { $ } from "./dom.js";

const [input, note] = [$("#name"), $("#name-note")];
let shown = {};

export function watchNaming() {
  $("#naming").addEventListener("submit", (event) => {
    event.preventDefault();
    save(shown.id, input.value.trim() || null);
  });
}

/** Leaves the field alone while nothing has changed, since someone may be typing in it. */
export function showName({ id, name }, canChange) {
  if (id !== shown.id) note.textContent = "";
  if (id !== shown.id || name !== shown.name) input.value = name ?? "";
  shown = { id, name };
  $("#naming").hidden = !canChange;
}

async function save(id, name) {
  note.textContent = "Saving…";
  try {
    const headers = { "content-type": "application/json" };
    await request(`v1/clusters/${id}/name`, { method: "PUT", headers, body: JSON.stringify({ name }) });
    note.textContent = "Saved";
  } catch (error) {
    note.textContent = `Not saved: ${error.message}`;
    const lacksRight = error.status === 401 || error.status === 403;
    if (lacksRight && (await askForToken("Naming a cluster needs the API token."))) await save(id, name);
  }
}
