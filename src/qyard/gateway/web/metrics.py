"""Prometheus gauges, read from the server at each scrape. No job is looked at, so a deep queue costs nothing."""

from collections import Counter
from collections.abc import Callable

from aiohttp import web
from prometheus_client import CollectorRegistry, Gauge, generate_latest

from qyard.client.fields import RESERVATION_STATES
from qyard.gateway.web.calls import Call
from qyard.gateway.web.schemas import Nothing
from qyard.model.values import parse_size

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_RESOURCES: dict[str, tuple[str, Callable[[str], int]]] = {
    "ncpus": ("cpus", int),
    "ngpus": ("gpus", int),
    "mem": ("memory_bytes", parse_size),
}
_VNODE_STATES = ("free", "job-busy", "job-exclusive", "resv-exclusive", "offline", "down", "stale")
_AMOUNTS = [(which, resource) for resource in _RESOURCES for which in ("available", "assigned")]


class Gauges:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()

    def add(self, name: str, about: str, *labels: str) -> Gauge:
        return Gauge(f"qyard_{name}", about, labels, registry=self.registry)


async def scrape(call: Call, query: Nothing) -> web.Response:
    gauges = Gauges()
    for part in (_server, _queues, _vnodes, _reservations):
        await part(call, gauges)
    gauges.add("web_streams", "Open streams of events.").set(call.gateway.streams.total())
    return web.Response(body=generate_latest(gauges.registry), headers={"Content-Type": MEDIA_TYPE})


async def _server(call: Call, gauges: Gauges) -> None:
    ((name, scheduling, version),) = await call.table("server", ["scheduling", "pbs_version"])
    gauges.add("info", "The server's name and version.", "server", "version").labels(name, version).set(1)
    gauges.add("scheduling", "Whether scheduling is on.").set(scheduling == "True")


async def _queues(call: Call, gauges: Gauges) -> None:
    jobs = gauges.add("jobs", "Live jobs, as `qstat -Q` counts them.", "queue", "state")
    enabled = gauges.add("queue_enabled", "Whether a queue accepts jobs.", "queue")
    started = gauges.add("queue_started", "Whether a queue's jobs may start.", "queue")
    cpus = gauges.add("queue_cpus_assigned", "CPUs that a queue's jobs hold.", "queue")
    wanted = ["state_count", "enabled", "started", "resources_assigned.ncpus"]
    for queue, counts, is_enabled, is_started, ncpus in await call.table("queue", wanted):
        for state, _, count in (pair.partition(":") for pair in counts.split()):
            jobs.labels(queue, state.lower()).set(int(count))
        enabled.labels(queue).set(is_enabled == "True")
        started.labels(queue).set(is_started == "True")
        cpus.labels(queue).set(int(ncpus or 0))


async def _vnodes(call: Call, gauges: Gauges) -> None:
    table = await call.table("node", ["state", *(f"resources_{which}.{resource}" for which, resource in _AMOUNTS)])
    states = Counter(dict.fromkeys(_VNODE_STATES, 0))
    states.update(state for row in table for state in row[1].lower().split(","))
    vnodes = gauges.add("vnodes", "Vnodes in each state. One may be in several.", "state")
    for state, count in states.items():
        vnodes.labels(state).set(count)
    for at, (which, resource) in enumerate(_AMOUNTS, 2):
        name, read = _RESOURCES[resource]
        total = sum(read(text) * count for text, count in Counter(row[at] for row in table).items() if text)
        gauges.add(f"{which}_{name}", f"resources_{which}.{resource}, summed over the vnodes.").set(total)


async def _reservations(call: Call, gauges: Gauges) -> None:
    counts = Counter(dict.fromkeys(("1", "2", "5", "10", "11"), 0))
    counts.update(state for _, state in await call.table("resv", ["reserve_state"]))
    gauge = gauges.add("reservations", "Reservations in each state.", "state")
    for state, count in counts.items():
        gauge.labels(RESERVATION_STATES[state][0].removeprefix("RESV_").lower()).set(count)
