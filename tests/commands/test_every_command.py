import importlib
import subprocess
import sys

import pytest
from support import BIN

from qyard import __version__

NAMES = (
    "qsub qstat qdel qhold qrls qalter qsig qmsg qmove qorder qrerun qrun qselect qmgr qenable qdisable qstart qstop "
    "qterm pbsfs pbsnodes tracejob pbs_rsub pbs_rstat pbs_rdel pbs_ralter pbsdsh pbs_tmrsh pbs_remsh pbs_attach "
    "pbs_release_nodes"
)
DEAR = {"re", "json", "typing", "enum", "argparse", "socket", "collections", "functools", "dataclasses", "msgspec"}


@pytest.mark.parametrize("name", NAMES.split())
def test_help_and_version_come_from_the_table(name, capfd):
    module = importlib.import_module(f"qyard.commands.{name}")
    assert module.main(["--version"]) == 0
    assert capfd.readouterr().out == f"pbs_version = {__version__}\n"
    assert module.main(["--help"]) == 0
    shown = capfd.readouterr().out
    assert all(f"\n  {flag} " in shown for flag in module.COMMAND.options)
    assert module.main(["-Y"]) == module.COMMAND.usage_status
    assert capfd.readouterr().err.startswith(f"{name}: invalid option -- 'Y'\nusage: {name} ")


def test_qyard_and_its_subcommands_give_one_version(capfd):
    main = importlib.import_module("qyard.commands.qyard").main
    assert main(["--version"]) == main(["up", "--version"]) == 0
    assert capfd.readouterr().out == f"qyard {__version__}\n" * 2


def imported(cluster, *words):
    done = cluster.run(sys.executable, "-X", "importtime", *words, stdin="#PBS -l ncpus=1 -a 1200\ntrue")
    assert done.returncode == 0, done.stderr
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_the_usual_paths_import_nothing_dear(cluster):
    at_start = imported(cluster, "-c", "")
    for line in (
        "qsub -h -V -v A=1",
        "qstat",
        "qstat -f 0",
        "qstat -xf -F json",
        "qselect",
        "qalter -N x 0",
        "pbsnodes -av",
        "pbs_rstat",
        "qdel 0",
    ):
        name, *words = line.split()
        assert not (imported(cluster, BIN / name, *words) - at_start) & DEAR, line


def test_a_reader_that_leaves_early_is_no_error(cluster):
    cluster.qsub("-h", "-J", "1-5000")
    done = cluster.run("bash", "-c", "qstat -tf | head -1; echo ${PIPESTATUS[0]}")
    assert (done.stdout, done.stderr) == (f"Job Id: 0[].{cluster.name}\n141\n", "")


def test_a_full_disk_is_an_error(cluster):
    with open("/dev/full", "w") as full:
        done = subprocess.run(["qstat", "-B"], env=cluster.env, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "qstat: No space left on device\n")


def test_only_this_cluster_is_reached(cluster):
    job = cluster.qsub("-h", "-q", f"workq@{cluster.name}", env={"PBS_DEFAULT": cluster.name.upper()})
    assert job in cluster.out("qstat", "-w", f"{job}@{cluster.name}:15001")
    for words, env, status in (
        (["qstat"], {"PBS_DEFAULT": "elsewhere"}, 255),
        (["qstat"], {"PBS_SERVER": "elsewhere"}, 255),
        (["qdel", "0@elsewhere"], {}, 160),
        (["qsub", "-q", "@elsewhere"], {}, 160),
    ):
        done = cluster.run(*words, env=env)
        assert (done.returncode, done.stdout) == (status, "")
        assert f"{words[0]}: cannot connect to server elsewhere (errno=15008)" in done.stderr
    assert cluster.out("qselect") == job


def test_without_a_cluster_the_error_says_how_to_get_one(new_cluster):
    done = new_cluster.run("qstat")
    assert done.returncode == 255
    assert "qyard up" in done.stderr
    assert "cannot connect to server" in done.stderr


def test_an_empty_home_is_not_taken_for_the_current_folder(cluster):
    assert "illegal --home value" in cluster.run("qyard", "status", "--home", "").stderr
