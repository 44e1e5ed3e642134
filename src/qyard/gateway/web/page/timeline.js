// Reservations, promised starts and running jobs, a lane for each. Dragging a reservation drafts a change to it.

import { $, LongList, el } from "./dom.js";
import { cluster } from "./mirror.js";
import { RESERVATION_STATES, clock, count, day, link, moment, now, short } from "./words.js";

const DAY = 86400;
// For each span: the seconds between two ticks, and those to which a drag snaps.
const SCALES = { 3600: [600, 60], 21600: [3600, 300], 43200: [7200, 300], 172800: [21600, 900], 604800: [DAY, 3600], 2419200: [4 * DAY, 3600] };

// `draft` is {id, start, end}: times that have been chosen for a reservation and not yet asked for.
export const timeline = { draft: null, onDraft() {} };
let range = {};
let chosen = "";
let dragging = false;

const list = new LongList($("lanes"), 22, lane => [lane, range, lane.id === chosen], buildLane);
const percent = time => `${(100 * (time - range.from)) / range.span}%`;

function measure() {
  const span = Number($("span").value);
  const [tick, snap] = SCALES[span];
  const zone = new Date().getTimezoneOffset() * 60;
  const from = Math.floor((now() - zone - tick / 2) / tick) * tick + zone;
  range = { from, span: span + tick, tick, snap };
}

function lanes() {
  const reservations = cluster.reservations.map(({ id, name, user, state, start, end, cpus }) => ({
    kind: "reservation", id, name: name === "NULL" ? user : name, start, end, cpus, about: RESERVATION_STATES[state],
    look: "25".includes(state) ? "reserved" : "reserved pending",
    ...(timeline.draft?.id === id && { ...timeline.draft, look: "reserved pending", about: "not applied yet" }),
  }));
  const lane = ({ id, name, user, cpus, walltime }, start, look) => (
    { kind: "job", id, name, cpus, start, end: walltime ? start + walltime : null, look, about: user });
  const promised = [], running = [];
  for (const [id, start] of cluster.promises) {
    const job = cluster.jobs.get(id);
    if (job && "QB".includes(job.state)) promised.push(lane(job, start, "promised"));
  }
  for (const job of cluster.jobs.values()) if ("RE".includes(job.state)) running.push(lane(job, job.started, "running"));
  const byStart = (a, b) => a.start - b.start;
  return [...reservations.sort(byStart), ...promised.sort(byStart), ...running.sort((a, b) => b.cpus - a.cpus || byStart(a, b))];
}

function place(bar, start, end) {
  const last = range.from + range.span;
  const left = Math.max(start, range.from), right = Math.min(end ?? last, last);
  Object.assign(bar.style, { left: percent(left), width: percent(range.from + Math.max(0, right - left)) });
}

function buildLane([lane, , isChosen]) {
  const times = `${moment(lane.start)} – ${lane.end ? moment(lane.end) : "no walltime"}`;
  const bar = el("div", { className: `span ${lane.look}${lane.end ? "" : " endless"}`, title: `${lane.id}: ${times}, ${lane.about}` },
    el("span", {}, lane.about));
  place(bar, lane.start, lane.end);
  if (lane.kind === "reservation") {
    bar.append(el("div", { className: "grip start" }), el("div", { className: "grip end" }));
    bar.addEventListener("pointerdown", event => drag(event, bar, lane));
  }
  const later = lane.start >= range.from + range.span && el("span", { className: "beyond" }, `${moment(lane.start)} →`);
  return el("a", { className: `lane${isChosen ? " chosen" : ""}`, href: link(lane.kind, lane.id), draggable: false },
    el("span", { className: "name" }, el("span", { className: "faint" }, short(lane.id)), ` ${lane.name}`),
    el("span", { className: "cpus faint" }, count(lane.cpus)),
    el("div", { className: "track" }, later || bar));
}

function drag(down, bar, lane) {
  if (down.button) return;
  const grip = down.target.classList;
  const perPixel = range.span / bar.parentElement.clientWidth;
  const snapped = time => Math.round(time / range.snap) * range.snap;
  let draft = null;
  dragging = true;
  bar.setPointerCapture(down.pointerId);
  bar.onpointermove = ({ clientX }) => {
    if (!draft && Math.abs(clientX - down.clientX) < 3) return;
    const shift = (clientX - down.clientX) * perPixel;
    let { start, end } = lane;
    if (grip.contains("end")) end = Math.max(snapped(end + shift), start + range.snap);
    else if (grip.contains("start")) start = Math.min(snapped(start + shift), end - range.snap);
    else [start, end] = [snapped(start + shift), snapped(start + shift) + end - start];
    draft = { id: lane.id, start, end };
    bar.firstChild.textContent = `${moment(start)} – ${moment(end)}`;
    place(bar, start, end);
  };
  bar.onlostpointercapture = () => {
    dragging = false;
    bar.onpointermove = null;
    if (draft) timeline.onDraft(draft);
  };
}

export function drawTimeline(id = chosen) {
  chosen = id;
  if (dragging) return;
  measure();
  const ticks = [];
  for (let time = range.from; time < range.from + range.span; time += range.tick) {
    ticks.push(el("span", { style: { left: percent(time) } }, range.tick >= DAY || clock(time) === "00:00" ? day(time + 3600) : clock(time)));
  }
  $("axis").replaceChildren(el("b", {}, "CPUs"), el("div", {}, ticks));
  $("lanes").style.setProperty("--now", percent(now()));
  $("lanes").style.setProperty("--tick", percent(range.from + range.tick));
  list.show(lanes(), cluster.version ? "Nothing is running, promised or reserved." : "Loading…");
}

$("span").addEventListener("change", () => drawTimeline());
