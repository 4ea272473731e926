// Paints the micro-clusters on a canvas. As SVG, Plotly would need a node for each; as WebGL, eval().
import { colour, themed, titleOf } from "./look.js";

const LABELS = 30;
const LABEL_LENGTH = 24;

/** `xs` and `ys` are the dots' places in pixels, and `box` is the area within the axes. */
export function paint(canvas, box, plot, xs, ys, selected) {
  const context = canvas.getContext("2d");
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  context.scale(devicePixelRatio, devicePixelRatio);
  context.rect(box.left, box.top, box.width, box.height);
  context.clip();

  const groups = Map.groupBy(plot.cluster.keys(), (row) => plot.cluster[row]);
  const typical = plot.weight.reduce((sum, weight) => sum + weight, 0) / xs.length;
  const unit = Math.min(3.5, Math.max(1.2, 0.22 * Math.sqrt((box.width * box.height) / xs.length)));
  for (const [id, rows] of [...groups].sort(([a], [b]) => a - b)) {
    context.fillStyle = colour(id);
    context.globalAlpha = selected === null || id === selected ? 0.72 : 0.14;
    for (const row of rows) {
      const radius = unit * Math.min(2.2, 0.45 + 0.55 * Math.sqrt(plot.weight[row] / typical));
      context.beginPath();
      context.arc(xs[row], ys[row], radius, 0, 2 * Math.PI);
      context.fill();
    }
  }

  const labelled = plot.clusters.filter(({ id }) => groups.has(id)).sort((a, b) => b.weight - a.weight);
  const labels = labelled.slice(0, LABELS).map((cluster) => {
    const [id, name] = [cluster.id, titleOf(cluster, 1)];
    const rows = groups.get(id);
    const x = rows.reduce((sum, row) => sum + xs[row], 0) / rows.length;
    return { text: shortened(name ?? `${id}`), x, y: rows.reduce((top, row) => Math.min(top, ys[row]), Infinity) - 9 };
  });
  write(context, labels, getComputedStyle(canvas).fontFamily);
}

function shortened(text) {
  const letters = [...text];
  return letters.length > LABEL_LENGTH ? `${letters.slice(0, LABEL_LENGTH - 1).join("")}…` : text;
}

/** Leaves out a label that would cover an earlier one. */
function write(context, labels, family) {
  Object.assign(context, { globalAlpha: 1, font: `600 12px ${family}`, textAlign: "center", lineJoin: "round" });
  Object.assign(context, { lineWidth: 4, strokeStyle: themed("panel"), fillStyle: themed("text") });
  const written = [];
  for (const { text, x, y } of labels) {
    const half = context.measureText(text).width / 2 + 3;
    if (written.some((old) => Math.abs(old.x - x) < old.half + half && Math.abs(old.y - y) < 14)) continue;
    written.push({ x, y, half });
    context.strokeText(text, x, y);
    context.fillText(text, x, y);
  }
}
