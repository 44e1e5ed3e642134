"""Founding, joining and looking after a cluster."""

import os
import socket
import time

import pytest
from support import until
from support.hosts import free_ports

from qyard.cluster import certificates, checkup, own_database, services
from qyard.home import Home
from qyard.link.packets import Beacon


def home_of(host):
    return Home(host.env["PBS_CONF_FILE"])


def refused(host, *words):
    done = host.run("qyard", *words)
    assert done.returncode and "Traceback" not in done.stderr, done.stderr
    return done.stderr


def test_one_command_moves_a_running_installation_and_keeps_everything(new_site):
    head = new_site.make_host("svr")
    head.up()
    head.qmgr("set node svr resources_available.ncpus = 4", "create resource colour", "create queue q queue_type = e")
    over = head.qsub("-W", "block=true", "-v", "ODD=\udcff")
    running = head.qsub("-r", "n", script=f"until [ -e {new_site.work}/go ]; do sleep 0.1; done; exit 5")
    waiting = head.qsub("-W", f"depend=afterany:{running}", "-o", "kept", script="echo kept")
    head.qsub("-h", "-J", "1-1000")
    head.out("pbs_rsub", "-R", "203501010000", "-D", "600", "-I", "30")
    head.running(running)

    def everything():
        return head.qmgr("print server"), head.out("pbs_rstat", "-f"), head.job(over), head.out("qselect", "-xT")

    before = everything()
    new_site.found()
    assert everything() == before
    assert not (head.home / "server_priv/qyard.db").exists()
    (new_site.work / "go").touch()
    assert head.finished(running)["Exit_status"] == 5
    head.finished(waiting)
    assert (new_site.work / "kept").read_text() == "kept\n"
    assert head.qsub() == "5.svr"
    assert [head.read("server_priv/accounting").count(f";E;{job};") for job in (over, running, waiting)] == [1, 1, 1]

    head.out("qyard", "down")
    assert not any(map(head.pid, ("database", "broker", "server", "mom")))
    head.up()
    assert head.job(running)["Exit_status"] == 5


def test_an_init_that_fails_leaves_the_installation_running(new_site):
    head = new_site.make_host("svr")
    head.up()
    job, (closed,) = head.qsub("-h"), free_ports(1)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for options, cause in (
            (["--broker-port", taken.getsockname()[1]], "choose another with --broker-port"),
            (["--broker-port", "x"], "from 1 to 65535"),
            (["--broker", "nats://127.0.0.1"], "tls://HOST:PORT"),
            (["--broker-port", closed, "--database", "nonsense"], "postgresql://"),
            (["--broker-port", closed, "--database", f"postgresql://127.0.0.1:{closed}/x"], "sslmode=verify-full"),
            (
                ["--broker-port", closed, "--database", f"host=127.0.0.1 port={closed} sslmode=require"],
                "Connection refused",
            ),
            (["--login"], "--login does not go with init"),
        ):
            assert cause in refused(head, "cluster", "init", "--address", "127.0.0.1", *options)
    if os.geteuid() == 0:
        head.home.chmod(0o700)
        assert "cannot reach" in refused(head, "cluster", "init", *new_site.places())
        head.home.chmod(0o755)
    assert head.job(job)["job_state"] == "H"
    assert new_site.found().head.job(job)["job_state"] == "H"


def test_the_sites_own_broker_and_database_serve_a_second_cluster(site, new_site):
    with own_database._admin(home_of(site.head)) as admin:
        admin.execute("CREATE ROLE second LOGIN PASSWORD 'word'")
        admin.execute("CREATE DATABASE second OWNER second")
        database = f"postgresql://second:word@127.0.0.1:{admin.info.port}/second?sslmode=require"
    (authority := new_site.folder / "ca.pem").write_text(site.head.credential.authority)
    head = new_site.make_host("svr")
    (head.home / "pbs.conf").write_text("PBS_SERVER=second\n")
    options = ["--broker", *site.head.credential.brokers, "--broker-ca", authority, "--database", database]
    assert "account.conf" in head.out("qyard", "cluster", "init", "--address", "127.0.0.1", *options, "--run-jobs")
    services.put(home_of(site.head), "broker", "second.conf", (head.home / "broker/account.conf").read_text())
    settings = site.head.home / "broker/nats.conf"
    settings.write_text(settings.read_text().replace('"account.conf"', '"account.conf"\ninclude "second.conf"\n'))
    services.reload(home_of(site.head), "broker")
    assert head.qsub("-W", "block=true") == "0.second"
    assert (head.pid("broker"), head.pid("database")) == (None, None)
    assert site["n1"].out("qstat", "-B").count("svr") == 1


