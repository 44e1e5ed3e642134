// The panel for the job, node or reservation that the address names.

import { Refusal, call, get, rowsOf } from "./api.js";
import { $, el } from "./dom.js";
import { cluster } from "./mirror.js";
import { drawNodes } from "./nodes.js";
import { drawTimeline, timeline } from "./timeline.js";
import { RESERVATION_STATES, STATES, link, moment, short, vnodesOf } from "./words.js";

const TIMES = /^([cmqse]time|obittime|history_timestamp|Execution_Time|reserve_(start|end)|last_\w+_time|estimated\.start_time)$/;
const STARTS = { promised: "It is promised a start by", estimated: "It should start by about", earliest: "It is not expected to start before" };
const REFRESH_MS = 3000;
const WHY_MS = 30_000;
const MOST_LISTED = 100;
const VIEWS = { job: jobView, node: nodeView, reservation: reservationView };

// What is in the panel: `parts` are the elements that outlive a refresh, since the user may be busy in them.
let open = null;

export function chosen() {
  const [[kind, id] = []] = new URLSearchParams(location.hash.slice(1));
  return Object.hasOwn(VIEWS, kind) && id ? { kind, id } : { kind: "", id: "" };
}

const pathOf = (kind, id) => `${kind}s/${encodeURIComponent(id)}`;
const section = (title, ...content) => [el("h3", {}, title), ...content.flat()];
const badge = state => el("span", { className: `state state-${state}` }, STATES[state]);
const flatten = object => Object.entries(object).flatMap(([name, value]) => (
  typeof value === "object" ? Object.entries(value).map(([inner, text]) => [`${name}.${inner}`, text]) : [[name, value]]));

function facts(pairs) {
  return el("dl", {}, pairs.filter(([, value]) => value !== undefined && value !== "").flatMap(([name, value]) => (
    [el("dt", {}, name), el("dd", {}, TIMES.test(name) ? new Date(value * 1000).toLocaleString() : String(value))])));
}

async function jobList(ids) {
  const found = await rowsOf("jobs", "Job_Name,job_state,Resource_List.select", ids.slice(0, MOST_LISTED));
  const lines = found.map(([id, name, state, select]) => (
    el("p", {}, el("a", { href: link("job", id) }, `${short(id)} ${name}`), " ", badge(state), el("span", { className: "faint" }, ` ${select}`))));
  return ids.length > MOST_LISTED ? [...lines, el("p", { className: "faint" }, `and ${ids.length - MOST_LISTED} more`)] : lines;
}

// Reports the outcome in the panel that asked.
async function attempt(request, said = () => "") {
  const { outcome } = open.parts;
  Object.assign(outcome, { className: "faint", textContent: "Asking…" });
  try {
    Object.assign(outcome, { textContent: said(await request()), className: "done" });
  } catch (error) {
    Object.assign(outcome, { textContent: error.message, className: "problem" });
  }
  refresh();
}

function actions(kind, id, verbs) {
  const path = pathOf(kind, id);
  const act = verb => {
    if (verb !== "Delete") attempt(() => call("POST", `${path}/${verb.toLowerCase()}`));
    else if (confirm(`Delete ${id}?`)) attempt(() => call("DELETE", path));
  };
  return el("div", { className: "actions" }, verbs.map(verb => el("button", { onclick: () => act(verb) }, verb)));
}

// The server tries out changes to answer this, so it is asked again only when the job has changed or the answer is old.
async function why(job) {
  const panel = open, about = JSON.stringify([job.job_state, job.mtime, job.Resource_List, job.estimated]);
  if (panel.why?.about !== about || Date.now() > panel.why.until) {
    panel.why = { about, until: Date.now() + WHY_MS, answer: await get(`${pathOf("job", job.id)}/why`) };
  }
  const { summary, reasons, start, suggestion } = panel.why.answer;
  return section("Why", el("div", { id: "why" },
    el("p", {}, el("b", {}, summary)),
    reasons.map(reason => el("p", {}, reason.text)),
    start && el("p", {}, `${STARTS[start.certainty]} ${moment(start.time)}.`),
    suggestion && el("p", {}, "It would start now after ", el("code", {}, suggestion.command))));
}

async function jobView(job) {
  const state = job.job_state, asked = job.Resource_List ?? {};
  const rivals = (/(?:^|,)runone:([^,]*)/.exec(job.depend ?? "")?.[1].split(":") ?? []).map(id => id.split("@")[0]);
  const verbs = "XF".includes(state) ? [] : [state === "H" && "Release", "QW".includes(state) && "Hold", "Delete"].filter(Boolean);
  return {
    title: [job.Job_Name, badge(state)],
    vnodes: job.exec_vnode ?? job.estimated?.exec_vnode,
    body: [
      facts([
        ["Owner", job.Job_Owner], ["Queue", job.queue], ["Account", job.Account_Name], ["Select", asked.select], ["Place", asked.place],
        ["Walltime", asked.walltime], ["Submitted", moment(job.ctime)], ["Started", job.stime && moment(job.stime)],
        ["Promised start", job.estimated && moment(job.estimated.start_time)], ["Subjobs", job.array_state_count],
        ["Exit status", job.Exit_status], ["Comment", job.comment],
      ]),
      actions("job", job.id, verbs),
      "QHWBS".includes(state) ? await why(job) : [],
      rivals.length ? section("Runone group: one of these runs", el("div", { id: "runone" }, await jobList([job.id, ...rivals]))) : [],
    ],
  };
}

