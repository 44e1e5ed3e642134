"""Builds the cluster of a replay through the rules that build a real one, and words the trace's jobs as requests."""

from collections.abc import Container, Iterator

from qyard.model.ask import join_select, split_select
from qyard.model.errors import PbsError
from qyard.model.job import Job
from qyard.model.messages import Hello, Inventory
from qyard.model.request import MANAGER, SET, Caller, Change, Request
from qyard.model.state import State
from qyard.rules import recovery
from qyard.rules.cluster import manage, moms, queues
from qyard.sched import config
from qyard.simulate.setups import Setting, Setup
from qyard.simulate.workload import BadInput, Omissions, Resources, TraceJob, Workload

_NAME = "sim"
_ROOT = Caller("root", _NAME, MANAGER, root=True)
_OPEN = {"queue_type": "Execution", "enabled": "True", "started": "True"}
# These tell how the real cluster stood, or test what no trace records.
_LEFT_OUT = ("scheduling", "state", "acl_host_enable", "acl_roots")


class _NoArchive:
    """Finished jobs, scripts and environments are of no use to a replay."""

    def job(self, number: int, index: int | None = None) -> Job | None:
        return None

    def jobs(self, owners: list[str] | None = None, first: int = 0) -> Iterator[Job]:
        return iter(())

    def forget(self, number: int) -> None:
        pass

    def keep(self, text: bytes) -> str:
        return ""

    def take_added(self) -> int:
        return 0

    def text(self, digest: str) -> bytes:
        return b""


class _Accounts:
    """Users belong to the groups that their jobs ran under."""

    def __init__(self, jobs: list[TraceJob]) -> None:
        self._groups: dict[str, list[str]] = {}
        for user, group in dict.fromkeys((job.user, job.group) for job in jobs):
            self._groups.setdefault(user, []).append(group)

    def group_of(self, user: str) -> str:
        return self._groups[user][0]

    def groups_of(self, user: str) -> list[str]:
        return self._groups[user]


class Site:
    def __init__(self, workload: Workload, setup: Setup) -> None:
        self.state = state = State(_NAME, _NoArchive(), _Accounts(workload.jobs), workload.jobs[0].submitted)
        self.notes: list[str] = []
        self.unknown = Omissions()
        self._requests: dict[tuple[object, ...], Request] = {}
        self._changes: dict[tuple[Resources, int], list[Change]] = {}
        recovery.found(state)
        hosts = workload.hosts
        if not (hosts or setup.creates_nodes):
            hosts = {"pool": Inventory({"pool": {"resources_available.ncpus": str(workload.cpus)}})}
        for name, inventory in hosts.items():
            moms.hello(state, Hello(name, inventory, []))
        for setting in setup.settings:
            self._apply(setting)
        for mom in [mom for mom in state.moms.values() if not mom.connected]:
            moms.hello(state, Hello(mom.name, Inventory({}), []))
        for name in sorted({job.queue for job in workload.jobs} - {"", *state.queues}):
            queues.put(state, name, _OPEN)
        self.cpus = sum(int(vnode.capacity.get("ncpus", 0)) for vnode in state.vnodes.values())
        if not self.cpus:
            raise BadInput(f"{workload.name} has no MaxProcs in its header, and no node has ncpus: give --cpus")
        self.policy, complaints = config.read_policy(setup.files, state.catalog)
        self.notes += complaints
        self.notes += [
            f"server_dyn_res is not run, so it does not limit {name}" for name in self.policy.dynamic_resources
        ]
        self.policy.dynamic_resources.clear()

    def _apply(self, setting: Setting) -> None:
        """As with qmgr, a directive that is refused is reported and the rest go on."""
        state, kind = self.state, setting.kind
        if kind in ("hook", "pbshook"):
            self.unknown.add("hooks are not run", setting.where)
            return
        changes = [change for change in setting.changes if change[0].lower() not in _LEFT_OUT]
        names = [] if kind in ("server", "sched") else setting.names
        existing: dict[str, Container[str]] = {"queue": state.queues, "node": state.vnodes, "sched": ("",)}
        for name in manage.targets(state, Request(_ROOT, "manage", names, {"kind": kind})):
            command, wanted = setting.command, changes
            if command == "create" and name in existing.get(kind, ()):
                command, wanted = "set", [change for change in changes if change[0].lower() != "mom"]
            try:
                manage.manage(state, Request(_ROOT, "manage", [name], {"command": command, "kind": kind}, wanted), name)
            except PbsError as error:
                self.notes.append(f"{setting.where}: not honoured: {error}")

    def request(self, job: TraceJob) -> Request:
        """A manager's, since the trace has what hooks and operators added to the job too."""
        key = job.user, job.group, job.queue, job.first_queue, job.resources, job.cpus, job.attributes
        if (request := self._requests.get(key)) is None:
            if (asked := self._changes.get((job.resources, job.cpus))) is None:
                asked = self._changes[job.resources, job.cpus] = self._resource_list(job)
            changes = asked + [(name, SET, text) for name, text in job.attributes]
            if job.group != self.state.directory.group_of(job.user):
                changes.append(("group_list", SET, job.group))
            caller = Caller(job.user, _NAME, MANAGER, root=True)
            request = self._requests[key] = Request(caller, "submit", [], {"queue": self._queue(job)}, changes)
        return request

    def _queue(self, job: TraceJob) -> str:
        known = self.state.queues
        if job.first_queue in known and known[job.first_queue].routes:
            return job.first_queue
        return "" if job.queue and known[job.queue].settings.flag("from_route_only") else job.queue

    def _resource_list(self, job: TraceJob) -> list[Change]:
        catalog, texts = self.state.catalog, dict(job.resources)
        select = texts.pop("select", f"1:ncpus={job.cpus}" if len(self.state.vnodes) == 1 else f"{job.cpus}:ncpus=1")
        try:
            chunks = [(count, self._known(chunk, job)) for count, chunk in split_select(select)]
        except ValueError as error:
            raise BadInput(f"{job.where}: the select cannot be read: {error}") from None
        # The log also has the sums of the chunks, and the walltime that a shrink-to-fit job was given.
        derived = {"nodect", "nodes", *(name for _, chunk in split_select(select) for name in chunk)}
        derived |= {name for name in texts if name in catalog and catalog[name].in_chunk}
        derived |= {"walltime"} if "min_walltime" in texts else set()
        texts = self._known({name: text for name, text in texts.items() if name not in derived}, job)
        return [
            (f"Resource_List.{name}", SET, text) for name, text in (texts | {"select": join_select(chunks)}).items()
        ]

    def _known(self, texts: dict[str, str], job: TraceJob) -> dict[str, str]:
        for name in [name for name in texts if not self.state.catalog.find(name)]:
            self.unknown.add(f"the resource {name} is not defined, so requests for it are left out", job.where)
            del texts[name]
        return texts
