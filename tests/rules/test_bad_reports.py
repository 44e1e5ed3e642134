"""Whatever a MoM reports, the rules take it or leave it out."""

from hypothesis import given, settings
from hypothesis import strategies as st
from support.world import World

from qyard.model.messages import Ended, Exiting, Hello, HookEdits, Inventory, Started, Usage
from qyard.rules import hook_edits
from qyard.rules.cluster import moms

WORDS = (
    "",
    "x",
    "-1",
    "1",
    "1.5",
    "nan",
    "inf",
    "1e400",
    "9" * 30,
    "9" * 5000,
    "²",
    "1:2",
    "1gb",
    "a",
    "b",
    "\udcff\n",
)
TEXT = st.sampled_from((*WORDS, "offline", "workq", "True", "u", "1:ncpus=2", "afterok:0", "long", "size", "nh", "@a"))
RESOURCE = st.sampled_from(
    ("cput", "walltime", "mem", "ncpus", "cpupercent", "host", "vnode", "select", "own", "", ".")
)
ON_VNODE = RESOURCE.map("resources_available.{}".format) | st.sampled_from(
    ("pcpus", "state", "queue", "sharing", "Mom", "priority", "comment", "ncpus", "resources_available", "")
)
ON_JOB = st.builds("{}.{}".format, st.sampled_from(("Resource_List", "resources_used")), RESOURCE) | st.sampled_from(
    ("Hold_Types", "Execution_Time", "run_count", "comment", "Variable_List", "depend", "queue", "job_state", "")
)
NUMBER = st.sampled_from((0, 1, -1, -3, -4, -18, -19, 271, 2**63, -(2**70)))
JOB = st.sampled_from(("0.svr", "1.svr", "2[].svr", "2[1].svr", "9.svr", ""))


def few(keys, values):
    return st.dictionaries(keys, values, max_size=3)


USED, RUN = few(RESOURCE, TEXT), st.just(1)
VNODES = few(st.sampled_from(("a", "b", "a[0]", "", "a b")), few(ON_VNODE, TEXT))
INVENTORY = st.builds(Inventory, VNODES, few(RESOURCE, st.tuples(TEXT, TEXT)))
REPORT = st.one_of(
    INVENTORY,
    st.builds(Hello, st.just(""), INVENTORY, st.lists(st.tuples(JOB, NUMBER)), TEXT),
    st.builds(Started, JOB, RUN, NUMBER, TEXT, USED),
    st.builds(Usage, JOB, RUN, USED),
    st.builds(Exiting, JOB, RUN),
    st.builds(Ended, JOB, RUN, NUMBER, USED, NUMBER, TEXT, TEXT, st.booleans(), node_fault=st.booleans()),
    st.builds(
        HookEdits,
        VNODES,
        few(RESOURCE, TEXT),
        few(JOB, RUN),
        few(JOB, few(ON_JOB, TEXT)),
        few(JOB, st.sampled_from(("delete", "rerun", "x"))),
        TEXT,
        st.booleans(),
    ),
)


@settings(max_examples=150)
@given(st.lists(st.tuples(st.sampled_from("ab"), REPORT), min_size=4, max_size=10))
def test_no_report_raises_in_the_rules_or_later(reports):
    world = World("fair_share: true", a=4, b=4)
    jobs = [
        world.submit(select="1:host=a"),
        world.submit(select="1:host=a+1:host=b", **{"Resource_List.cput": 100}),
        world.submit(array_indices_submitted="1-9"),
    ]
    world.settle()
    for host, report in reports:
        if isinstance(report, Hello):
            report.host = host
            moms.hello(world.state, report)
        elif isinstance(report, Inventory):
            moms.take_inventory(world.state, host, report)
        elif isinstance(report, HookEdits):
            hook_edits.take_report(world.state, host, report)
        else:
            moms.take_report(world.state, host, report)
        world.schedule()
        world.commit()
    world.advance(100)
    assert all(world.show(job) for job in jobs)
    world.restart()
