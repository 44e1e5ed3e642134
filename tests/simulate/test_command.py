import gzip
import json
import os
import pty
import subprocess

import pytest
from support import BIN, until
from support.workloads import Job, generate, swf

from qyard.commands import qyard

# On 4 CPUs: the second must wait for the first, and the third fits beside the first and ends in time.
THREE = [Job(0, 100, 3, 100, 1), Job(10, 50, 4, 60, 2), Job(20, 5, 1, 30, 3)]


@pytest.fixture
def simulate(tmp_path, capfd, monkeypatch):
    """Writes the files, and gives the JSON, or else the complaint."""
    monkeypatch.chdir(tmp_path)

    def run(*words, **files):
        for name, content in files.items():
            (path := tmp_path / name.replace("__", "/")).parent.mkdir(exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        status = qyard.main(["simulate", "--json", *words])
        out, err = capfd.readouterr()
        return err if status else json.loads(out)

    return run


def record(job, ctime, start, end, select, where, more="", letter="E"):
    pairs = f"user=ann group=lab queue=long ctime={ctime} etime={ctime} start={start} exec_vnode={where} end={end}"
    return f"01/02/2026 10:00:00;{letter};{job}.svr;{pairs} Resource_List.select={select} {more}\n"


def test_the_figures_of_a_case_worked_by_hand(simulate):
    data = simulate("t", "--policy", "easy,fcfs", t=swf(THREE, 4))
    easy, fcfs = data["policies"]
    assert data.items() >= easy.items()
    assert (easy["jobs"], easy["mean_wait_s"], easy["max_wait_s"], easy["mean_bounded_slowdown"]) == (3, 30, 90, 1.6)
    assert easy["utilisation"] == round(505 / 600, 4)
    assert (fcfs["max_wait_s"], fcfs["mean_bounded_slowdown"]) == (130, round((1 + 2.8 + 13.5) / 3, 3))
    assert simulate("t", "--cpus", "8")["max_wait_s"] == 0


FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "case": lambda text: text.upper().encode(),
    "latin-1": lambda text: f"; Jülich\n\n{text}".rstrip().encode("latin-1"),
    "unsorted": lambda text: "\n".join(reversed(text.split("\n"))).encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_trace_as_people_save_it_gives_the_clean_result(simulate, form):
    text = swf(generate("serial", 1, 80), 16)
    assert simulate("t", t=FORMS[form](text)) == simulate("t", t=text)


def test_jobs_that_cannot_be_replayed_are_counted_and_named(simulate):
    odd = [Job(30, -1, 1, 60, 1), Job(30, 9, 1, -1, 1), Job(30, 9, -1, 60, 1), Job(30, 9, 5, 60, 1)]
    data = simulate("t", t=swf(THREE + odd, 4))
    assert (data["jobs"], data["skipped"], data["unfinished"], data["max_wait_s"]) == (3, 3, 1, 90)
    assert [note[:4] for note in data["notes"]] == ["t:5:", "t:6:", "t:7:", "t:8:"]
    assert "never started: Can Never Run" in data["notes"][-1]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (swf(THREE, 4) + "4 5 6\n", "t:5: a job of the Standard Workload Format has 18 fields, not 3"),
        (swf(THREE, 4).replace(" 50 ", " 5o "), "t:3: a field is not a number"),
        (swf(THREE, 4).replace(" 50 ", " nan "), "t:3: a field is not a number"),
        (swf(THREE, 4).replace(" 50 ", " 1e30 "), "t:3: a time is over"),
        (swf(THREE, 4).partition("\n")[2], "give --cpus"),
        (swf(THREE, 4).encode("utf-16"), "t:1: this is not a line of UTF-8 text"),
        pytest.param(gzip.compress(swf(THREE, 4).encode(), mtime=0)[:-12], "t: Compressed file ended", id="cut gzip"),
        ("", "has no job"),
        (record(1, 5, "x", 9, "1", "(a:ncpus=1)"), "t:1: this E record cannot be read"),
    ],
)
def test_a_bad_trace_is_refused_by_line(simulate, content, complaint):
    assert complaint in simulate("t", t=content)


def test_a_sites_own_files_and_settings_apply(simulate):
    jobs = [Job(0, 100, 4, 100, 1), Job(1, 1000, 4, 1000, 1), Job(2, 10, 4, 10, 2)]
    files = {
        "t": swf(jobs, 4),
        "short__sched_config": 'job_sort_key: "walltime LOW"\r\nload_balancing: true\r\n',
        "share__sched_config": "fair_share: true\n",
        "share__resource_group": "u1 10 root 50\nu2 11 root 50\n",
        "formula__sched_config": "",
        "formula__qmgr": "set server job_sort_formula = -walltime\nset server colour = red\n",
    }
    data = simulate("t", "--policy", "easy,short/sched_config,share,formula", **files)
    assert [one["max_wait_s"] for one in data["policies"]] == [1098, 109, 109, 109]
    assert "sched_config:2: load_balancing is not honoured" in data["notes"][0]
    assert data["notes"][1].startswith("formula: formula/qmgr:2: not honoured")
    assert "q:2: qmgr: Illegal operation" in simulate("t", "--qmgr", "q", q="\nfrob server\n")
    assert "'fair' is not easy, fcfs" in simulate("t", "--policy", "fair")
    nodes = "".join(f"create node {name} resources_available.ncpus=4\n" for name in "abc")
    assert simulate("t", "--qmgr", "q", q=nodes).items() >= {"cpus": 12, "max_wait_s": 0}.items()


