"""Fuzzes the parsers with atheris: `python tests/fuzz/run.py SECONDS [TARGET...]`.

An input that crashes or hangs one is written to tests/fuzz/findings, where the tests replay it.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import atheris

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))


def fuzz(name, seconds):
    with atheris.instrument_imports(include=["qyard"]):
        import targets

    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(targets.SEEDS[name]):
            Path(corpus, str(number)).write_bytes(seed)
        options = [f"-max_total_time={seconds}", "-timeout=10", "-max_len=600", "-rss_limit_mb=1000"]
        atheris.Setup([name, *options, f"-artifact_prefix={HERE}/findings/{name}-", corpus], getattr(targets, name))
        atheris.Fuzz()


def main(seconds, *names):
    """Each target has a process of its own, since the fuzzer ends the one that it runs in."""
    import targets

    (HERE / "findings").mkdir(exist_ok=True)
    failed = False
    for name in names or targets.SEEDS:
        words = [sys.executable, __file__, "--one", name, seconds]
        done = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
        print(f"{name}:", *done.stdout.splitlines()[-30 if done.returncode else -1 :], sep="\n  ", flush=True)
        failed |= bool(done.returncode)
    return failed


if __name__ == "__main__":
    sys.exit(fuzz(*sys.argv[2:]) if sys.argv[1] == "--one" else main(*sys.argv[1:]))
