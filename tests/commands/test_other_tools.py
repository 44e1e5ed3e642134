"""What programs that we cannot install send to PBS, and what they read from the answers. See docs/clients.md."""

import getpass
import grp
import json
import os
import re
import time

from support import BIN, until

USER = getpass.getuser()
GROUP = grp.getgrgid(os.getgid()).gr_name
DURATION = r"\d\d+:\d\d:\d\d"


def script(cluster, name, directives, body):
    path = cluster.work / name
    path.write_text("\n".join(["#!/bin/bash", *(line and f"#PBS {line}" for line in directives), body, ""]))
    return path


def submit(cluster, *words, **options):
    done = cluster.run("qsub", *words, **options)
    assert (done.returncode, done.stderr) == (0, "")
    assert re.fullmatch(rf"\d+(\[\])?\.{re.escape(cluster.name)}\n", done.stdout)
    return done.stdout.strip()


def listed(text):
    """Jobs and their attributes, from `qstat -f`."""
    before, *jobs = text.replace("\n\t", "").split("Job Id: ")
    assert not before
    return {job.split()[0]: dict(re.findall(r"^ +(\S+) = (.*)$", job, re.MULTILINE)) for job in jobs}


def test_nextflow(cluster):
    common = ["-N nf-ALIGN_1", "-j oe", "-q workq", "-l select=1:ncpus=2:mem=512mb", "-l walltime=01:00:00", "-P genes"]
    log = cluster.work / ".command.log"
    script(cluster, ".command.run", ["-l walltime=00:05:00", f"-o {log}", *common], "echo out; echo err >&2")
    task = cluster.finished(submit(cluster, "-N", "nf-ALIGN_1", ".command.run"))
    assert (task["Resource_List"]["walltime"], task["project"], log.read_text()) == ("00:05:00", "genes", "out\nerr\n")

    body = f"touch {cluster.work}/index$PBS_ARRAY_INDEX; sleep 600"
    script(cluster, ".command.run", ["-J 0-2", "-o /dev/null", *common], body)
    array = submit(cluster, "-N", "nf-ALIGN_1", ".command.run")
    until(lambda: sorted(path.name for path in cluster.work.glob("index*")) == ["index0", "index1"])
    (server,) = re.findall(r"^Server: (.*)$", cluster.out("qstat", "-B", "-f"), re.MULTILINE)
    for where in ("workq", f"@{server}"):
        assert {job: fields["job_state"] for job, fields in listed(cluster.out("qstat", "-f", where)).items()} == {
            array: "B"
        }
    cluster.out("qdel", *(array.replace("[]", f"[{index}]") for index in range(3)))
    cluster.finished(array)
    assert cluster.out("qstat", "-f", "workq") == ""


def test_open_ondemand(cluster):
    cluster.env |= {"PBS_DEFAULT": cluster.name, "PBS_EXEC": str(BIN.parent)}
    words = f"-r n -M {USER}@localhost -m n -N sys-dashboard -S /bin/bash -o out.log -q workq -p 5 -A physics -V -j oe"
    words += " -l walltime=01:00:00 -l ncpus=2 -v A=1,B=2"
    first = submit(cluster, *words.split(), stdin='echo "$A$B" >"$PBS_O_WORKDIR/seen"; sleep 600')
    array = submit(cluster, "-h", "-J", "1-2", "-a", "209901010000.00", stdin="true")
    held = submit(cluster, "-h", stdin="true")
    last = submit(cluster, "-W", f"depend=after:{first},afterok:{first}:{held},afternotok:{held},afterany:{array}")
    until(lambda: (cluster.work / "seen").exists() and (cluster.work / "seen").read_text() == "12\n")
    subjobs = [array.replace("[]", f"[{index}]") for index in (1, 2)]
    assert list(listed(cluster.out("qstat", "-f", "-t"))) == [first, array, *subjobs, held, last]
    assert cluster.out("qselect", "-u", f"nobody,{USER}").split() == [first, array, held, last]
    assert cluster.out("qselect", "-T").split() == [first, *subjobs, held, last]

    cluster.running(first)
    job = until(
        lambda: "resources_used.cput" in (job := listed(cluster.out("qstat", "-f", "-t", first))[first]) and job
    )
    expected = {"job_state": "R", "Job_Name": "sys-dashboard", "Account_Name": "physics", "queue": "workq"}
    expected |= {"exec_host": f"{cluster.name}/0*2", "Resource_List.nodect": "1", "Resource_List.ncpus": "2"}
    assert job.items() >= expected.items() and job["Job_Owner"].startswith(f"{USER}@")
    assert time.strptime(job["ctime"]) <= time.strptime(job["stime"])
    for name in ("Resource_List.walltime", "resources_used.walltime", "resources_used.cput"):
        assert re.fullmatch(DURATION, job[name])
    node = json.loads(cluster.out("pbsnodes", "-aSj", "-F", "json"))["nodes"][cluster.name]
    assert (node["ncpus f/t"], node["ngpus f/t"], node["State"]) == ("2/4", "0/0", "free")

    for command in ("qhold", "qrls", "qdel"):
        cluster.out(command, last)
    for command in (["qstat", "-f", "-t"], ["qhold"], ["qrls"], ["qdel"]):
        assert "Job has finished" in cluster.run(*command, last).stderr
        assert "Unknown Job Id" in cluster.run(*command, f"99.{cluster.name}").stderr


