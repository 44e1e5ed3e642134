// The map of vnodes: a square for each, in a block for each placement set.

import { $, el, setOptions } from "./dom.js";
import { cluster, groupBy } from "./mirror.js";
import { count, link } from "./words.js";

const KINDS = { idle: "idle", part: "part used", running: "full", reserved: "reserved", offline: "offline", down: "down" };
const MARGIN = 12, GUTTER = 14, HEADING = 19, LEAST_BLOCK = 76;
const natural = new Intl.Collator([], { numeric: true }).compare;
const box = $("map");
const canvas = box.querySelector("canvas");

let layout = { blocks: [] };
let marked = new Set();
let order = { nodes: null, size: 0, ids: [] };

function kindOf({ state, used }) {
  if (/down|Stale/.test(state)) return "down";
  if (state.includes("offline")) return "offline";
  if (/job-/.test(state)) return "running";
  return state.includes("resv") ? "reserved" : used ? "part" : "idle";
}

// A vnode with several values is in several sets. Those with none come last.
function sets() {
  if (order.nodes !== cluster.nodes || order.size !== cluster.nodes.size || !order.ids.every(id => cluster.nodes.has(id))) {
    order = { nodes: cluster.nodes, size: cluster.nodes.size, ids: [...cluster.nodes.keys()].sort(natural) };
  }
  const found = new Map();
  for (const id of order.ids) {
    const node = cluster.nodes.get(id);
    for (const value of node.group.split(",")) (found.get(value) ?? found.set(value, []).get(value)).push(node);
  }
  return [...found].sort(([a], [b]) => !a - !b || natural(a, b));
}

function title(value) {
  if (value || !cluster.groupBy) return value || "all vnodes";
  return cluster.scheduler.only_explicit_psets === "True" ? "in no set" : "unset";
}

function arrange(groups, width, step, across) {
  const blockWidth = (width - 2 * MARGIN + GUTTER) / across - GUTTER;
  const columns = Math.max(1, Math.floor(blockWidth / step));
  let top = 0, bottom = 0;
  const blocks = groups.map(([value, nodes], at) => {
    if (at % across === 0) top = bottom;
    const height = HEADING + Math.ceil(nodes.length / columns) * step + 7;
    bottom = Math.max(bottom, top + height);
    return { value, nodes, height, left: Math.round(MARGIN + (at % across) * (blockWidth + GUTTER)), top };
  });
  return { blocks, step, columns, blockWidth, height: bottom };
}

// The largest squares at which everything is in view, or else small ones and a scroll bar.
function fit(groups, width, height) {
  const most = Math.max(1, Math.min(groups.length, Math.floor((width - MARGIN) / (LEAST_BLOCK + GUTTER))));
  let best;
  for (const step of [34, 28, 24, 21, 18, 16, 14, 12, 10, 8, 7, 6, 5]) {
    const tries = Array.from({ length: most }, (_, at) => arrange(groups, width, step, at + 1));
    best = tries.reduce((a, b) => (b.height < a.height ? b : a));
    if (best.height <= height) break;
  }
  return best;
}

export function drawNodes(chosen = marked) {
  const isNew = [...chosen].join() !== [...marked].join();
  marked = chosen;
  setOptions($("group-by"), [...cluster.groupings.map(name => [name, name]), ["", "nothing"]], cluster.groupBy ?? "");
  const width = box.clientWidth;
  if (!width) return;
  layout = fit(sets(), width, box.clientHeight);
  const scale = Math.min(devicePixelRatio, 30000 / Math.max(1, layout.height));
  Object.assign(canvas, { width: width * scale, height: layout.height * scale });
  Object.assign(canvas.style, { width: `${width}px`, height: `${layout.height}px` });
  const pen = canvas.getContext("2d");
  pen.scale(scale, scale);
  const style = getComputedStyle(box);
  const colours = Object.fromEntries([...Object.keys(KINDS), "text", "faint"].map(name => [name, style.getPropertyValue(`--${name}`)]));
  for (const block of layout.blocks) drawBlock(pen, colours, block);
  const first = isNew && layout.blocks.find(block => block.nodes.some(node => marked.has(node.id)));
  if (first && (first.top < box.scrollTop - first.height || first.top > box.scrollTop + box.clientHeight - HEADING)) box.scrollTop = first.top;
}

function drawBlock(pen, colours, { value, nodes, left, top }) {
  const { step, columns, blockWidth } = layout;
  const size = step - (step > 20 ? 3 : step > 9 ? 2 : 1);
  const cpus = nodes.reduce((sum, node) => sum + node.cpus, 0);
  const used = nodes.reduce((sum, node) => sum + node.used, 0);
  Object.assign(pen, { font: "600 12px system-ui", fillStyle: colours.text, strokeStyle: colours.text, lineWidth: step > 9 ? 2 : 1 });
  const name = title(value).slice(0, Math.max(4, (blockWidth - 36) / 7));
  pen.fillText(name, left, top + 13);
  const after = left + pen.measureText(name).width + 6;
  Object.assign(pen, { font: "11px system-ui", fillStyle: colours.faint });
  if (cpus) pen.fillText(`${Math.round((100 * used) / cpus)}%`, after, top + 13);
  nodes.forEach((node, at) => {
    const x = left + (at % columns) * step, y = top + HEADING + Math.floor(at / columns) * step;
    pen.fillStyle = colours[kindOf(node)];
    pen.fillRect(x, y, size, size);
    if (marked.has(node.id)) pen.strokeRect(x, y, size, size);
  });
}

function nodeAt({ offsetX, offsetY }) {
  const { blocks, step, columns } = layout;
  for (const { nodes, left, top } of blocks) {
    const column = Math.floor((offsetX - left) / step), row = Math.floor((offsetY - top - HEADING) / step);
    if (column >= 0 && column < columns && row >= 0 && nodes[row * columns + column]) return nodes[row * columns + column];
  }
  return null;
}

canvas.addEventListener("pointermove", event => {
  const node = nodeAt(event);
  canvas.style.cursor = node ? "pointer" : "";
  $("tip").hidden = !node;
  if (!node) return;
  $("tip").textContent = `${node.id}: ${node.state}\n${count(node.used)} of ${count(node.cpus)} CPUs in use`;
  Object.assign($("tip").style, { left: `${event.clientX + 12}px`, top: `${event.clientY + 14}px` });
});
canvas.addEventListener("pointerleave", () => ($("tip").hidden = true));
canvas.addEventListener("click", event => {
  const node = nodeAt(event);
  if (node) location.hash = link("node", node.id);
});
$("group-by").addEventListener("change", event => groupBy(event.target.value));
$("node-legend").append(...Object.entries(KINDS).map(([kind, text]) => el("span", { className: `key ${kind}` }, text)));
new ResizeObserver(() => drawNodes()).observe(box);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawNodes());
