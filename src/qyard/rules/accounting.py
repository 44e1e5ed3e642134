"""The text of accounting records."""

from functools import lru_cache

from qyard.model import values
from qyard.model.ask import Ask, per_ask
from qyard.model.effects import JOB_USAGE, Account
from qyard.model.job import Job, Run
from qyard.model.state import State
from qyard.model.text import printable

_SEPARATORS = str.maketrans({" ": r"\x20", ";": r"\x3b", '"': r"\x22"})


def word(text: str) -> str:
    """A user's text as one word, since readers of the log split at spaces and semicolons whatever the quotes."""
    return printable(text).translate(_SEPARATORS)


def record(state: State, letter: str, name: str, text: str) -> None:
    state.effects.append(Account(letter, name, text))


def queued(state: State, job: Job) -> None:
    record(state, "Q", job.id, f"{_identity(job)}{_indices(job)} {resource_list(job.ask)}")


def started(state: State, job: Job) -> None:
    assigned = "" if job.array else _assigned(job.ask)
    record(state, "S", job.id, f"{_identity(job)}{_start(job)}{_indices(job)} {resource_list(job.ask)}{assigned}")


def ended(state: State, job: Job, letter: str, exit_status: int) -> None:
    """E for a job's end, R for a run that is cut short to be run again."""
    run = job.run
    eligible = ""
    if state.server.flag("eligible_time_enable"):
        eligible = f" eligible_time={values.duration_text(job.eligible_time(state.now))}"
    outcome = f"Exit_status={exit_status}{_used(job)}"
    text = f"session={(run and run.session) or 0} end={int(state.now)} {outcome}{eligible} run_count={job.run_count}"
    record(state, letter, job.id, f"{_identity(job)}{_start(job)} {resource_list(job.ask)} {text}")
    state.log(JOB_USAGE, "Job", job.id, outcome)


def phase(state: State, job: Job, letter: str) -> None:
    """Around a release of hosts: u for what the job had, c for what it has now, and e for what it had at its end."""
    record(
        state, letter, job.id, f"{_identity(job)}{_start(job)} {resource_list(job.ask)}{_used(job) * (letter != 'c')}"
    )


def _used(job: Job) -> str:
    used = sorted(job.run.used.items()) if job.run else ()
    return "".join([f" resources_used.{word(name)}={word(text)}" for name, text in used])


def exec_host(run: Run) -> str:
    texts = []
    for (host, slot), chunk in zip(run.slots, run.placement, strict=True):
        ncpus = sum([share.amounts.get("ncpus", 0) for share in chunk])
        texts.append(f"{host}/{slot}" if ncpus == 1 else f"{host}/{slot}*{ncpus}")
    return "+".join(texts)


def _identity(job: Job) -> str:
    return (
        f"{_owner(job.user, job.group, job.attrs.get('Account_Name'), job.project)} jobname={job.name} "
        f"queue={job.queue} ctime={job.ctime} qtime={job.qtime} etime={job.etime}"
    )


def forget() -> None:
    _owner.cache_clear()


@lru_cache(maxsize=4096)
def _owner(user: str, group: str, account: str | None, project: str) -> str:
    account_text = f' account="{word(account)}"' if account else ""
    return f"user={word(user)} group={word(group)}{account_text} project={word(project)}"


def _start(job: Job) -> str:
    if job.run:
        return f" start={job.run.started} exec_host={exec_host(job.run)} exec_vnode={job.run.exec_vnode}"
    return f" start={job.array.started}" if job.array else ""


def _indices(job: Job) -> str:
    return f" array_indices={job.attrs['array_indices_submitted']}" if job.array else ""


@per_ask
def resource_list(ask: Ask) -> str:
    return " ".join([f"Resource_List.{name}={word(text)}" for name, text in ask.resource_list.items()])


@per_ask
def _assigned(ask: Ask) -> str:
    amounts = {name: amount for name, amount in ask.at_server.items() if name != "nodect"}
    return "".join([f" resource_assigned.{name}={ask.catalog[name].text(n)}" for name, n in amounts.items()])
