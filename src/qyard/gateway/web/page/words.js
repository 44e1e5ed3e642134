// How values are worded.

export const STATES = {
  R: "running", E: "exiting", S: "suspended", B: "begun", Q: "queued", W: "waiting", H: "held", X: "ended", F: "finished",
};
export const RESERVATION_STATES = { 1: "unconfirmed", 2: "confirmed", 5: "running", 7: "ending", 10: "degraded", 11: "being altered" };

export const now = () => Date.now() / 1000;
export const count = number => number.toLocaleString("en");
export const short = id => id.split(".", 1)[0];
export const seconds = text => (text ? text.split(":").reduce((sum, part) => sum * 60 + Number(part), 0) : 0);
export const link = (kind, id) => `#${kind}=${encodeURIComponent(id)}`;

export function length(total) {
  const minutes = Math.floor(Math.max(0, total) / 60);
  const hours = Math.floor(minutes / 60);
  if (hours >= 48) return `${Math.floor(hours / 24)}d ${hours % 24}h`;
  return hours ? `${hours}h ${String(minutes % 60).padStart(2, "0")}m` : minutes ? `${minutes}m` : "<1m";
}

const CLOCK = new Intl.DateTimeFormat([], { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat([], { month: "short", day: "numeric" });
export const clock = time => CLOCK.format(time * 1000);
export const day = time => DAY.format(time * 1000);
export const moment = time => (day(time) === day(now()) ? clock(time) : `${day(time)} ${clock(time)}`);

// The vnodes of an exec_vnode.
export const vnodesOf = text => new Set(text ? text.replace(/[()]/g, "").split("+").map(part => part.split(":")[0]) : []);
