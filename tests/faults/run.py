"""Keeps submitting to a cluster in namespaces while its parts are killed, frozen and cut off, then checks the outcome.

The seed fixes the jobs and the faults, though not how they interleave. Needs root: `make faults SEED=N FAULTS=N`.
"""

import argparse
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from faults import checker
from faults.load import Load
from faults.mischief import Mischief
from support.hosts import NamespaceSite


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=200)
    options = parser.parse_args()
    began = time.monotonic()
    with NamespaceSite() as site:
        site.found().add("n1", "n2", "n3").add("login", role="login").add("spare", role="standby")
        # Short enough that the longer partitions requeue jobs.
        site.head.qmgr("set server node_fail_requeue = 3")
        with Mischief(site, random.Random(options.seed)) as mischief:
            with Load(site, random.Random(options.seed)) as load:
                mischief.do(options.faults)
            problems = mischief.deaths + checker.check(site, load)
        print(f"Faults: {_tally(mischief.done)}")
        print(f"Jobs: {_tally(checker.summary(site, load))}")
        if problems:
            print(*problems[:50], f"The hosts' files are in {_keep(site)}", sep="\n")
    print(f"Seed {options.seed}, {options.faults} faults, {time.monotonic() - began:.0f} s: {len(problems)} problems")
    return bool(problems)


def _tally(counts: Counter):
    return ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))


def _keep(site):
    kept = tempfile.mkdtemp(prefix="qyard-faults.")
    ignore = shutil.ignore_patterns("etc", "data", "*.sock", "postgres")
    return shutil.copytree(site.folder, kept, symlinks=True, ignore=ignore, dirs_exist_ok=True)


if __name__ == "__main__":
    sys.exit(main())
