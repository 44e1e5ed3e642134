// The table of jobs. Filters, search and sorting work on the page's own copy.

import { rowsOf } from "./api.js";
import { $, LongList, el, setOptions } from "./dom.js";
import { cluster } from "./mirror.js";
import { STATES, count, length, link, moment, now, short, vnodesOf } from "./words.js";

const RANK = Object.fromEntries(Object.keys(STATES).map((state, rank) => [state, rank]));
const COLUMNS = [
  ["Id", job => job.number], ["Name", job => job.name], ["User", job => job.user], ["Queue", job => job.queue],
  ["State", job => RANK[job.state]], ["CPUs", job => job.cpus], ["Walltime", job => job.walltime],
  ["Since", job => -since(job)], ["Comment"],
];
const FILTERS = { running: "RESB", queued: "Q", held: "HW" };
const COMMENTS_MS = 3000;

const view = { states: "", column: 4, direction: 1, chosen: "" };
// The server words a comment only when asked, so just those in view are fetched.
let comments = new Map();
let fetched = { version: 0, at: 0 };
let commentsTimer;

const since = job => job.started || job.submitted;

function comment(job) {
  if (job.counts) return job.counts.replace("Expired", "Ended").toLowerCase().replace(/(\w+):(\d+)/g, "$2 $1,").slice(0, -1);
  const promise = job.state === "Q" && cluster.promises.get(job.id);
  const text = comments.get(job.id) ?? "";
  const [, placement] = /^Job run at .*? on (\(.*\))$/.exec(text) ?? [];
  if (placement) return `on ${[...vnodesOf(placement)].slice(0, 50).join(", ")}`;
  return (promise ? `Starts by ${moment(promise)}. ` : "") + text.replace(/^Not Running: /, "");
}

const list = new LongList($("jobs"), 26, job => [job, comment(job), length(now() - since(job)), job.id === view.chosen], buildRow);

function buildRow([job, text, age, chosen]) {
  return el("a", { className: `job-row${chosen ? " chosen" : ""}`, href: link("job", job.id) },
    [short(job.id), job.name, job.user, job.queue].map(cell => el("span", { title: cell }, cell)),
    el("span", { className: `state state-${job.state}` }, STATES[job.state]),
    [count(job.cpus), job.walltime ? length(job.walltime) : "–", age].map(cell => el("span", {}, cell)),
    el("span", { title: text }, text));
}

function wantComments() {
  const unseen = list.inView.some(job => !comments.has(job.id));
  if (!unseen && fetched.version === cluster.version) return;
  clearTimeout(commentsTimer);
  commentsTimer = setTimeout(async () => {
    fetched = { version: cluster.version, at: Date.now() };
    const ids = list.inView.map(job => job.id);
    const found = await rowsOf("jobs", "comment", ids).catch(() => []);
    comments = new Map([...ids.map(id => [id, ""]), ...found]);
    list.draw();
  }, unseen ? 80 : fetched.at + COMMENTS_MS - Date.now());
}

function matching() {
  const words = $("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const queue = $("queue-filter").value;
  const user = $("mine").checked && cluster.me.user;
  const found = [];
  for (const job of cluster.jobs.values()) {
    if (job.isSubjob || (queue && job.queue !== queue) || (user && job.user !== user)) continue;
    if (words.every(word => job.words.includes(word))) found.push(job);
  }
  return found;
}

export function drawQueue(chosen = view.chosen) {
  view.chosen = chosen;
  const queue = $("queue-filter").value;
  setOptions($("queue-filter"), [["", "all queues"], ...cluster.queues.map(name => [name, name])], cluster.queues.includes(queue) ? queue : "");
  const found = matching();
  for (const button of $("states").children) {
    const states = FILTERS[button.name];
    button.textContent = `${count(found.reduce((sum, job) => sum + states.includes(job.state), 0))} ${button.name}`;
    button.ariaPressed = view.states === states;
  }
  const jobs = view.states ? found.filter(job => view.states.includes(job.state)) : found;
  const key = COLUMNS[view.column][1];
  jobs.sort((a, b) => (key(a) < key(b) ? -view.direction : key(a) > key(b) ? view.direction : a.number - b.number));
  [...$("columns").children].forEach((button, at) => {
    button.textContent = COLUMNS[at][0] + (at !== view.column ? "" : view.direction > 0 ? " ↓" : " ↑");
  });
  $("shown").textContent = `${count(jobs.length)} ${jobs.length === 1 ? "job" : "jobs"}`;
  list.show(jobs, !cluster.version ? "Loading…" : cluster.jobs.size ? "No job matches." : "No jobs. Submit one with qsub.");
  wantComments();
}

function change(changes) {
  Object.assign(view, changes);
  $("jobs").scrollTop = 0;
  drawQueue();
}

$("states").append(...Object.entries(FILTERS).map(([name, states]) => (
  el("button", { name, onclick: () => change({ states: view.states === states ? "" : states }) }))));
$("columns").append(...COLUMNS.map(([, key], column) => (
  el("button", { disabled: !key, onclick: () => change({ column, direction: column === view.column ? -view.direction : 1 }) }))));
for (const id of ["search", "queue-filter", "mine"]) $(id).addEventListener("input", () => change({}));
$("jobs").addEventListener("scroll", wantComments);
