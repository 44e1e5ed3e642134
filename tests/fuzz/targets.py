"""The parsers that the project wrote, each with its seeds. Whatever the bytes, one may raise only its own refusal."""

import os
import tempfile
from contextlib import suppress

from support.batch_client import request
from support.world import START, World

from qyard import frame
from qyard.client import script, syntax
from qyard.client.options import UsageError
from qyard.client.submission import Layer
from qyard.commands.qmgr import language
from qyard.gateway.batch import requests
from qyard.home import Home
from qyard.model.ask import join_select, split_select
from qyard.model.attributes.config import NODE, QUEUE, SCHED, SERVER
from qyard.model.attributes.jobs import JOB, RESERVATION
from qyard.model.errors import PbsError
from qyard.model.request import MANAGER
from qyard.mom import config as mom_config
from qyard.mom.definitions import ConfigError
from qyard.rules import asking
from qyard.rules.jobs.drafting import sort_out
from qyard.rules.reservations import recurrence
from qyard.sched import config as sched_config
from qyard.simulate.reading import read_workload
from qyard.simulate.workload import BadInput

SEEDS = {}
_STATE = World().state
_FOLDER = tempfile.TemporaryDirectory(prefix="fuzz")
_HOME = Home(os.devnull)
_HOME.root = _FOLDER.name


def target(*seeds):
    def register(function):
        SEEDS[function.__name__] = [os.fsencode(seed) for seed in seeds]
        return function

    return register


def _text(data):
    """No interface lets a NUL into a value."""
    return os.fsdecode(data.replace(b"\0", b""))


def _file(name, data):
    os.makedirs(os.path.dirname(path := _HOME.path(name)), exist_ok=True)
    with open(path, "wb") as file:
        file.write(data)
    return path


@target(
    "#!/bin/sh\n#PBS -N a -l select=2:ncpus=1,walltime=1:00 \\\n -v A='b,c',D -J 1-9:2%3\n#PBS -a 203501011200.30\nls",
    '\ufeff#PBS -W depend=afterok:1,umask=22 -o "h:/a b" -m abe -k oe -r n -p 3 -t 1-2 -d /tmp # note\r\n',
)
def directives(data):
    with suppress(UsageError):
        layer = Layer()
        for line in script.directives(script.clean_script(data), "#PBS"):
            layer.take_line(line, is_directive=True)


@target("select=2:ncpus=4:mem=1gb+host='a+b'\nplace=scatter:excl:group=host", "nodes=2:ppn=4+n1:cpp=2#excl\nmem=3kw")
def resources(data):
    """What is accepted must read back the same."""
    changes = [(f"Resource_List.{line.partition('=')[0]}", "=", line.partition("=")[2]) for line in _lines(data)]
    try:
        JOB.apply(texts := {}, changes, MANAGER, _STATE.catalog)
        ask = asking.build(_STATE, _STATE.queues["workq"], sort_out(texts)[2])
    except PbsError:
        return
    assert ask.chunks and ask.place and ask.totals
    assert join_select(split_select(ask["schedselect"])) == ask["schedselect"]


def _lines(data):
    return _text(data).split("\n")


@target(
    "max_run\n+=\n[u:bob=2],[g:'a b'=3]",
    "job_sort_formula\n=\nncpus*2+mem/walltime",
    "resources_max.mem\n-=\n1gb",
    "array_indices_submitted\n=\n1-9:2,20",
    "stagein\n=\na@h:b,c@h:d",
    "Variable_List\n=\nA=b\\,c",
)
def attributes(data):
    for table in (JOB, RESERVATION, SERVER, SCHED, QUEUE, NODE) if len(change := _lines(data)) == 3 else ():
        if table.find(change[0].partition(".")[0]):
            with suppress(PbsError):
                table.apply({}, [tuple(change)] * 2, MANAGER, _STATE.catalog)