@pytest.mark.parametrize(("order", "jobs", "wait"), [("S", 2, 10), ("R", 2, 30), ("D", 1, 0)])
def test_preemption_costs_its_victim(simulate, order, jobs, wait):
    log = record(1, 1000, 1000, 1100, "1:ncpus=2", "(a:ncpus=2)") + record(
        2, 1020, 1100, 1110, "1:ncpus=2", "(a:ncpus=2)"
    ).replace("long", "fast")
    settings = f"c q fast queue_type=e,enabled=t,started=t,priority=200\nset sched preempt_order = {order}"
    data = simulate("log", "--qmgr", "q", log=log, q=settings)
    assert (data["jobs"], data["max_wait_s"], data["recorded"]["max_wait_s"]) == (jobs, wait, 80)


def test_accounting_logs_give_the_jobs_and_the_machine(simulate):
    both, walltime = "(a:ncpus=2:ngpus=1)+(b:ncpus=2:ngpus=1)", "Resource_List.walltime=00:10:00 Resource_List.ncpus="
    first = record(1, 1000, 1000, 1100, "2:ncpus=2:ngpus=1:big=True", both, f"{walltime}4 Resource_List.ngpus=2")
    second = record("2[1]", 1010, 1200, 1250, "1:ncpus=1", "(a:ncpus=1)", f'{walltime}1 account="a b"')
    others = record("2[]", 1010, 1200, 1250, "1:ncpus=1", "") + record(1, 1, 1, 9, "1", "(z:ncpus=9)", letter="R")
    data = simulate("logs", logs__20260102=first + others, logs__20260103=gzip.compress((second + first).encode()))
    assert (data["jobs"], data["cpus"], data["max_wait_s"], data["recorded"]["max_wait_s"]) == (2, 4, 90, 190)
    assert data["notes"] == ["logs/20260102:1: the resource big is not defined, so requests for it are left out"]


def test_a_real_clusters_logs_and_settings_replay(cluster):
    cluster.qmgr("create queue door queue_type=route,route_destinations=workq,enabled=true,started=true")
    cluster.qmgr("set queue workq from_route_only = true")
    for option in ("-lncpus=4,mem=1gb", "-lnodes=1:ppn=2,walltime=60", "-J1-3"):
        cluster.qsub("-q", "door", option, "--", "/bin/true")
    until(lambda: cluster.read("server_priv/accounting").count(";E;") == 6)
    (cluster.work / "settings").write_text(cluster.qmgr("print server", "print node @default", "print sched"))
    logs = cluster.home / "server_priv/accounting"
    data = json.loads(cluster.out("qyard", "simulate", logs, "--policy", cluster.home, "--qmgr", "settings", "--json"))
    assert (data["jobs"], data["cpus"], data["unfinished"], data["notes"]) == (5, 4, 0, [])


def test_the_page_stands_alone_and_keeps_text_as_text(simulate, tmp_path):
    simulate("<b>", "--policy", "easy,fcfs", "--html", "page", **{"<b>": swf(THREE, 4)})
    page = (tmp_path / "page").read_text()
    assert (page.count("<svg"), page.count("<polyline")) == (6, 6)
    assert not any(text in page for text in ("<b>", "<script", "http", "nan"))
    assert "overwrite" in simulate("<b>", "--html", "./<b>")


def test_the_progress_bar_is_only_for_a_terminal(tmp_path):
    (tmp_path / "t").write_text(swf(THREE, 4))
    words = [BIN / "qyard", "simulate", tmp_path / "t"]
    piped = subprocess.run(words, capture_output=True, check=True)
    reader, terminal = pty.openpty()
    shown = subprocess.run(words, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"})
    assert (piped.stderr, shown.stdout) == (b"", piped.stdout)
    assert b"easy" in os.read(reader, 10_000)
    os.close(reader)
    os.close(terminal)


def test_a_dynamic_resource_holds_no_job_back(simulate):
    log = record(1, 100, 100, 200, "1:ncpus=1", "(n1:ncpus=1)", "Resource_List.lic=2")
    files = {"p__sched_config": 'server_dyn_res: "lic !count"\n', "p__qmgr": "create resource lic type=long\n"}
    data = simulate("log", "--policy", "p", log=log, **files)
    assert (data["jobs"], data["unfinished"]) == (1, 0)


def test_a_logged_soft_walltime_above_the_walltime_does_not_lose_the_job(simulate):
    times = "Resource_List.walltime=00:02:00 Resource_List.soft_walltime=01:00:00"
    assert simulate("log", log=record(1, 100, 100, 200, "1:ncpus=1", "(n1:ncpus=1)", times))["jobs"] == 1


def test_a_dump_of_openpbs_keeps_each_users_limit_and_may_have_hooks(simulate):
    limits = "".join(f'set server max_run = "[u:{user}=1]"\n' for user in ("u1", "u2"))
    hook = "create hook h\nimport hook h application/x-python base64 -\ncGFzcwo=\n\n"
    data = simulate("t", "--qmgr", "q", q=hook + limits, t=swf([Job(0, 100, 1, 100, 1)] * 2, 4))
    assert (data["max_wait_s"], data["notes"]) == (100, ["q:1: hooks are not run (and 1 more)"])
