// The REST API, with the user's token.

export const session = {
  get token() { return localStorage.getItem("qyard-token") ?? ""; },
  set token(text) { localStorage.setItem("qyard-token", text); },
  onRefused() {},
};

export class Refusal extends Error {
  constructor({ code, message, hint }) {
    super(hint ? `${message}: ${hint}` : message);
    this.code = code;
  }
}

const BAD_CREDENTIAL = 15019;
// A proxy in front may take no address longer than 8 KB.
const ID_CHARACTERS = 6000;

function refusal(body) {
  const error = new Refusal(body);
  if (error.code === BAD_CREDENTIAL) session.onRefused(error);
  return error;
}

async function send(method, path, query, body, signal) {
  const response = await fetch(`api/v1/${path}?${new URLSearchParams(query)}`, {
    method, signal, body: body && JSON.stringify(body), headers: { Authorization: `Bearer ${encodeURIComponent(session.token)}` },
  });
  if (!response.ok) throw refusal(await response.json());
  return response;
}

export async function call(method, path, query = {}, body = undefined) {
  const response = await send(method, path, query, body);
  return response.status === 204 ? null : response.json();
}

export const get = (path, query) => call("GET", path, query);

// Every object that matches, as a list of texts: its id, then the fields.
export async function rows(path, fields, query = {}) {
  let found = [];
  for (let after = ""; after !== null;) {
    const page = await get(path, { ...query, fields, rows: true, limit: 10000, after });
    found = found.concat(page.items);
    after = page.next;
  }
  return found;
}

export async function rowsOf(path, fields, ids) {
  let found = [];
  const step = Math.ceil(ID_CHARACTERS / ids.reduce((most, id) => Math.max(most, encodeURIComponent(id).length + 1), 1));
  for (let at = 0; at < ids.length; at += step) {
    found = found.concat((await get(path, { fields, rows: true, ids: ids.slice(at, at + step).join(" ") })).items);
  }
  return found;
}

// Calls `take` with each event until the stream ends. EventSource cannot send a token.
export async function listen(take, signal) {
  const reader = (await send("GET", "events", {}, undefined, signal)).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", part; !(part = await reader.read()).done;) {
    const events = (rest + part.value).split("\n\n");
    rest = events.pop();
    for (const event of events) {
      const [, kind, data] = /^event: (.*)\ndata: (.*)$/s.exec(event) ?? [];
      if (kind === "error") throw refusal(JSON.parse(data));
      if (kind) take(kind, JSON.parse(data));
    }
  }
}
