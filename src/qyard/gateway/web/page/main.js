// Signs in, and redraws the page whenever its copy of the cluster or its address changes.

import { session } from "./api.js";
import { chosen, drawDetail } from "./detail.js";
import { $, el } from "./dom.js";
import { cluster, follow } from "./mirror.js";
import { drawNodes } from "./nodes.js";
import { drawQueue } from "./queue.js";
import { drawTimeline } from "./timeline.js";
import { count } from "./words.js";

function drawHeader() {
  const sum = (objects, amount) => { let total = 0; for (const one of objects.values()) total += amount(one); return total; };
  const total = (figure, label, className = "") => el("span", { className }, el("b", { className }, figure), ` ${label}`);
  const cpus = sum(cluster.nodes, node => node.cpus);
  const running = sum(cluster.jobs, job => job.state === "R");
  const out = sum(cluster.nodes, node => /down|offline|Stale/.test(node.state));
  $("totals").replaceChildren(
    total(count(running), "running"),
    total(count(sum(cluster.jobs, job => job.state === "Q")), "queued"),
    total(`${Math.round((100 * sum(cluster.nodes, node => node.used)) / (cpus || 1))}%`, `of ${count(cpus)} CPUs`),
    total(count(cluster.nodes.size), `vnodes${out ? `, ${count(out)} out of service` : ""}`),
    cluster.server.scheduling === "False" ? total("", "scheduling is off", "problem") : "");
  $("user").textContent = cluster.me.user ?? "";
  $("server").textContent = cluster.server.id ?? "";
  Object.assign($("live"), { textContent: cluster.status.split(":")[0], title: cluster.status, className: cluster.status === "live" ? "done" : "problem" });
  document.title = cluster.version ? `${count(running)} running · ${cluster.server.id} · qyard` : "qyard";
}

function draw() {
  if ($("app").hidden) return;
  drawHeader();
  drawDetail();
  drawNodes();
  drawTimeline(chosen().id);
  drawQueue(chosen().id);
}

function askForToken(problem) {
  $("app").hidden = true;
  $("sign-in").hidden = false;
  $("sign-in-problem").textContent = problem;
  $("token").focus();
}

function signIn(token) {
  session.token = token;
  location.reload();
}

function start() {
  if (!session.token) return askForToken("");
  $("app").hidden = false;
  cluster.onChange = draw;
  draw();
  return follow();
}

session.onRefused = error => {
  session.token = "";
  askForToken(error.message);
};
$("sign-in").addEventListener("submit", event => {
  event.preventDefault();
  signIn($("token").value.trim());
});
$("sign-out").addEventListener("click", () => signIn(""));
addEventListener("hashchange", draw);
addEventListener("keydown", event => {
  if (event.key === "Escape" && chosen().id) location.hash = "";
});
setInterval(() => document.hidden || draw(), 30_000);
start();
