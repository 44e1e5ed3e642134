"""Times what the yardstick does not: every call, and the shapes of work that strain a workload manager.

Run as root, as `python benchmarks/wide [CASE...]`. Each case gets a throwaway host with a cluster of mock vnodes, and
200 clients poll the status of one job each second throughout. `poll_p99_ms` is what 99% of them waited at most.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import calls
import shapes
from rig import Rig

CASES = calls.CASES | shapes.CASES
HERE = Path(__file__).resolve().parent

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("cases", nargs="*", help=f"default: all of {', '.join(CASES)}")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--scale", type=float, default=1.0, help="multiplies the numbers of jobs and vnodes")
parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
options = parser.parse_args()

if options.inside:
    with Rig(options.seed, options.scale) as rig:
        for name, value in CASES[options.cases[0]](rig):
            print(json.dumps([name, value]), flush=True)
        for figure in rig.stop_polling().items():
            print(json.dumps(figure))
    sys.exit()

results = {}
for case in options.cases or CASES:
    inside = [sys.executable, HERE, case, f"--seed={options.seed}", f"--scale={options.scale}", "--inside"]
    command = [HERE.parents[1] / "tests/conformance/testhost", "qyard", *inside]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as host:
        for name, value in map(json.loads, host.stdout):
            results[f"{case}.{name}"] = round(value, 3)
            print(f"{case:14}{name:34}{value:12.3f}", file=sys.stderr, flush=True)
    if host.returncode:
        sys.exit(f"{case} failed")
print(json.dumps(results))