def test_bad_names_and_files_are_refused_with_the_cause(site):
    for words, cause in (
        (["add", "N1"], "has a credential already"),
        (["add", "fine", "a*b"], "not a host's name"),
        (["add", "../up"], "not a host's name"),
        (["add", "x", "--output", "missing"], "not a folder"),
        (["remove", "nobody"], "has no credential"),
        (["remove", "svr"], "cannot be removed"),
        (["init"], "already"),
    ):
        assert cause in refused(site.head, "cluster", *words)
    assert site.head.out("qyard", "cluster", "list").split()[1::2][:4] == ["svr", "n1", "n2", "login"]
    assert not list(site.work.glob("*.qyard"))
    assert "on the head" in refused(site["n1"], "cluster", "add", "x")
    assert "is not a credential" in refused(site["n1"], "join", site.head.home / "pbs.conf")
    assert "is n1 of the cluster svr" in refused(site["n1"], "join", site.folder / "n2.qyard")
    assert "--kill-jobs cannot be used" in refused(site["n1"], "down", "--kill-jobs")
    assert "only a head runs a server" in site["n1"].run("pbs_server").stderr


def test_a_credential_is_private_and_survives_a_windows_editor(site):
    file = site.folder / "login.qyard"
    assert file.stat().st_mode & 0o777 == (site["login"].home / "mom_priv/credential").stat().st_mode & 0o777 == 0o600
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert "a login host of svr" in site["login"].out("qyard", "join", file)
    site["login"].out("qstat")


def test_the_units_run_this_hosts_parts(site):
    for name, parts in (("svr", ["broker", "database", "mom", "server"]), ("n1", ["mom"])):
        (folder := site.folder / f"units-{name}").mkdir()
        site[name].out("qyard", "cluster", "units", "--output", folder)
        assert sorted(path.name for path in folder.iterdir()) == [f"qyard-{part}.service" for part in parts]
    unit = dict(line.split("=", 1) for line in (folder / "qyard-mom.service").read_text().split("\n") if "=" in line)
    assert unit["KillMode"] == "process"
    site["n1"].out("qyard", "down")
    with site["n1"].start("sh", "-c", f"exec {unit['ExecStart']}") as mom:
        until(lambda: site["n1"].run("qyard", "status").returncode == 0)
        mom.terminate()
    assert mom.returncode == 0
    site["n1"].up()


def test_doctor_names_an_expiring_certificate_and_renew_mends_it(site):
    assert "WRONG" not in site.head.out("qyard", "doctor")
    authority = [(site.head.home / f"server_priv/cluster/authority{end}.pem").read_text() for end in ("", "-key")]
    for name, text in zip(("certificate.pem", "key.pem"), certificates.issue(*authority, "localhost", 3), strict=True):
        services.put(home_of(site.head), "broker", name, text)
    services.reload(home_of(site.head), "broker")
    until(lambda: "qyard cluster renew" in site["n1"].run("qyard", "doctor").stdout)
    site.head.out("qyard", "cluster", "renew")
    until(lambda: site["n1"].run("qyard", "doctor").returncode == 0)


@pytest.mark.parametrize(("offset", "words"), [(0, "agrees with"), (600, "behind"), (-600, "ahead of")])
def test_doctor_names_clock_skew(offset, words):
    finding = checkup.judge_clock(Beacon("svr", time.time() + offset, 2))
    assert (words in finding.text, bool(finding.remedy)) == (True, bool(offset))


def test_doctor_names_a_missing_user(network):
    job = network["login"].qsub("-h", user="bob")
    (passwd := network.folder / "passwd").write_text("root:x:0:0::/root:/bin/bash\n")
    network["n1"].out("mount", "--bind", passwd, "/etc/passwd")
    done = network["n1"].run("qyard", "doctor")
    assert (done.returncode, "have no account here: bob\n" in done.stdout) == (1, True), job


def test_doctor_names_an_unreachable_broker(site):
    site.head.crash("broker")
    until(lambda: site["n1"].run("qyard", "status").returncode == 3)
    assert "The broker cannot be used: tls://127.0.0.1:" in site["n1"].run("qyard", "doctor").stdout
    assert "The broker is not running" in site.head.run("qyard", "doctor").stdout
    waiting = site["n1"].start("qstat", "-B")
    site.head.up()
    assert "svr" in waiting.communicate()[0]