async function nodeView(node) {
  const { resources_available: has = {}, resources_assigned: used = {} } = node;
  const jobs = [...new Set((node.jobs ?? "").split(", ").filter(Boolean).map(slot => slot.split("/")[0]))];
  return {
    title: [el("span", { className: "faint" }, node.state)],
    vnodes: node.id,
    body: [
      facts([["Comment", node.comment], ["Reservations", node.resv],
        ...Object.entries(has).map(([name, amount]) => [name, name in used ? `${used[name]} of ${amount}` : amount])]),
      jobs.length ? section("Jobs", await jobList(jobs)) : [],
    ],
  };
}

async function reservationView(reservation) {
  open.times = { start: reservation.reserve_start, end: reservation.reserve_end };
  open.parts.form ??= timesForm(reservation.id);
  fillTimes();
  return {
    title: [reservation.Reserve_Name.replace(/^NULL$/, ""), el("span", { className: "state reserved" }, RESERVATION_STATES[reservation.reserve_state])],
    vnodes: reservation.resv_nodes,
    body: [
      facts([["Owner", reservation.Reserve_Owner], ["Select", reservation.Resource_List?.select], ["Users", reservation.Authorized_Users],
        ["Occurrence", reservation.reserve_index && `${reservation.reserve_index} of ${reservation.reserve_count}`]]),
      actions("reservation", reservation.id, ["Delete"]),
      el("h3", {}, "Times: edit them, or drag its bar"),
    ],
  };
}

function localText(time) {
  const date = new Date(time * 1000);
  return new Date(date - date.getTimezoneOffset() * 60000).toISOString().slice(0, 19);
}

function fillTimes() {
  const { form } = open.parts;
  if (!form || form.contains(document.activeElement) && document.activeElement.type !== "submit") return;
  for (const edge of ["start", "end"]) form.elements[edge].value = localText((timeline.draft ?? open.times)[edge]);
}

function timesForm(id) {
  const onchange = ({ target }) => {
    if (target.value) setDraft({ id, ...open.times, ...timeline.draft, [target.name]: new Date(target.value) / 1000 });
  };
  const field = (name, label) => [el("label", { htmlFor: name }, label), el("input", { id: name, name, type: "datetime-local", step: 1, required: true, onchange })];
  const onsubmit = event => {
    event.preventDefault();
    const { start, end } = timeline.draft ?? open.times;
    // A start that has passed is refused even if it stays as it is.
    const changes = { reserve_end: end, ...(start !== open.times.start && { reserve_start: start }) };
    document.activeElement.blur();
    attempt(() => call("PATCH", pathOf("reservation", id), {}, changes).finally(() => setDraft(null)), ({ answer }) => `${id} ${answer}`);
  };
  return el("form", { onsubmit }, field("start", "Start"), field("end", "End"), el("button", { className: "primary" }, "Apply"));
}

function setDraft(draft) {
  timeline.draft = draft;
  drawTimeline();
}

timeline.onDraft = draft => {
  document.activeElement.blur();
  setDraft(draft);
  if (open?.id === draft.id) fillTimes();
  else location.hash = link("reservation", draft.id);
};

async function refresh() {
  const mine = open;
  if (!mine) return;
  const turn = ++mine.turn;
  Object.assign(mine, { version: cluster.version, at: Date.now() });
  const { heading, body, all } = mine.parts;
  let object = {}, view;
  try {
    object = await get(pathOf(mine.kind, mine.id));
    if (mine !== open) return;
    view = await VIEWS[mine.kind](object);
  } catch (error) {
    view = { title: [], body: [el("p", { className: "problem" }, error.message)] };
    if (error instanceof Refusal) mine.parts.form?.remove();
  }
  if (mine !== open || turn !== mine.turn) return;
  replace(heading, el("h2", {}, mine.kind === "node" ? mine.id : short(mine.id)), ...view.title, el("a", { href: "#", ariaLabel: "Close" }, "×"));
  replace(body, ...view.body.flat());
  replace(all, facts(flatten(object)));
  if (object.id && mine.parts.form && !mine.parts.form.isConnected) body.after(mine.parts.form);
  drawNodes(vnodesOf(view.vnodes));
}

// What has not changed stays, and with it the user's selection and focus.
function replace(parent, ...children) {
  const fresh = el("div", {}, children).childNodes;
  if (fresh.length !== parent.childNodes.length) parent.replaceChildren(...fresh);
  else [...fresh].forEach((child, at) => child.isEqualNode(parent.childNodes[at]) || parent.childNodes[at].replaceWith(child));
}

export function drawDetail() {
  const { kind, id } = chosen();
  $("detail").hidden = !id;
  if (timeline.draft && timeline.draft.id !== id) setDraft(null);
  if (open && open.kind === kind && open.id === id) {
    clearTimeout(open.timer);
    if (open.version !== cluster.version) open.timer = setTimeout(refresh, open.at + REFRESH_MS - Date.now());
  } else if (id) {
    const parts = { heading: el("div", { className: "title" }), body: el("div", { className: "body" }), outcome: el("p", { id: "outcome", role: "status" }), all: el("div") };
    open = { kind, id, parts, turn: 0 };
    $("detail").replaceChildren(parts.heading, parts.body, parts.outcome, el("details", {}, el("summary", {}, "Every attribute"), parts.all));
    refresh();
  } else if (open) {
    open = null;
    drawNodes(new Set());
  }
}
