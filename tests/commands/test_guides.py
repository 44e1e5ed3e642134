"""Manual pages through the real `man`, and completion by pressing Tab in real shells."""

import re
import shutil

import pytest
from support import BIN
from support.terminal import Terminal

from qyard.commands.shared.guides import catalogue, completing

SHARE = BIN.parent / "share"
TABLES = [*catalogue.pbs_commands(), *catalogue.subcommands()]


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


@needs("man")
def test_man_shows_all_that_help_does(new_cluster):
    def page(*name):
        done = new_cluster.run("man", "--warnings", *name, env={"MANPATH": "", "MANWIDTH": "1000", "LC_ALL": "C.UTF-8"})
        assert (done.returncode, done.stderr) == (0, "")
        return " ".join(done.stdout.split())

    index = page("qyard")
    everything = page(*(command.name.replace(" ", "-") for command in TABLES))
    for command in TABLES:
        assert f" {command.name.replace(' ', '-')}(1) " in index
        options = (f"{one.flag} {one.value} {one.description}" for one in command.options.values())
        for text in (command.summary, *(f"{command.name} {form}" for form in command.forms), *options):
            assert " ".join(text.replace("`", "").split()) in everything
    assert page("qyard", "up").startswith("QYARD-UP(1)")


def test_the_tables_say_what_each_word_is(cluster, monkeypatch):
    monkeypatch.setenv("PBS_CONF_FILE", cluster.env["PBS_CONF_FILE"])
    over, held = cluster.qsub("-W", "block=true"), cluster.qsub("-h", "-N", "held")
    booking = cluster.out("pbs_rsub", "-R", "209901010000", "-D", "60").split()[0]
    queue = booking.partition(".")[0]
    assert completing.offer(["qdel", ""]) == {held: "held"}
    for line, expected in {
        "qdel -x ": {over, held},
        "/some/bin/qorder 1 ": {held},
        "qorder 1 2 ": set(),
        "qmove ": {"workq", queue},
        "qmove workq ": {held},
        "qstat ": {held, "workq", queue},
        "qstat -Q w": {"workq"},
        "qstat -fF ": {"json", "dsv"},
        "qsub -N 'two words' -q \"w": {"workq"},
        "qsub -N ": set(),
        "qsub -X": set(),
        "qsub -Y ": set(),
        "qsub -- ls -": "files",
        "qsub ": "files",
        "pbs_rdel ": {booking},
        "pbsnodes -o ": {cluster.name},
        "pbsnodes -v ": {cluster.name},
        "qyard wh": {"why"},
        "qyard why ": {held},
        "qyard up --d": {"--detach"},
        "qyard up --home=": "folders",
        "qyard cluster re": {"remove", "renew"},
        "qyard cluster share ": "folders",
        "qyard completion ": {"bash", "zsh", "fish"},
        "qyard nonsense ": set(),
        "ls ": set(),
        "": set(),
    }.items():
        found = completing.offer(completing.split(line))
        assert (found if isinstance(found, str) else set(found)) == expected, line
    cluster.down()
    assert completing.offer(["qdel", ""]) == {}


@pytest.mark.parametrize(
    ("shell", "loading"),
    [
        ("bash --norc", "source <(qyard completion bash)"),
        ("bash --norc", f"for c in qsub qstat qdel qyard; do . {SHARE}/bash-completion/completions/$c; done"),
        pytest.param("zsh -f", "autoload compinit; compinit -uD; source <(qyard completion zsh)", marks=needs("zsh")),
        pytest.param(
            "zsh -f", f"fpath+={SHARE}/zsh/site-functions; autoload compinit; compinit -uD", marks=needs("zsh")
        ),
        pytest.param("fish --no-config", "qyard completion fish | source", marks=needs("fish")),
    ],
    ids=["bash", "bash-installed", "zsh", "zsh-installed", "fish"],
)
def test_tab_completes_in_a_shell(shell, loading, cluster):
    job = cluster.qsub("-h")
    (cluster.work / "my job.sh").touch()
    (cluster.work / "my-home").mkdir()
    with Terminal(cluster, *shell.split(), size=(24, 200)) as terminal:
        terminal.type(f"{loading}; echo load''ed\n")
        terminal.expect("loaded")
        for typed, completed in {
            "qdel ": job,
            "qsub -q wo": "workq",
            "qstat -F j": "json",
            "qyard up --de": "--detach",
            "qyard up --home my": "my-home",
            "qyard up --home=my": "--home=my-home",
            "qsub my\\ j": "my job.sh",
        }.items():
            # Ctrl-A goes to the start of the line, so that the completed words are printed and not run.
            terminal.type(f"{typed}\t END\x01printf '<%s>' \r")
            assert terminal.expect(r"<([^<>]*)><END>")[1].rstrip("/") == completed


def test_completion_wants_one_known_shell(new_cluster):
    for words in ([], ["tcsh"], ["bash", "zsh"]):
        done = new_cluster.run("qyard", "completion", *words)
        assert (done.returncode, done.stdout) == (2, "")
        assert re.match("qyard completion: name one shell: bash, zsh, fish", done.stderr)
