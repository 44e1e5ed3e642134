// The page's copy of the cluster. It is listed once; after that only what the events name is fetched again.

import { get, listen, rows, rowsOf, session } from "./api.js";
import { seconds } from "./words.js";

const JOB_FIELDS = "Job_Name,Job_Owner,job_state,queue,Resource_List.ncpus,Resource_List.walltime,ctime,stime,Account_Name,array_state_count";
const NODE_FIELDS = "state,resources_available.ncpus,resources_assigned.ncpus";
const RESERVATION_FIELDS = "Reserve_Name,Reserve_Owner,reserve_state,reserve_start,reserve_end,Resource_List.ncpus";
const RETRY_MS = 2000;
const LEAST_PAUSE_MS = 700;
// A tab that has been out of sight this long lets go of its stream.
const HIDDEN_MS = 120_000;

export const cluster = {
  me: {}, server: {}, scheduler: {}, groupings: [], groupBy: null, status: "connecting",
  jobs: new Map(), nodes: new Map(), reservations: [], promises: new Map(), queues: [],
  // Counts the updates, so that a view can tell whether what it fetched for itself may be outdated.
  version: 0,
  onChange() {},
};

const stale = { everything: true, settings: false, reservations: false, promises: 0, allNodes: false, jobs: new Set(), nodes: new Set() };
// They are dropped after a fetch, since one that is under way may bring them back.
const ended = [];
let promisesDue = 0;
let promisesTimer;
let wake = () => {};

const sleep = ms => new Promise(resolve => setTimeout(resolve, ms));

function jobOf([id, name, owner, state, queue, cpus, walltime, submitted, started, account, counts]) {
  const [, number, index] = /^(\d+)(?:\[(\d+))?/.exec(id);
  const user = owner.split("@")[0];
  return {
    id, name, user, state, queue, counts, number: Number(number), isSubjob: index !== undefined,
    cpus: Number(cpus), walltime: seconds(walltime), submitted: Number(submitted), started: Number(started),
    words: `${id} ${name} ${user} ${queue} ${account}`.toLowerCase(),
  };
}

const nodeOf = ([id, state, cpus, used, group = ""]) => ({ id, state, cpus: Number(cpus), used: Number(used), group });
const nodeFields = () => NODE_FIELDS + (cluster.groupBy ? `,resources_available.${cluster.groupBy}` : "");
const byId = objects => new Map(objects.map(one => [one.id, one]));

function take(flag) {
  const was = stale[flag];
  stale[flag] = was instanceof Set ? new Set() : false;
  return was;
}

async function refetch(path, fields, ids, read, into) {
  const found = await rowsOf(path, fields, [...ids]);
  for (const row of found) {
    into.set(row[0], read(row));
    ids.delete(row[0]);
  }
  for (const id of ids) into.delete(id);
}

async function fetchSettings() {
  const [me, server, scheduler, queues, resources] = await Promise.all([
    get("me"), get("server", { fields: "scheduling,node_group_key" }), get("scheduler", { fields: "only_explicit_psets" }),
    rows("queues", "node_group_key"), rows("resources", "type,flag"),
  ]);
  const keys = [server.node_group_key ?? "", ...queues.map(([, key]) => key)].flatMap(key => key.split(",")).filter(Boolean);
  const custom = resources.filter(([, type, flags]) => type.startsWith("string") && flags.includes("h")).map(([name]) => name);
  Object.assign(cluster, { me, server, scheduler, queues: queues.map(([name]) => name), groupings: [...new Set([...keys, ...custom])] });
  if (cluster.groupBy === null && cluster.groupings.length) groupBy(cluster.groupings[0]);
}

// No event tells of a promise, and finding them takes a look at every queued job. So the deeper the queue, the rarer.
async function fetchPromises() {
  clearTimeout(promisesTimer);
  if (Date.now() < promisesDue) {
    promisesTimer = setTimeout(() => wake(), promisesDue - Date.now() + 1);
    return;
  }
  stale.promises--;
  const found = await rows("jobs", "estimated.start_time", { state: "QB", where: "estimated.start_time>0" });
  cluster.promises = new Map(found.map(([id, start]) => [id, Number(start)]));
  promisesDue = Date.now() + 1500 + cluster.jobs.size / 10;
  if (stale.promises) promisesTimer = setTimeout(() => wake(), promisesDue - Date.now() + 1);
}

async function catchUp() {
  const everything = take("everything");
  if (take("settings") || everything) await fetchSettings();
  const nodes = take("nodes");
  if (take("allNodes") || everything || nodes.size > 100 + cluster.nodes.size / 2) {
    cluster.nodes = byId((await rows("nodes", nodeFields())).map(nodeOf));
  } else await refetch("nodes", nodeFields(), nodes, nodeOf, cluster.nodes);
  if (take("reservations") || everything) {
    cluster.reservations = (await rows("reservations", RESERVATION_FIELDS)).map(([id, name, owner, state, start, end, cpus]) => (
      { id, name, user: owner.split("@")[0], state, start: Number(start), end: Number(end), cpus: Number(cpus) }));
  }
  const jobs = take("jobs");
  if (everything) cluster.jobs = byId((await rows("jobs", JOB_FIELDS, { subjobs: true })).map(jobOf));
  else await refetch("jobs", JOB_FIELDS, jobs, jobOf, cluster.jobs);
  if (stale.promises) await fetchPromises();
}

function note(kind, { id, state }) {
  if (kind === "job" && "XF".includes(state)) {
    stale.jobs.delete(id);
    ended.push(id);
  } else if (kind === "job") stale.jobs.add(id);
  else if (kind === "node") stale.nodes.add(id);
  else if (kind === "reservation") stale.reservations = true;
  else if (kind === "queue" || kind === "server") stale.settings = true;
  else stale.everything = true;
  // Twice, as the scheduler may not have weighed this change by the first look.
  stale.promises = 2;
  wake();
}

function setStatus(status) {
  cluster.status = status;
  cluster.onChange();
}

// The slower an update, the longer the pause after it, so a busy server is asked less often.
async function update(signal) {
  for (let woken = new Promise(resolve => (wake = resolve)); ;) {
    await woken;
    if (signal.aborted) return;
    woken = new Promise(resolve => (wake = resolve));
    if (document.hidden && cluster.version) continue;
    const began = performance.now();
    await catchUp();
    for (const id of ended.splice(0)) cluster.jobs.delete(id);
    cluster.version++;
    setStatus("live");
    await sleep(Math.min(10_000, Math.max(LEAST_PAUSE_MS, 8 * (performance.now() - began) * (cluster.version > 1))));
  }
}

export function groupBy(resource) {
  cluster.groupBy = resource;
  stale.allNodes = true;
  wake();
}

export async function follow() {
  let stream, hiddenTimer, seen = () => {};
  document.addEventListener("visibilitychange", () => {
    clearTimeout(hiddenTimer);
    if (document.hidden) hiddenTimer = setTimeout(() => stream.abort(), HIDDEN_MS);
    else { wake(); seen(); }
  });
  while (session.token) {
    stream = new AbortController();
    const updating = update(stream.signal);
    try {
      await Promise.race([updating, listen(note, stream.signal)]);
    } catch (error) {
      setStatus(`reconnecting: ${error.message}`);
    }
    stream.abort();
    wake();
    await Promise.allSettled([updating, sleep(RETRY_MS)]);
    if (document.hidden) await new Promise(resolve => (seen = resolve));
  }
}