def test_cylc(cluster):
    cluster.env = {name: cluster.env[name] for name in ("HOME", "PATH", "PBS_CONF_FILE")}
    name = "model.20270101T0000Z.suite-run1".ljust(236, "x")
    (cluster.work / "log").mkdir()
    directives = ["", f"-N {name}", "-o log/job.out", "-e log/job.err", "-l walltime=3600"]
    body = 'if [[ $1 != again ]]; then exec bash -l "$0" again; fi; echo "$PBS_JOBNAME"'
    over = submit(cluster, script(cluster, "job", directives, body))
    assert cluster.finished(over)["Resource_List"]["walltime"] == "01:00:00"
    assert (cluster.work / "log/job.out").read_text().splitlines()[-1] == name
    alive = submit(cluster, "-h", cluster.work / "job")
    assert re.findall(r"^\d+", cluster.run("qstat", "0", "1", "99").stdout, re.MULTILINE) == ["1"]
    assert re.findall(r"^\d+", cluster.out("qstat", f"{alive}@{cluster.name}"), re.MULTILINE) == ["1"]
    cluster.out("qdel", "1")
    assert cluster.run("qstat", "0", "1").stdout == ""
    cluster.crash("server")
    done = cluster.run("qstat", "1")
    assert done.returncode and "cannot connect to server" in done.stderr


def test_hyperqueue(cluster):
    directives = ["-l select=2", "-N hq-1-1", f"-o {cluster.work}/stdout", f"-e {cluster.work}/stderr"]
    directives += ["-l walltime=00:10:00", '-q workq -A "my project" -V']
    body = f"""PATH={BIN}:$PATH
qstat -f "$PBS_JOBID" -F json >{cluster.work}/inside
pbsdsh -- bash -l -c 'echo "worker $PBS_ENVIRONMENT $PBS_JOBID"'
exit 3"""
    path = script(cluster, "hq-submit.sh", directives, body)
    trial, job = submit(cluster, "-h", path), submit(cluster, path)
    cluster.out("qdel", trial)
    cluster.finished(job)
    jobs = json.loads(cluster.out("qstat", "-f", trial, "-f", job, "-F", "json", "-x"))["Jobs"]
    assert {name: one["job_state"] for name, one in jobs.items()} == {trial: "F", job: "F"}
    assert (jobs[job]["Exit_status"], jobs[job]["Account_Name"]) == (3, "my project")
    assert time.strptime(jobs[job]["stime"]) <= time.strptime(jobs[job]["mtime"])
    assert time.strptime(jobs[trial]["mtime"])
    inside = json.loads((cluster.work / "inside").read_text())["Jobs"][job]
    assert inside["Resource_List"]["walltime"] == "00:10:00"
    assert re.fullmatch(DURATION, inside["resources_used"]["walltime"])
    assert (cluster.work / "stdout").read_text().count(f"worker PBS_BATCH {job}\n") == 2


