import sys

from support import BIN


def test_one_machine_imports_none_of_the_clusters_libraries(cluster):
    script = "import sys, qyard.server.__main__, qyard.mom.agent; print(*sys.modules)"
    loaded = set(cluster.out(sys.executable, "-c", script).split())
    for words in (["--help"], ["doctor"], ["status"]):
        done = cluster.run(sys.executable, "-X", "importtime", BIN / "qyard", *words)
        assert done.returncode == 0, done.stdout
        loaded |= {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "asyncio" in loaded
    assert not loaded & {"nats", "psycopg", "cryptography"}