@target(
    "set queue a,b@svr max_run += \"[u:x=1]\", comment = 'a;b' # note\nc n n1 \\\n resources_available.mem=1gb; p s",
    "import hook h application/x-python base64 -\nunset node @default a.b, c\nactive q a\nhelp set\nl h",
)
def qmgr(data):
    lines = iter(_text(data).splitlines(keepends=True))
    for line in lines:
        with suppress(language.Unreadable):
            for statement in language.statements(line, lambda: next(lines, None)):
                language.parse(statement, "svr".__eq__)


@target("203502281200.30", "3502281200", "311200", "1200")
def dates(data):
    for ahead in (True, False):
        with suppress(ValueError):
            syntax.parse_date(_text(data), ahead=ahead, now=START)


@target(
    "FREQ=WEEKLY;BYDAY=MO,TU;BYHOUR=2;BYMINUTE=5;COUNT=5;WKST=SU\nEurope/Berlin",
    "RRULE:FREQ=MONTHLY;INTERVAL=2;BYMONTH=3;BYMONTHDAY=-1;BYDAY=-1FR;UNTIL=20310101T120000Z\nUTC",
    "FREQ=YEARLY;BYDAY=5MO;COUNT=2\nUTC",
    "FREQ=HOURLY;INTERVAL=24;BYHOUR=17;COUNT=2\nUTC",
)
def recurrences(data):
    rule, _, zone = _text(data).partition("\n")
    with suppress(PbsError):
        starts = recurrence.starts(rule, zone, START, 1)
        assert starts == sorted(set(starts))


@target(
    'resources: "ncpus, mem"\njob_sort_key: "ncpus HIGH" prime\nfairshare_decay_time: 1:00\nfair_share: true all\n'
    'node_sort_key: "mem LOW unused"\nserver_dyn_res: "a !/bin/true"\nfairshare_decay_factor: 0.5\nbackfill_prime: 1',
    "physics 1 root 10\nbob 2 physics 5",
    "YEAR 2030\nweekday 0600 1730\nsaturday none all\n1 Jan 1 New Year",
    "04/15/2030 12:00 04/15/2030 15:30",
)
def scheduler_files(data):
    for name in sched_config.FILES:
        sched_config.read_policy({name: _lines(data)}, _STATE.catalog)


@target(
    "$logevent 0xff\n$usecp *:/a /b\n$prologalarm 3\n$alps_release_jitter 0.1\n$alps_release_timeout 9\n$tmpdir /tmp",
    "$configversion 2\nn[0]: resources_available.ncpus = 4\nn[0]: sharing = force_excl",
)
def mom_files(data):
    _file("mom_priv/config", data)
    with suppress(ConfigError):
        mom_config.load(_HOME)


@target(frame.encode(frame.join_request("alter", ["1"], {"a": "b"}, [("c", "=", "d")]), b"data"))
def frames(data):
    with suppress(ValueError):
        frame.split_request(frame.decode(data)[0])


@target(
    request(requests.Kind.QUEUE_JOB, "", "workq", {"Resource_List.ncpus": 1}, extend="x"),
    request(requests.Kind.DELETE_JOB_LIST, ["1", "2"]),
    request(requests.Kind.JOB_SCRIPT, 0, 0, 4, "1", b"true"),
)
def batch(data):
    with suppress(PbsError):
        requests.decode(data)


@target(
    "; MaxProcs: 8\n; UnixStartTime: 9\n1 0 5 60 2 -1 -1 2 100 512 1 1 1 -1 1 -1 -1 -1",
    "01/02/2030 10:00:00;E;1.svr;user=a group=b queue=q ctime=1 qtime=1 etime=1 start=2 end=9 Exit_status=0 "
    "exec_host=n/0 exec_vnode=(n:ncpus=1:mem=1gb) Resource_List.select=1:ncpus=1 Resource_List.walltime=1:00 "
    "Resource_List.place=pack resources_used.walltime=00:00:07",
)
def traces(data):
    with suppress(BadInput):
        read_workload([_file("trace", data)])