def test_xdmod(cluster):
    job = submit(cluster, "-A", "physics", "-l", "select=2:ncpus=2:mem=1GB,walltime=60", stdin="exit 3")
    submit(cluster, "-J", "1-2", stdin="true")
    until(lambda: cluster.read("server_priv/accounting").count(";E;") == 4)
    assert all(re.fullmatch(r"\d{8}", path.name) for path in (cluster.home / "server_priv/accounting").iterdir())
    ended = {}
    for line in cluster.read("server_priv/accounting").splitlines():
        kind, name, text = re.fullmatch(r"\d\d/\d\d/\d{4} \d\d:\d\d:\d\d;(\w);([^;]+);([^;]*)", line).groups()
        if kind == "E":
            assert re.fullmatch(r"\d+(\[\d*\])?\..+", name)
            ended[name] = dict(word.split("=", 1) for word in text.split())
    host = re.escape(cluster.name)
    for name, pattern in {
        "user": USER,
        "group": GROUP,
        "account": '"?physics"?',
        "jobname": "STDIN",
        "queue": "workq",
        "Exit_status": "3",
        "exec_host": rf"{host}/0\*2\+{host}/1\*2",
        "exec_vnode": rf"\({host}:.*\)\+\({host}:.*\)",
        "Resource_List.ncpus": "4",
        "Resource_List.nodect": "2",
        **dict.fromkeys(("session", "ctime", "qtime", "etime", "start", "end"), r"[1-9]\d*"),
        **dict.fromkeys(("resources_used.mem", "resources_used.vmem", "Resource_List.mem"), r"\d+[kmgt]b"),
        **dict.fromkeys(("resources_used.walltime", "resources_used.cput", "Resource_List.walltime"), DURATION),
    }.items():
        assert re.fullmatch(pattern, ended[job][name]), name


def test_resources_in_every_spelling(cluster):
    for words, expected in {
        "-l select=1:ncpus=1:mem=20kB": {"mem": "20kb"},
        "-l select=1:ncpus=1:mem=1234B -l walltime=0:10:0": {"walltime": "00:10:00"},
        "-l select=1:ncpus=1:mem=1073741824 -l place=scatter:exclhost": {"place": "scatter:exclhost"},
        "-l select=2:ncpus=2:mpiprocs=2:ompthreads=1 -l place=pack:shared": {"mpiprocs": 4, "ncpus": 4, "nodect": 2},
        "-l ncpus=2,mem=14GB": {"ncpus": 2, "mem": "14gb", "nodect": 1},
        f"-l walltime=90,nodes=2:ppn=2,mem=100mb -W group_list={GROUP}": {"ncpus": 4, "walltime": "00:01:30"},
    }.items():
        as_flags = submit(cluster, "-h", *words.split(), stdin="true")
        as_directives = submit(cluster, stdin=f"#!/bin/sh\n\n# why\n#PBS -V -h\n\n#PBS -V\n#PBS {words}\ntrue")
        for job in (as_flags, as_directives):
            assert cluster.job(job)["Resource_List"].items() >= expected.items(), words


def test_errors_are_worded_as_tools_expect(cluster):
    over, held, unknown = cluster.qsub("-W", "block=true"), cluster.qsub("-h"), f"99.{cluster.name}"
    for bad, status, message in (
        (unknown, 153, f"qstat: Unknown Job Id {unknown}\n"),
        (over, 35, f"qstat: {over} Job has finished, use -x or -H to obtain historical job information\n"),
    ):
        done = cluster.run("qstat", "-f", bad, held)
        assert (done.returncode, done.stderr, list(listed(done.stdout))) == (status, message, [held])
    assert json.loads(cluster.run("qstat", "-f", "-F", "json", unknown).stdout).keys() == {
        "timestamp",
        "pbs_version",
        "pbs_server",
    }
    cluster.qmgr("set server job_history_enable = False")
    done = cluster.run("qstat", "-x")
    assert done.returncode == 0 and "PBS is not configured to maintain job history" in done.stderr
