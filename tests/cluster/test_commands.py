"""Commands and jobs on hosts other than the server's."""

import getpass
import hashlib
import random

from qyard.client.connection import Connection
from qyard.home import Home


def test_a_job_from_the_login_host_runs_on_a_compute_host(site):
    login = site["login"]
    done = login.run("qsub", "-W", "block=true", "-l", "select=1:host=n2", "-o", "hello", stdin="echo hello; exit 7")
    assert done.returncode == 7, done.stderr
    assert (site.work / "hello").read_text() == "hello\n"
    job = site["n1"].job(done.stdout.strip())
    assert (job["Job_Owner"], job["exec_host"]) == (f"{getpass.getuser()}@login", "n2/0")


def test_only_compute_hosts_have_vnodes(site):
    assert sorted(line for line in site.head.out("pbsnodes", "-a").split("\n") if line[:1].strip()) == ["n1", "n2"]
    assert site["login"].pid("keeper") is None


def test_a_script_far_above_the_brokers_limit_arrives_whole(site):
    text = "".join(f"{random.Random(n).randbytes(500).hex()}\n" for n in range(6000))
    site["login"].qsub("-W", "block=true", "-o", "digest", script=f"sha256sum <<'END'\n{text}END\n")
    assert (site.work / "digest").read_text().split()[0] == hashlib.sha256(text.encode()).hexdigest()


def test_a_reader_that_stalls_holds_up_nobody_else_and_loses_nothing(site):
    login = site["login"]
    array = login.qsub("-h", "-J", "1-8000")
    pages = Connection(home=Home(login.env["PBS_CONF_FILE"])).status("job", [array], {"subjobs": "1"}, print)
    fields = list(next(pages))
    assert login.job(array)["job_state"] == "H"
    fields += [field for page in pages for field in page]
    assert sum(field.startswith("#") for field in fields) == 8001
    login.out("qdel", array)


def test_status_describes_each_kind_of_host(site):
    for name, role, parts in (("svr", "head", 4), ("n1", "compute", 1), ("login", "login", 1)):
        lines = {line[:13].strip(): line[13:] for line in site[name].out("qyard", "status").split("\n")}
        assert (lines["This host"], lines["Vnodes"]) == (f"{name}, a {role} host", "2 free")
        assert len(lines["Processes"].split(",")) == parts


def test_a_command_waits_for_its_hosts_mom_to_restart_but_not_for_one_that_was_shut_down(site):
    login = site["login"]
    job = login.qsub("-h")
    login.crash("mom")
    commands = [login.start("qstat", "-B"), login.start("qdel", job)]
    assert "not running" in login.run("qyard", "status").stdout
    login.revive("mom")
    assert [(one.communicate()[1], one.returncode) for one in commands] == [("", 0)] * 2
    login.out("qyard", "down")
    assert not (login.home / "server.sock").exists()
    login.up()


def test_what_takes_a_head_says_so_elsewhere(site):
    for words in (["qyard", "gateway", "--listen", "127.0.0.1:0"], ["tracejob", "999"]):
        assert "on a head" in site["login"].run(*words).stderr
