import os

from qyard.client.options import Arguments, Command, Option, UsageError
from qyard.commands.shared.console import run, write
from qyard.commands.shared.tasks import Task, Tasks, options_first, own_job
from qyard.home import read_lines
from qyard.model import bounds

COMMAND = Command(
    "pbsdsh",
    "Run a program once for each line of this job's node file, on that line's host.",
    ["[-c COPIES | -n INDEX] [-s] [-v] [-o] [--] PROGRAM [ARGUMENT...]"],
    [
        Option("-c", "COPIES", "run this many, going round the node file"),
        Option("-n", "INDEX", "run one, on this line of the node file, counted from 0"),
        Option("-o", "", "do not wait for them to end"),
        Option("-s", "", "run one after the other"),
        Option("-v", "", "report each start and exit status"),
    ],
    usage_status=1,
)


def main(arguments: list[str]) -> int:
    return run(COMMAND, options_first(COMMAND, arguments), _distribute, error_status=1)


def _distribute(arguments: Arguments) -> int:
    if not arguments.operands or ("-c" in arguments and "-n" in arguments):
        raise UsageError(hint="give -c or -n, not both" if arguments.operands else "name a program")
    job = own_job(1)
    hosts = [line.strip() for line in read_lines(os.environ.get("PBS_NODEFILE", "")) if line.strip()]
    if not hosts:
        raise UsageError("the node file is empty", "the job has no chunk with ncpus or mpiprocs", 1)
    first = arguments.number("-n", 0, 0, bounds.TASKS)
    count = arguments.number("-c", 1 if "-n" in arguments else len(hosts), 1, bounds.TASKS)
    tasks, started = Tasks(COMMAND.name, job), []
    for number in range(count):
        line = (first + number) % len(hosts)
        task = tasks.start(hosts[line], command=arguments.operands, environment={"PBS_VNODENUM": str(line)})
        started.append(task)
        if "-v" in arguments:
            write(f"pbsdsh: spawned task 0x{number:08X} on logical node {line}\n")
        if "-s" in arguments:
            _wait(tasks, task, number, arguments)
    for number, task in enumerate([] if "-s" in arguments else started):
        _wait(tasks, task, number, arguments)
    tasks.leave()
    return int(any(task.failed for task in started))


def _wait(tasks: Tasks, task: Task, number: int, arguments: Arguments) -> None:
    status = tasks.wait(task, to_end="-o" not in arguments)
    if "-o" not in arguments and (status or "-v" in arguments):
        write(f"pbsdsh: task 0x{number:08X} exit status {status}\n")
